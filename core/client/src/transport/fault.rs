//! Why an attempt got no whole reply.

use std::error::Error;
use std::io;

use http::StatusCode;

use crate::ErrorKind;
use crate::upload::Unreadable;

pub(crate) struct Fault {
    pub kind: ErrorKind,
    /// The root cause. It never holds the URL.
    pub cause: String,
    /// The request is known not to have been processed, even if it was sent.
    pub is_unprocessed: bool,
    /// The proxy refuses this client, so every call would fail alike.
    pub is_permanent: bool,
    /// The reply is larger than the caller allows.
    pub is_too_large: bool,
}

impl Fault {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self { kind, cause, is_unprocessed: false, is_permanent: false, is_too_large: false }
    }

    /// Whether another attempt could fare better.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Connection | ErrorKind::Timeout) && !self.is_permanent
    }

    pub(super) fn too_large() -> Self {
        Self { is_too_large: true, ..Self::new(ErrorKind::BadReply, "the reply is too large") }
    }

    pub(super) fn connecting(error: impl Error + 'static) -> Self {
        let root = root_cause(&error);
        if root.is::<rustls::Error>() {
            return Self::new(ErrorKind::Tls, format!("TLS failed: {root}"));
        }
        Self::new(ErrorKind::Connection, format!("could not connect: {root}"))
    }

    /// The proxy's answer to CONNECT.
    pub(super) fn refused_by_proxy(status: StatusCode) -> Self {
        let hint = if status == 407 { "; check its user name and password" } else { "" };
        let cause = format!("the proxy refused to connect (HTTP {}){hint}", status.as_u16());
        let is_permanent = !matches!(status.as_u16(), 408 | 429 | 500..);
        Self { is_permanent, ..Self::new(ErrorKind::Connection, cause) }
    }

    /// For any error once the connection is open, those of TLS included.
    pub(super) fn broken(error: impl Error + 'static) -> Self {
        let root = root_cause(&error);
        if root.is::<Unreadable>() {
            return Self::new(ErrorKind::Input, root.to_string());
        }
        let is_unprocessed = root.downcast_ref().is_some_and(is_refused_stream);
        let fault = Self::new(ErrorKind::Connection, format!("connection broke: {root}"));
        Self { is_unprocessed, ..fault }
    }
}

fn is_refused_stream(error: &h2::Error) -> bool {
    match error.reason() {
        Some(h2::Reason::REFUSED_STREAM) => error.is_remote() && error.is_reset(),
        // Only streams past the server's last one get this error.
        Some(h2::Reason::NO_ERROR) => error.is_remote() && error.is_go_away(),
        _ => false,
    }
}

pub(super) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // `io::Error::source` skips the error that it wraps.
    let cause = match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    };
    cause.map_or(error, root_cause)
}
