//! The options that are functions, for Rust callers. Bindings keep their host's own.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use crate::{Attempt, Error, Json, Options};

/// The answer to "does this write exist already?".
#[derive(Clone, Debug)]
pub enum Lookup {
    /// The call succeeds with this result. `null` and `false` count as [`Unknown`](Self::Unknown).
    Found(Json),
    Absent,
    /// The look-up failed or could not tell. The write stays in doubt.
    Unknown,
}

/// What a look-up returned, before it is read.
#[derive(Default)]
pub struct LookupAnswer {
    /// An error if the host's value has no JSON form.
    pub found: Option<Result<Json, Error>>,
    pub absent: bool,
}

impl LookupAnswer {
    pub(crate) fn read(self) -> Lookup {
        // A null or false result is a miss that somebody forgot to check.
        let is_miss = |json: &Json| matches!(json.as_str(), "null" | "false");
        match (self.found.filter(|found| !found.as_ref().is_ok_and(is_miss)), self.absent) {
            (Some(found), false) => Lookup::Found(found.unwrap_or_else(|_| ().into())),
            (None, true) => Lookup::Absent,
            _ => Lookup::Unknown,
        }
    }
}

impl From<Lookup> for LookupAnswer {
    fn from(lookup: Lookup) -> Self {
        match lookup {
            Lookup::Found(result) => Self { found: Some(Ok(result)), absent: false },
            Lookup::Absent => Self { found: None, absent: true },
            Lookup::Unknown => Self::default(),
        }
    }
}

type Observer = dyn Fn(&Attempt) + Send + Sync;
pub(crate) type Answer<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Reconciler = dyn Fn() -> Answer<Lookup> + Send + Sync;
type TokenSource = dyn Fn() -> Answer<Option<String>> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub on_attempt: Option<Arc<Observer>>,
    pub reconcile: Option<Arc<Reconciler>>,
    pub token: Option<Arc<TokenSource>>,
    /// Whether `api_key` is a function, which in a binding is the host's to run.
    pub asks_for_token: bool,
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Hooks")
    }
}

impl Options {
    /// Gives the token: at first, and again after a 401. None fails the calls that wait for it.
    pub fn api_key_from<F>(mut self, source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        self.hooks.token = Some(Arc::new(move || Box::pin(source())));
        self.api_key_from_host(true)
    }

    #[doc(hidden)]
    pub fn api_key_from_host(mut self, asks: bool) -> Self {
        self.hooks.asks_for_token = asks;
        self
    }

    /// Is told of each attempt, failed or not, as it ends.
    pub fn on_attempt(mut self, hook: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        self.hooks.on_attempt = Some(Arc::new(hook));
        self
    }

    /// Looks for a write in doubt, before it is sent again or reported as unknown. It may block, and so
    /// suits [`blocking::Client`](crate::blocking::Client).
    pub fn reconcile(self, look_up: impl Fn() -> Lookup + Send + Sync + 'static) -> Self {
        self.reconcile_async(move || std::future::ready(look_up()))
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
