//! What a call reports of itself: its attempts, and the reply that ended it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use http::HeaderMap;
use serde::{Serialize, Serializer};
use steadycall_policy::Seconds;

use super::kind::ErrorKind;
use crate::Json;

/// One attempt. It holds no token, variable or text of the server's, so it is fit for logs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// From 1; 0 for a warning about the journal.
    pub number: u32,
    /// What went wrong; none for a success.
    pub kind: Option<ErrorKind>,
    pub status: Option<u16>,
    pub code: Option<String>,
    pub sub_code: Option<String>,
    pub request_id: Option<String>,
    pub duration: Seconds,
    /// The wait before the next attempt, if one is planned.
    pub wait: Option<Seconds>,
    /// All of the above as a line for a log.
    pub message: String,
}

impl Attempt {
    /// A warning about the journal, which goes where failed attempts go.
    pub(crate) fn of_journal(message: String) -> Self {
        Self {
            number: 0,
            kind: Some(ErrorKind::Journal),
            status: None,
            code: None,
            sub_code: None,
            request_id: None,
            duration: 0.0,
            wait: None,
            message,
        }
    }
}

/// A line for the log that is about no attempt.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Notice {
    pub kind: NoticeKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeKind {
    /// The governor is holding calls.
    Held,
    /// The shared state cannot be used.
    SharedState,
    /// A batch was dropped with a write whose result had not been read.
    UnreadWrite,
}

/// A success, with all that is known of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Response<Data = Json> {
    /// GraphQL's `data`; for `http`, the body if it is JSON, else `null`.
    pub data: Data,
    pub extensions: Option<Json>,
    /// None when `reconcile` found the result.
    pub status: Option<u16>,
    #[serde(serialize_with = "joined")]
    pub headers: HeaderMap,
    pub request_id: Option<String>,
    pub attempts: Vec<Attempt>,
    pub idempotency_key: Option<String>,
    /// Whether the result came from `reconcile`.
    pub reconciled: bool,
    /// Whether it came from the journal, so that this call sent nothing.
    pub replayed: bool,
    /// Whether making the same call again would do no harm.
    #[serde(skip)]
    pub safe_to_repeat: bool,
    /// The whole body, as it came.
    #[serde(skip)]
    pub body: Bytes,
}

impl<Data> Response<Data> {
    /// The body as text, without a byte order mark and with U+FFFD for broken characters.
    pub fn text(&self) -> Cow<'_, str> {
        steadycall_json::clean(&self.body)
    }
}

/// Lower-case names; a repeated header's values are joined by commas.
pub(crate) fn joined<S: Serializer>(headers: &HeaderMap, serializer: S) -> Result<S::Ok, S::Error> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in headers {
        lists.entry(name.as_str()).or_default().push(String::from_utf8_lossy(value.as_bytes()));
    }
    serializer.collect_map(lists.into_iter().map(|(name, values)| (name, values.join(", "))))
}
