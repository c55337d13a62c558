//! Sets the options that are functions.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use super::table::Options;
use crate::config::hooks::{Lookup, TraceContext};
use crate::{Attempt, Notice};

impl Options {
    /// Gives the token: at first, and again after a 401. None fails the calls that wait for it.
    pub fn api_key_from<F>(mut self, source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        self.hooks.token = Some(Arc::new(move |_| {
            let token = source();
            Box::pin(async { token.await.ok_or_else(|| "it failed".into()) })
        }));
        self.api_key_from_host(true)
    }

    /// As [`api_key_from`](Self::api_key_from), for a function that blocks. It is given the time
    /// that the call has left. Its error goes into the call's message.
    pub fn api_key_from_blocking(
        mut self,
        source: impl Fn(Duration) -> Result<String, String> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.token = Some(Arc::new(move |time_left| Box::pin(ready(source(time_left)))));
        self.api_key_from_host(true)
    }

    /// Says whether whoever drives the client's [tasks](crate::task) will give it tokens.
    pub fn api_key_from_host(mut self, asks: bool) -> Self {
        self.hooks.asks_for_token = asks;
        self
    }

    /// Is told of each attempt, failed or not, as it ends.
    pub fn on_attempt(mut self, hook: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        self.hooks.on_attempt = Some(Arc::new(hook));
        self
    }

    /// Is given the lines for the log that are about no attempt.
    pub fn on_notice(mut self, hook: impl Fn(&Notice) + Send + Sync + 'static) -> Self {
        self.hooks.on_notice = Some(Arc::new(hook));
        self
    }

    /// Is asked every 50 ms. When it is true, a call is cancelled, a batch gives the results of
    /// the items that began, and a worker finishes the writes that have left.
    pub fn stop_when(mut self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.hooks.stop_when = Some(Arc::new(condition));
        self
    }

    /// Is sent with every attempt, unless a header gives a `traceparent`.
    pub fn trace_context(mut self, context: TraceContext) -> Self {
        self.hooks.trace_context = Some(Arc::new(context));
        self
    }

    /// Looks for a write in doubt, before it is sent again or reported as unknown. It may block,
    /// and so suits [`blocking::Client`](crate::blocking::Client).
    pub fn reconcile(self, look_up: impl Fn() -> Lookup + Send + Sync + 'static) -> Self {
        self.reconcile_async(move || ready(look_up()))
    }

    /// As [`reconcile`](Self::reconcile), for an async look-up.
    pub fn reconcile_async<F>(mut self, look_up: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Lookup> + Send + 'static,
    {
        self.hooks.reconcile = Some(Arc::new(move || Box::pin(look_up())));
        self
    }
}
