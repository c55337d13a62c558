//! Why an attempt got no whole reply.

use std::error::Error;
use std::io;

use crate::ErrorKind;
use crate::upload::Unreadable;

pub(crate) struct Fault {
    pub kind: ErrorKind,
    /// The root cause. reqwest's own message is never used, for it prints the URL.
    pub cause: String,
    /// The server said that it did not process the request.
    pub unprocessed: bool,
}

impl Fault {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), unprocessed: false }
    }

    /// Whether another attempt could fare better.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Connection | ErrorKind::Timeout)
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let chain: Vec<_> =
            std::iter::successors(Some(&error as &dyn Error), |&error| cause(error)).collect();
        let root = chain[chain.len() - 1];
        if root.is::<Unreadable>() {
            return Self::new(ErrorKind::Input, root.to_string());
        }
        // Later than the handshake, a TLS error is only a broken connection.
        if error.is_connect() && root.is::<rustls::Error>() {
            return Self::new(ErrorKind::Tls, format!("TLS failed: {root}"));
        }
        let stage = if error.is_connect() { "could not connect" } else { "connection broke" };
        let refused = |error: &h2::Error| match error.reason() {
            Some(h2::Reason::REFUSED_STREAM) => error.is_remote() && error.is_reset(),
            // Only streams past the server's last one get this error.
            Some(h2::Reason::NO_ERROR) => error.is_remote() && error.is_go_away(),
            _ => false,
        };
        Self {
            unprocessed: chain.iter().any(|error| error.downcast_ref().is_some_and(refused)),
            ..Self::new(ErrorKind::Connection, format!("{stage}: {root}"))
        }
    }
}

/// `io::Error::source` skips the error that it wraps.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    }
}
