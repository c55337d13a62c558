//! Decompresses a reply's body.

use std::io::{self, Read};

use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};

use super::fault::Fault;
use super::message::Incoming;
use crate::ErrorKind;

const BROTLI_BUFFER: usize = 32 << 10;

/// A body in an encoding that we do not know is left as it is.
pub(super) fn decompress(reply: &mut Incoming) -> Result<(), Fault> {
    let Some(head) = reply.head.as_mut().filter(|_| !reply.body.is_empty()) else { return Ok(()) };
    let Some(encoding) = head.headers.get(CONTENT_ENCODING) else { return Ok(()) };
    let damaged = |why: io::Error| {
        Fault::new(ErrorKind::Connection, format!("the reply cannot be decompressed: {why}"))
    };
    let compressed = &reply.body[..];
    let decoder: Box<dyn Read> = match &encoding.as_bytes().to_ascii_lowercase()[..] {
        b"gzip" | b"x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
        b"deflate" => Box::new(flate2::bufread::ZlibDecoder::new(compressed)),
        b"br" => Box::new(brotli_decompressor::Decompressor::new(compressed, BROTLI_BUFFER)),
        b"zstd" => Box::new(zstd::Decoder::with_buffer(compressed).map_err(damaged)?),
        _ => return Ok(()),
    };
    let mut plain = Vec::new();
    decoder.take(reply.limit.saturating_add(1)).read_to_end(&mut plain).map_err(damaged)?;
    head.headers.remove(CONTENT_ENCODING);
    head.headers.remove(CONTENT_LENGTH);
    reply.body = plain;
    reply.check(reply.body.len() as u64)
}
