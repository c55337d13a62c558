//! The options that are functions, for Rust callers. A binding keeps its host's functions itself.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use steadycall_json::Json;

use crate::{Attempt, Error, Notice};

/// The answer to "does this write exist already?".
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Lookup {
    /// The call succeeds with this result. `null` and `false` count as [`Unknown`](Self::Unknown).
    Found(Json),
    /// The write exists, and the call succeeds with `null`.
    FoundWithoutResult,
    Absent,
    /// The look-up failed or could not tell. The write stays in doubt.
    Unknown,
}

impl Lookup {
    /// Reads an answer of the form `{"found": ..., "absent": ...}`. `found` is an error if the
    /// value has no JSON form.
    pub fn read(found: Option<Result<Json, Error>>, absent: bool) -> Self {
        match (found.filter(|found| !found.as_ref().is_ok_and(is_miss)), absent) {
            (Some(Ok(result)), false) => Self::Found(result),
            (Some(Err(_)), false) => Self::FoundWithoutResult,
            (None, true) => Self::Absent,
            _ => Self::Unknown,
        }
    }
}

/// A null or false result is a miss that somebody forgot to check.
pub(crate) fn is_miss(result: &Json) -> bool {
    matches!(result.as_str(), "null" | "false")
}

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Observer<T> = dyn Fn(&T) + Send + Sync;
/// It is given the time for which its answer is awaited.
type TokenSource = dyn Fn(Duration) -> BoxFuture<Result<String, String>> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub on_attempt: Option<Arc<Observer<Attempt>>>,
    pub on_notice: Option<Arc<Observer<Notice>>>,
    pub reconcile: Option<Arc<dyn Fn() -> BoxFuture<Lookup> + Send + Sync>>,
    pub token: Option<Arc<TokenSource>>,
    pub stop_when: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    pub trace_context: Option<Arc<TraceContext>>,
    /// Whether `api_key` is a function, which in a binding is the host's to run.
    pub asks_for_token: bool,
}

/// The values of the W3C headers `traceparent` and `tracestate`.
#[derive(Clone, Debug)]
pub struct TraceContext {
    pub parent: String,
    pub state: String,
}

impl Hooks {
    pub fn has_function(&self) -> bool {
        let observes = self.on_attempt.is_some() || self.on_notice.is_some();
        observes || self.reconcile.is_some() || self.token.is_some() || self.stop_when.is_some()
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Hooks")
    }
}
