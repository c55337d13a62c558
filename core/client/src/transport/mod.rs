//! Sends one request and reads its reply. It retries nothing and judges nothing.

mod body;
mod connect;
mod decode;
mod exchange;
mod fault;
mod gate;
mod http1;
mod http2;
mod idle_limit;
mod message;
mod pool;
mod proxy;
mod route;
mod socket;
mod tls;

pub(crate) use exchange::{Exchange, exchange};
pub(crate) use fault::Fault;
pub(crate) use gate::SendGate;
pub(crate) use message::{Head, Outgoing};
pub(crate) use route::{Route, RouteSpec, RouteUser};
