//! The async Rust API.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::call::{Call, Step};
use crate::hooks::{Answer, Hooks};
use crate::json::KeepText;
use crate::request::Operation;
use crate::service::Service;
use crate::tokens::Asking;
use crate::{Attempt, Body, Error, Json, Lookup, Options, Response};

/// A client for one endpoint, on the caller's tokio runtime. Clones share their connections.
///
/// Dropping a call's future cancels it: what has not left by then never will.
#[derive(Clone)]
pub struct Client(Arc<Service>);

impl Client {
    pub fn new(endpoint: &str, options: Options) -> Result<Self, Error> {
        Service::new(endpoint, options, None).map(Self)
    }

    /// Runs a GraphQL operation and returns its `data`. Pass `()` for no variables.
    pub async fn request(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Json, Error> {
        Ok(self.execute(query, variables, options).await?.data)
    }

    /// As [`request`](Self::request), with the reply's details.
    pub async fn execute(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Graphql { query, variables: Some(variables.into()) }, options).await
    }

    /// Makes a plain HTTP call. `path` is appended to the endpoint's; `query` is an object of
    /// parameters, or `()`.
    pub async fn http(
        &self,
        method: &str,
        path: &str,
        query: impl Into<Json>,
        body: Body,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Http { method, path, query: Some(query.into()), body }, options).await
    }

    /// Closes the connections that no other client is using, for this client and its clones.
    /// Without this they are kept for the next client of the same service, within a limit.
    pub fn close(&self) {
        self.0.close();
    }

    async fn drive(&self, operation: Operation<'_>, options: Options) -> Result<Response, Error> {
        let mut driver = Driver::new(&self.0, operation, options)?;
        loop {
            match driver.next() {
                Pause::Io(io) => io.run().await,
                Pause::Lookup(lookup) => driver.looked_up(lookup.await),
                Pause::Token(asking, token) => fetch_token(asking, token).await,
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

/// What the async and blocking clients share: everything but the waiting.
pub(crate) struct Driver {
    call: Call,
    hooks: Hooks,
}

pub(crate) enum Pause {
    Io(crate::io::Io),
    Lookup(Answer<Lookup>),
    Token(Asking, Answer<Option<String>>),
    Done(Box<Result<Response, Error>>),
}

impl Driver {
    pub fn new(
        service: &Arc<Service>,
        operation: Operation,
        options: Options,
    ) -> Result<Self, Error> {
        if service.options.hooks.reconcile.is_some() {
            return Err(Error::input("reconcile is an option of a call, not of the client"));
        }
        if options.hooks.asks_for_token {
            return Err(Error::input("api_key is an option of the client, not of a call"));
        }
        let call = Call::new(service, operation, &options, options.hooks.reconcile.is_some())?;
        let mut hooks = options.hooks;
        hooks.on_attempt = hooks.on_attempt.or_else(|| service.options.hooks.on_attempt.clone());
        hooks.token.clone_from(&service.options.hooks.token);
        Ok(Self { call, hooks })
    }

    pub fn next(&mut self) -> Pause {
        loop {
            match self.call.step(&mut KeepText) {
                Step::Io(io) => return Pause::Io(io),
                Step::Failed(attempt) => {
                    tracing::warn!(request_id = attempt.request_id, "{}", attempt.message);
                    if !attempt.is_notice() {
                        self.observe(&attempt);
                    }
                }
                Step::Reconcile => match &self.hooks.reconcile {
                    Some(look_up) => return Pause::Lookup(look_up()),
                    None => self.looked_up(Lookup::Unknown),
                },
                Step::Token(asking) => match &self.hooks.token {
                    Some(source) => return Pause::Token(asking, source()),
                    None => asking.answer(Err("there is no such function")),
                },
                Step::Done(result) => {
                    let result = result.map(|data| self.call.response(data));
                    if let Ok(Response { reconciled: false, replayed: false, attempts, .. }) =
                        &result
                    {
                        attempts.last().into_iter().for_each(|attempt| self.observe(attempt));
                    }
                    return Pause::Done(Box::new(result));
                }
            }
        }
    }

    pub fn looked_up(&mut self, lookup: Lookup) {
        self.call.looked_up(lookup.into());
    }

    /// A hook that panics must not cost the caller a write's result.
    fn observe(&self, attempt: &Attempt) {
        if let Some(hook) = &self.hooks.on_attempt {
            let _ = catch_unwind(AssertUnwindSafe(|| hook(attempt)));
        }
    }
}

/// A function that hangs is dropped at the call's deadline.
pub(crate) async fn fetch_token(asking: Asking, token: Answer<Option<String>>) {
    if let Ok(token) = tokio::time::timeout(asking.time_left(), token).await {
        asking.answer(token.as_deref().ok_or("it failed"));
    }
}
