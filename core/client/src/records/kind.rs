//! The two ways in which failures are sorted.

use serde::Serialize;

/// What went wrong, apart from what to do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, endpoint or variable that cannot be used.
    Input,
    /// The connection could not be made, or broke.
    Connection,
    /// The server's certificate is not trusted, or it does not speak TLS.
    Tls,
    Timeout,
    Throttled,
    /// The service seems to be down, so the call was not sent.
    CircuitOpen,
    /// A status that is not 2xx, with no GraphQL errors.
    Http,
    /// The reply holds errors.
    Graphql,
    /// The reply is not GraphQL, or is past a limit.
    BadReply,
    Cancelled,
    /// The journal cannot be used, or what it holds ends the call.
    Journal,
    /// The function in `api_key` gave no token.
    Token,
    /// A fault in steadycall itself.
    Internal,
}

/// What the caller should do. It picks the exception class and the command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Fix the call. Nothing was sent.
    Input,
    /// The same call would fail again.
    Refused,
    /// Try later; that is safe.
    Unavailable,
    /// A write may have been applied, wholly or in part.
    InDoubt,
}
