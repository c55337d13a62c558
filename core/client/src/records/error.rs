//! The one error record, which every front end shows in its own way.

use std::fmt;
use std::ops::Deref;

use bytes::Bytes;
use http::HeaderMap;
use serde::{Serialize, Serializer};
use steadycall_policy::{Outcome, Seconds};

use super::kind::{Category, ErrorKind};
use super::response::Attempt;
use crate::Json;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ErrorRecord {
    pub message: String,
    pub kind: ErrorKind,
    pub category: Category,
    pub code: Option<String>,
    pub sub_code: Option<String>,
    pub params: Option<Json>,
    pub request_id: Option<String>,
    pub status: Option<u16>,
    /// Of the last reply.
    pub headers: Unlogged<HeaderMap>,
    /// The last reply's body as it came, but with any token masked. Empty if there was none.
    #[serde(skip)]
    pub body: Unlogged<Bytes>,
    /// The service's errors, each an object.
    pub errors: Vec<Json>,
    pub data: Option<Json>,
    /// What became of a write. A read has none.
    pub outcome: Option<Outcome>,
    pub attempts: Vec<Attempt>,
    pub idempotency_key: Option<String>,
    pub retry_after: Option<Seconds>,
    /// False when making the same call anew could write twice.
    pub safe_to_repeat: bool,
    /// The failure says nothing about this request, and any other would fail too.
    #[serde(skip)]
    pub(crate) concerns_every_call: bool,
}

/// A part of a reply that `Debug` leaves out, because it may quote variables.
#[derive(Clone, Default)]
pub struct Unlogged<T>(pub T);

impl<T> Deref for Unlogged<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> fmt::Debug for Unlogged<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("..")
    }
}

impl Serialize for Unlogged<HeaderMap> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        super::response::joined(self, serializer)
    }
}

impl ErrorRecord {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            kind,
            category: Category::Input,
            code: None,
            sub_code: None,
            params: None,
            request_id: None,
            status: None,
            headers: Unlogged::default(),
            body: Unlogged::default(),
            errors: Vec::new(),
            data: None,
            outcome: None,
            attempts: Vec::new(),
            idempotency_key: None,
            retry_after: None,
            safe_to_repeat: true,
            concerns_every_call: kind == ErrorKind::Token,
        }
    }
}

/// A failed call. It dereferences to its [`ErrorRecord`].
#[derive(Clone, Debug, Serialize)]
pub struct Error(pub(crate) Box<ErrorRecord>);

impl Error {
    /// Bad input, found before anything was sent.
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Category::Input, ErrorKind::Input, message)
    }

    pub(crate) fn new(category: Category, kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorRecord { category, ..ErrorRecord::new(kind, message) }))
    }

    /// For a host that cannot build the service's values, such as an integer with too many digits
    /// for Python. The outcome must still arrive.
    pub fn without_service_values(&self) -> Self {
        let mut bare = self.clone();
        bare.0.data = None;
        bare.0.params = None;
        bare.0.errors.clear();
        bare.0.message += " [its data and errors cannot be decoded; see its body]";
        bare
    }

    /// Says that the journal may still deliver the write, so "changed nothing" could become untrue.
    pub(crate) fn put_in_doubt(&mut self, why: &str) {
        self.0.message += &format!(" [{why}; make the same call again to learn what became of it]");
        self.0.outcome = self.outcome.max(Some(Outcome::Unknown));
        self.0.category = Category::InDoubt;
    }
}

impl From<steadycall_json::InvalidValue> for Error {
    fn from(invalid: steadycall_json::InvalidValue) -> Self {
        Self::input(invalid.0)
    }
}

impl Deref for Error {
    type Target = ErrorRecord;

    fn deref(&self) -> &ErrorRecord {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
