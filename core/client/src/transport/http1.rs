//! An HTTP/1 connection. It has no task of its own: the call that is using it does its I/O.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use http::header::{HOST, PROXY_AUTHORIZATION, TRANSFER_ENCODING};
use http_body::Body;
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper_util::rt::TokioIo;
use url::Position;

use super::body::RequestBody;
use super::decode::encodings;
use super::fault::{Fault, root_cause};
use super::message::{Head, Incoming, Outgoing};
use super::proxy::Proxy;
use super::socket::Stream;

/// hyper's own limit is 100, which a reply with many cookies can pass.
const MOST_HEADERS: usize = 1000;

type Driver = Connection<TokioIo<Box<dyn Stream>>, RequestBody>;

pub(super) struct Http1 {
    sender: SendRequest<RequestBody>,
    /// None once the connection has ended.
    driver: Option<Driver>,
}

/// What showed the end of a reply's body.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BodyEnd {
    /// Its length, or a last chunk.
    Marked,
    /// Only the end of the connection, which a crash could have caused too.
    Closed,
    /// The same, and without the notice that TLS asks for.
    ClosedAbruptly,
}

impl Http1 {
    pub async fn start(stream: Box<dyn Stream>) -> Result<Self, Fault> {
        let (sender, driver) = handshake(stream).await?;
        Ok(Self { sender, driver: Some(driver) })
    }

    /// Whether the last exchange left it ready for another.
    pub fn is_reusable(&mut self) -> bool {
        poll_driver(&mut self.driver, &mut Context::from_waker(Waker::noop()));
        self.driver.is_some() && self.sender.is_ready()
    }

    pub async fn send(
        &mut self,
        request: http::Request<RequestBody>,
        reply: &mut Incoming,
    ) -> Result<BodyEnd, Fault> {
        let response = self.sender.try_send_request(request);
        let exchange = async {
            let response = response.await.map_err(|mut error| Fault {
                is_unprocessed: error.take_message().is_some(),
                ..Fault::broken(error.into_error())
            })?;
            read(response, reply).await
        };
        drive(&mut self.driver, exchange).await
    }
}

pub(super) fn request(
    outgoing: &Outgoing,
    forwarding_proxy: Option<&Proxy>,
) -> Result<http::Request<RequestBody>, Fault> {
    let url = outgoing.url;
    let start =
        if forwarding_proxy.is_some() { Position::BeforeScheme } else { Position::BeforePath };
    let mut request = outgoing.build(&url[start..Position::AfterQuery])?;
    let headers = request.headers_mut();
    let host = url[Position::BeforeHost..Position::AfterPort].try_into();
    headers.entry(HOST).or_insert(host.map_err(Fault::connecting)?);
    if let Some(authorization) = forwarding_proxy.and_then(|proxy| proxy.authorization.clone()) {
        headers.entry(PROXY_AUTHORIZATION).or_insert(authorization);
    }
    Ok(request)
}

/// Like curl, the connection accepts sloppy headers that leave the reply unambiguous.
pub(super) async fn handshake(
    stream: Box<dyn Stream>,
) -> Result<(SendRequest<RequestBody>, Driver), Fault> {
    let handshake = Builder::new()
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .max_headers(MOST_HEADERS)
        .handshake(TokioIo::new(stream));
    handshake.await.map_err(Fault::connecting)
}

/// Runs a connection's I/O until `work` ends. An error of the connection reaches `work` too.
pub(super) async fn drive<T>(
    driver: &mut Option<impl Future + Unpin>,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    poll_fn(|context| -> Poll<T> {
        poll_driver(driver, context);
        work.as_mut().poll(context)
    })
    .await
}

fn poll_driver(driver: &mut Option<impl Future + Unpin>, context: &mut Context) {
    driver.take_if(|driver| Pin::new(driver).poll(context).is_ready());
}

async fn read(
    response: http::Response<hyper::body::Incoming>,
    reply: &mut Incoming,
) -> Result<BodyEnd, Fault> {
    let (parts, mut body) = response.into_parts();
    let length = body.size_hint().exact();
    let last_encoding = encodings(&parts.headers, TRANSFER_ENCODING).last();
    let is_marked =
        length.is_some() || last_encoding.is_some_and(|name| name.eq_ignore_ascii_case(b"chunked"));
    reply.begin(Head { status: parts.status, headers: parts.headers }, length.unwrap_or(0))?;
    while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
        match frame {
            Ok(frame) => reply.append(frame.data_ref().map_or(&[], |chunk| chunk))?,
            Err(error) if !is_marked && is_abrupt_close(&error) => {
                return Ok(BodyEnd::ClosedAbruptly);
            }
            Err(error) => return Err(Fault::broken(error)),
        }
    }
    Ok(if is_marked { BodyEnd::Marked } else { BodyEnd::Closed })
}

fn is_abrupt_close(error: &hyper::Error) -> bool {
    std::error::Error::source(error).is_some_and(|cause| cause.is::<io::Error>())
        && !root_cause(error).is::<rustls::Error>()
}
