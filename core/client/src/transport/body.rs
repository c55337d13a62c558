//! A request's body: its bytes, and then any files.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use crate::upload::Stream;

#[derive(Default)]
pub(super) struct RequestBody {
    pub bytes: Bytes,
    pub files: Option<Stream>,
}

impl RequestBody {
    /// How much is still to be sent.
    pub fn length(&self) -> u64 {
        self.bytes.len() as u64 + self.files.as_ref().map_or(0, |files| files.length)
    }

    pub fn poll_chunk(&mut self, context: &mut Context) -> Poll<Option<io::Result<Bytes>>> {
        match &mut self.files {
            _ if !self.bytes.is_empty() => Poll::Ready(Some(Ok(std::mem::take(&mut self.bytes)))),
            Some(files) => files.poll(context),
            None => Poll::Ready(None),
        }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.poll_chunk(context).map_ok(Frame::data)
    }

    fn is_end_stream(&self) -> bool {
        self.length() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length())
    }
}
