//! The blocking Rust API. It needs no runtime, and cannot be used inside one.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::client::{Driver, Pause, fetch_token};
use crate::process::blocking_runtime;
use crate::request::Operation;
use crate::service::Service;
use crate::{Body, Error, Json, Lookup, Options, Response};

/// As [`crate::Client`], with calls that block. One client serves many threads.
#[derive(Clone)]
pub struct Client(Arc<Service>);

impl Client {
    pub fn new(endpoint: &str, options: Options) -> Result<Self, Error> {
        Service::new(endpoint, options, None).map(Self)
    }

    /// Runs a GraphQL operation and returns its `data`. Pass `()` for no variables.
    pub fn request(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Json, Error> {
        Ok(self.execute(query, variables, options)?.data)
    }

    /// As [`request`](Self::request), with the reply's details.
    pub fn execute(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Graphql { query, variables: Some(variables.into()) }, options)
    }

    /// Makes a plain HTTP call. `path` is appended to the endpoint's; `query` is an object of
    /// parameters, or `()`.
    pub fn http(
        &self,
        method: &str,
        path: &str,
        query: impl Into<Json>,
        body: Body,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Http { method, path, query: Some(query.into()), body }, options)
    }

    /// Closes the connections that no other client is using, for this client and its clones.
    /// Without this they are kept for the next client of the same service, within a limit.
    pub fn close(&self) {
        self.0.close();
    }

    fn drive(&self, operation: Operation, options: Options) -> Result<Response, Error> {
        let mut driver = Driver::new(&self.0, operation, options)?;
        loop {
            match driver.next() {
                Pause::Io(io) => {
                    let Ok(()) = io.block(Duration::MAX, || Ok::<_, Infallible>(()));
                }
                Pause::Lookup(lookup) => {
                    let runtime = blocking_runtime();
                    driver.looked_up(
                        runtime.map_or(Lookup::Unknown, |runtime| runtime.block_on(lookup)),
                    );
                }
                Pause::Token(asking, token) => match blocking_runtime() {
                    Ok(runtime) => runtime.block_on(fetch_token(asking, token)),
                    Err(why) => asking.answer(Err(&format!("could not start the runtime: {why}"))),
                },
                Pause::Done(result) => return *result,
            }
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.origin()).finish()
    }
}
