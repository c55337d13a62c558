//! A request as the transport takes it, and a reply as it arrives.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, StatusCode};
use url::Url;

use super::body::RequestBody;
use super::fault::Fault;
use crate::ErrorKind;
use crate::upload::{Stream, Upload};

/// A stated length is only a claim, so no more than this is set aside for it.
const MOST_RESERVED: u64 = 64 << 20;
/// The most headers that the transport adds to a request.
const ADDED_HEADERS: usize = 5;

pub(crate) struct Outgoing<'a> {
    pub method: &'a Method,
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
    pub body: &'a Bytes,
    pub upload: Option<&'a Arc<Upload>>,
    /// Whether it can safely be sent again if its reply is lost.
    pub is_repeatable: bool,
    /// Earlier attempts suggest that the open connections lead somewhere bad.
    pub needs_new_connection: bool,
    pub max_response_bytes: u64,
}

pub(crate) struct Head {
    pub status: StatusCode,
    pub headers: HeaderMap,
}

/// As much of a reply as has arrived.
pub(super) struct Incoming {
    pub head: Option<Head>,
    pub body: Vec<u8>,
    pub limit: u64,
}

impl Outgoing<'_> {
    /// `target` is the part of the URL that the protocol puts in the request.
    pub(super) fn build(&self, target: &str) -> Result<http::Request<RequestBody>, Fault> {
        let bad = |why: &dyn std::fmt::Display| Fault::new(ErrorKind::Input, why.to_string());
        let files = self.upload.map(Stream::open).transpose().map_err(|why| bad(&why))?;
        let body = RequestBody { bytes: self.body.clone(), files };

        let mut headers = HeaderMap::with_capacity(self.headers.len() + ADDED_HEADERS);
        for (name, value) in self.headers {
            headers.append(name, value.clone());
        }
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        // A part of a compressed body cannot be decoded.
        if !headers.contains_key(header::RANGE) {
            let encodings = HeaderValue::from_static("zstd,gzip,br");
            headers.entry(header::ACCEPT_ENCODING).or_insert(encodings);
        }
        // Some servers answer 411 to a POST without a length, even if it has no body.
        if body.length() > 0 || matches!(*self.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(header::CONTENT_LENGTH, body.length().into());
        }

        let mut request = http::Request::new(body);
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = target.parse().map_err(|why| bad(&why))?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

impl Incoming {
    /// `length` is what the reply states for its body.
    pub fn begin(&mut self, head: Head, length: u64) -> Result<(), Fault> {
        self.head = Some(head);
        self.check(length)?;
        self.body.reserve_exact(length.min(MOST_RESERVED) as usize);
        Ok(())
    }

    pub fn append(&mut self, chunk: &[u8]) -> Result<(), Fault> {
        self.check((self.body.len() + chunk.len()) as u64)?;
        self.body.extend_from_slice(chunk);
        Ok(())
    }

    pub fn check(&self, length: u64) -> Result<(), Fault> {
        if length <= self.limit { Ok(()) } else { Err(Fault::too_large()) }
    }
}
