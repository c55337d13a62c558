//! A retrying, idempotent GraphQL client: no write is duplicated or silently lost.
//!
//! ```no_run
//! use serde_json::json;
//! use steadycall::{Client, Options};
//!
//! # async fn run(token: String) -> Result<(), steadycall::Error> {
//! let client = Client::new("https://shop.prynt.pl/api/v1/graphql", Options::new().api_key(token))?;
//! let data = client
//!     .request(
//!         "mutation($input: OrderInput!) { createOrder(input: $input) { id } }",
//!         json!({ "input": { "reference": "1001", "product": "flyer", "quantity": 500 } }),
//!         Options::new().idempotency_key("order-1001"),
//!     )
//!     .await?;
//! println!("{data}");
//! # Ok(())
//! # }
//! ```

#![forbid(unsafe_code)]

mod api;
pub mod config;
mod engine;
mod governor_store;
mod hash;
mod records;
mod request;
mod runtime;
mod stored;
mod transport;
mod upload;

pub use api::batch::{Batch, Item};
pub use api::blocking;
pub use api::client::Client;
pub use api::pages::Pages;
pub use config::hooks::{Lookup, TraceContext};
pub use config::options::{Headers, Idempotency, JournalAt, Options, Secret};
pub use records::{
    Attempt, Category, Error, ErrorKind, ErrorRecord, Notice, NoticeKind, Response, Unlogged,
};
pub use request::Body;
pub use steadycall_json::Json;
pub use steadycall_policy::{Jitter, Outcome};
pub use upload::{File, Files};

/// Writes that survive a crash.
pub mod journal {
    pub use steadycall_journal::{Placeholders, State, Statement, random_key};

    pub use crate::api::admin::{Admin, Filter, Settlement};
    pub use crate::api::journal::Journal;
    pub use crate::engine::worker::Drained;
    pub use crate::stored::Entry;
}

/// The state that callers share to pace themselves.
pub mod shared_state {
    pub use crate::governor_store::{Listing, Store};
}

/// What bindings for other languages are built on. Most programs need none of it, and it may
/// change in any release.
pub mod task {
    pub use crate::engine::background::{BackgroundTask, StopGuard};
    pub use crate::engine::batch::Batch;
    pub use crate::engine::call::{Call, Description};
    pub use crate::engine::outbox::Outbox;
    pub use crate::engine::pages::Pager;
    pub use crate::engine::queue::Queue;
    pub use crate::engine::service::Service;
    pub use crate::engine::task::{Event, Reply, Task};
    pub use crate::engine::tokens::TokenRequest;
    pub use crate::engine::wait::Wait;
    pub use crate::engine::worker::Until;
    pub use crate::request::Operation;
    pub use crate::runtime::Running;
}
