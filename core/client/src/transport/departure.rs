//! Knows for certain whether a write left.
//!
//! An error's type cannot tell: a timeout may strike while connecting or while waiting. But a
//! connection must ask the body for its length before it writes a byte. Either that asking or our
//! giving up comes first, and one atomic decides which.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::Method;
use http_body::{Body, Frame, SizeHint};
use steadycall_policy::Seconds;

use crate::clock;
use crate::upload::Stream;

const WAITING: u8 = 0;
const LEFT: u8 = 1;
const HELD_BACK: u8 = 2;

#[derive(Clone, Default)]
pub(crate) struct Departure(Arc<AtomicU8>);

impl Departure {
    /// Returns whether the request has left. If it has not, it now never will.
    pub fn hold_back(&self) -> bool {
        self.settle(HELD_BACK) == LEFT
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.0.load(Ordering::Acquire) == WAITING
    }

    pub(super) fn close_on_drop(&self) -> impl Drop {
        struct Gate<'a>(&'a Departure);
        impl Drop for Gate<'_> {
            fn drop(&mut self) {
                self.0.hold_back();
            }
        }
        Gate(self)
    }

    pub(super) fn watch(
        &self,
        body: Bytes,
        files: Option<Stream>,
        method: &Method,
        not_after: Seconds,
    ) -> reqwest::Body {
        let needs_length = matches!(*method, Method::POST | Method::PUT | Method::PATCH);
        let departure = self.clone();
        reqwest::Body::wrap(Watched { body, files, needs_length, not_after, departure })
    }

    fn settle(&self, state: u8) -> u8 {
        self.0
            .compare_exchange(WAITING, state, Ordering::AcqRel, Ordering::Acquire)
            .map_or_else(|earlier| earlier, |_| state)
    }
}

struct Watched {
    body: Bytes,
    /// They follow the body.
    files: Option<Stream>,
    /// Some servers answer 411 to a POST without a length, even if it has no body.
    needs_length: bool,
    /// A process that was paused may wake with its lease lapsed, before its timer has fired.
    not_after: Seconds,
    departure: Departure,
}

impl Watched {
    fn length(&self) -> u64 {
        self.body.len() as u64 + self.files.as_ref().map_or(0, |files| files.length)
    }

    fn leaves(&self) -> bool {
        let is_late = self.departure.is_waiting() && clock::now() > self.not_after;
        self.departure.settle(if is_late { HELD_BACK } else { LEFT }) == LEFT
    }
}

impl Body for Watched {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if !self.leaves() {
            return Poll::Ready(Some(Err(io::ErrorKind::Interrupted.into())));
        }
        let body = std::mem::take(&mut self.body);
        match self.files.as_mut().filter(|_| body.is_empty()) {
            Some(files) => files.poll(context).map_ok(Frame::data),
            None => Poll::Ready((!body.is_empty()).then(|| Ok(Frame::data(body)))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.leaves() && self.length() == 0 && !self.needs_length
    }

    fn size_hint(&self) -> SizeHint {
        // With no body to fail on, a request that is held back would be sent whole.
        let is_held_back = self.departure.0.load(Ordering::Acquire) == HELD_BACK;
        SizeHint::with_exact(self.length().max(is_held_back.into()))
    }
}
