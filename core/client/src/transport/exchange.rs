//! One attempt on the wire, within its timeout and the size limit.

use bytes::Bytes;
use http::{HeaderMap, StatusCode, Version};
use steadycall_policy::{Safety, Seconds};

use super::turnstile::FOR_REQUEST;
use super::{Departure, Fault, Lane};
use crate::request::Request;
use crate::upload::Stream;
use crate::{ErrorKind, clock};

/// A stated length is only a claim, so no more than this is set aside on its word.
const MOST_RESERVED: u64 = 64 << 20;

pub(crate) struct Head {
    pub status: StatusCode,
    pub headers: HeaderMap,
}

pub(crate) struct Exchange {
    /// Kept even if the body is lost, for its request id and stated wait.
    pub head: Option<Head>,
    pub body: Result<Bytes, Fault>,
    pub ended: Seconds,
}

impl Exchange {
    pub fn faulty(fault: Fault) -> Self {
        Self { head: None, body: Err(fault), ended: clock::now() }
    }
}

pub(crate) async fn exchange(
    request: &Request,
    departure: &Departure,
    began: Seconds,
    timeout: Seconds,
    lane: Lane,
) -> Exchange {
    // However this ends, dropped futures included, nothing must leave afterwards.
    let _gate = departure.close_on_drop();
    let mut head = None;
    let attempt = async {
        let mut response = send(request, departure, began + timeout, lane).await?;
        let stated_length = response.content_length();
        let headers = std::mem::take(response.headers_mut());
        head = Some(Head { status: response.status(), headers });
        read_body(response, stated_length, request).await
    };
    let body = tokio::time::timeout(clock::duration(timeout), attempt).await.unwrap_or_else(|_| {
        Err(Fault::new(ErrorKind::Timeout, format!("timed out after {timeout:.1} s")))
    });
    Exchange { head, body, ended: clock::now() }
}

async fn send(
    request: &Request,
    departure: &Departure,
    not_after: Seconds,
    lane: Lane,
) -> Result<reqwest::Response, Fault> {
    let route = request.service.route.in_this_process()?;
    let pool =
        route.pool(lane, matches!(request.safety, Safety::Write { protection: None, .. }))?;
    if lane != Lane::Background {
        // A runtime that was parked has not seen the server close its idle connections. The
        // first yield polls the sockets; the second lets their tasks leave the pool.
        tokio::task::yield_now().await;
        tokio::task::yield_now().await;
    }
    let mut outgoing = reqwest::Request::new(request.method.clone(), request.url.clone());
    *outgoing.headers_mut() = HeaderMap::clone(&request.headers);
    let files = request.upload.as_ref().map(Stream::open).transpose();
    let files = files.map_err(|why| Fault::new(ErrorKind::Input, why.to_string()))?;
    *outgoing.body_mut() =
        Some(departure.watch(request.body.clone(), files, &request.method, not_after));
    let response = FOR_REQUEST.scope(departure.clone(), pool.execute(outgoing)).await?;
    route.note_protocol(response.version() == Version::HTTP_2);
    Ok(response)
}

async fn read_body(
    mut response: reqwest::Response,
    stated_length: Option<u64>,
    request: &Request,
) -> Result<Bytes, Fault> {
    let limit = request.max_response_bytes;
    let check = |length: u64| match length <= limit {
        true => Ok(()),
        false => {
            let option = request.service.options.dialect.spell("max_response_bytes");
            Err(Fault::new(
                ErrorKind::BadReply,
                format!("the reply is larger than {option}, {limit} bytes"),
            ))
        }
    };
    let stated_length = stated_length.unwrap_or(0);
    check(stated_length)?;
    let mut body = Vec::with_capacity(stated_length.min(MOST_RESERVED) as usize);
    while let Some(chunk) = response.chunk().await? {
        check((body.len() + chunk.len()) as u64)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::TcpListener;

    use super::*;
    use crate::request::Operation;
    use crate::service::Service;
    use crate::{Body, Options};

    /// What the server gets of a POST without a body.
    fn received(cancel_as_it_connects: bool) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let service = Service::new(&url, Options::new(), Lane::Caller, None).unwrap();
        let post = Operation::Http { method: "POST", path: "", query: None, body: Body::Empty };
        let request = Request::new(&service, post, &Options::new(), false).unwrap();
        let departure = Departure::default();
        if cancel_as_it_connects {
            departure.hold_back();
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(exchange(&request, &departure, clock::now(), 0.5, Lane::Caller));
        drop(runtime);
        listener.set_nonblocking(true).unwrap();
        let mut received = String::new();
        if let Ok((mut connection, _)) = listener.accept() {
            connection.read_to_string(&mut received).unwrap();
        }
        received
    }

    #[test]
    fn an_empty_post_has_a_length_and_is_not_sent_once_it_is_cancelled() {
        assert!(received(false).contains("content-length: 0"));
        assert_eq!(received(true), "");
    }
}
