//! Decompresses a reply's body.

use std::io::{self, Read};

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderName, TRANSFER_ENCODING};

use super::fault::Fault;
use super::message::Incoming;
use crate::ErrorKind;

const BROTLI_BUFFER: usize = 32 << 10;
/// Each costs a pass over the body, and no real server applies more.
const MOST_ENCODINGS: usize = 4;

/// The encodings that a header lists, in the order that they were applied.
pub(super) fn encodings(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lists = headers.get_all(name).into_iter();
    lists.flat_map(|list| list.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

/// A body in an encoding that we do not know is left as it is.
pub(super) fn decompress(reply: &mut Incoming) -> Result<(), Fault> {
    let Some(head) = reply.head.as_ref().filter(|_| !reply.body.is_empty()) else { return Ok(()) };
    let applied: Vec<_> = encodings(&head.headers, CONTENT_ENCODING)
        .chain(encodings(&head.headers, TRANSFER_ENCODING))
        .filter(|name| {
            !name.eq_ignore_ascii_case(b"chunked") && !name.eq_ignore_ascii_case(b"identity")
        })
        .map(<[u8]>::to_ascii_lowercase)
        .collect();
    if applied.len() > MOST_ENCODINGS {
        return Err(damaged(io::Error::other("it has too many encodings")));
    }
    for encoding in applied.iter().rev() {
        let Some(plain) = decode(encoding, &reply.body, reply.limit).map_err(damaged)? else {
            return Ok(());
        };
        reply.body = plain;
        reply.check(reply.body.len() as u64)?;
    }
    if let Some(head) = reply.head.as_mut().filter(|_| !applied.is_empty()) {
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
    }
    Ok(())
}

/// It stops one byte past `limit`. None for an encoding that we do not know.
fn decode(encoding: &[u8], compressed: &[u8], limit: u64) -> io::Result<Option<Vec<u8>>> {
    let decoder: Box<dyn Read> = match encoding {
        b"gzip" | b"x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
        b"deflate" => Box::new(flate2::bufread::ZlibDecoder::new(compressed)),
        b"br" => Box::new(brotli_decompressor::Decompressor::new(compressed, BROTLI_BUFFER)),
        b"zstd" => Box::new(zstd::Decoder::with_buffer(compressed)?),
        _ => return Ok(None),
    };
    let mut plain = Vec::new();
    decoder.take(limit.saturating_add(1)).read_to_end(&mut plain)?;
    Ok(Some(plain))
}

fn damaged(why: io::Error) -> Fault {
    Fault::new(ErrorKind::Connection, format!("the reply cannot be decompressed: {why}"))
}
