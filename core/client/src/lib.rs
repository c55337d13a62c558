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

mod batch;
pub mod blocking;
mod call;
mod chore;
mod client;
mod clock;
mod credentials;
mod document;
mod endpoint;
mod error;
mod explain;
mod governor_store;
mod hasher;
mod hooks;
mod io;
mod job;
mod journalled;
mod json;
mod limits;
mod options;
mod pages;
mod process;
mod queue;
mod request;
mod response;
mod secrets;
mod service;
mod tokens;
mod transport;
mod upload;
mod verdict;

pub use client::Client;
pub use error::{Category, Error, ErrorKind, ErrorRecord, Unlogged};
pub use hooks::Lookup;
pub use json::Json;
pub use options::{Headers, Idempotency, JournalAt, Options, Secret};
pub use request::Body;
pub use response::{Attempt, Response};
pub use steadycall_policy::{Jitter, Outcome};
pub use upload::{File, Files};

/// What the command and the bindings are built on. It changes with them, without notice.
#[doc(hidden)]
pub mod host {
    pub use crate::batch::{Batch, BatchStep, Bell};
    pub use crate::call::{Call, Step};
    pub use steadycall_journal as journal;

    pub use crate::chore::Chore;
    pub use crate::governor_store::{Listing, Store};
    pub use crate::hooks::LookupAnswer;
    pub use crate::io::Io;
    pub use crate::job::Job;
    pub use crate::journalled::{Outbox, View, pack_result, scopes_of, unusable};
    pub use crate::json::{
        Builder, Building, Decode, Encoder, KeepText, MAX_DEPTH, Unencodable, scan,
    };
    pub use crate::options::{Dialect, Kind, OPTIONS, Scope, Spec};
    pub use crate::pages::Pager;
    pub use crate::queue::{Queue, Running};
    pub use crate::request::Operation;
    pub use crate::service::{Service, load_profile};
    pub use crate::tokens::Asking;

    /// Gives a host one of our records, such as an error or an attempt, as its own plain value.
    pub fn record<D: Decode>(decoder: &mut D, record: &impl serde::Serialize) -> Option<D::Value> {
        // An error holds each of the reply's errors a level deeper than the reply did.
        decoder.decode(&serde_json::to_string(record).ok()?, MAX_DEPTH + 2)
    }

    /// As [`record`]. If the host cannot build the service's values, such as an integer with too
    /// many digits for Python, they are left out: the outcome must still arrive.
    pub fn error_record<D: Decode>(decoder: &mut D, error: &crate::Error) -> Option<D::Value> {
        record(decoder, error).or_else(|| {
            let mut bare = error.clone();
            bare.0.data = None;
            bare.0.params = None;
            bare.0.errors.clear();
            bare.0.message += " [its data and errors cannot be decoded; see its body]";
            record(decoder, &bare)
        })
    }
}
