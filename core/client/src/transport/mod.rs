//! Sends one request and reads its reply. It retries nothing and judges nothing.

mod departure;
mod exchange;
mod fault;
mod route;
mod tls;
mod turnstile;

pub(crate) use departure::Departure;
pub(crate) use exchange::{Exchange, Head, exchange};
pub(crate) use fault::Fault;
pub use route::Lane;
pub(crate) use route::{Route, RouteSpec};
