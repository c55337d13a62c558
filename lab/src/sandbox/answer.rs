//! The sandbox's replies, the broken ones included.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::{BodyExt, Channel};
use serde_json::json;

use super::faults::Mishap;
use crate::listen::{Answer, json, typed};

/// Longer than any client's default timeout.
const STALL: Duration = Duration::from_secs(600);

pub fn error(status: StatusCode, code: &str, sub_code: Option<&str>, message: &str) -> Answer {
    let extensions = json!({ "code": code, "subCode": sub_code });
    json(
        status,
        json!({ "errors": [{ "message": message, "extensions": extensions }] }).to_string(),
    )
}

pub fn throttled(wait: Duration) -> Answer {
    let mut answer =
        error(StatusCode::TOO_MANY_REQUESTS, "RATE_LIMITED", None, "too many requests");
    let seconds = (wait.as_secs_f64() * 1000.0).ceil() / 1000.0;
    answer
        .headers_mut()
        .extend(HeaderValue::try_from(seconds.to_string()).map(|value| (RETRY_AFTER, value)));
    answer
}

/// An error makes the server close the connection without a word.
pub async fn mishap(mishap: Mishap) -> io::Result<Answer> {
    match mishap {
        Mishap::Drop => Err(io::ErrorKind::ConnectionAborted.into()),
        Mishap::Stall => {
            tokio::time::sleep(STALL).await;
            Err(io::ErrorKind::TimedOut.into())
        }
        Mishap::CutBody => Ok(cut_body()),
        Mishap::Internal => Ok(error(StatusCode::OK, "INTERNAL", None, "internal error")),
        Mishap::Throttle(wait) => Ok(throttled(wait)),
        Mishap::Status(status) => {
            Ok(typed(status, "text/html", format!("<html><h1>{status}</h1></html>")))
        }
    }
}

fn cut_body() -> Answer {
    let (mut sender, body) = Channel::new(1);
    tokio::spawn(async move {
        let _ = sender.send_data(Bytes::from_static(b"{\"data\":")).await;
        // Lets the first part reach the socket.
        tokio::time::sleep(Duration::from_millis(5)).await;
        sender.abort(io::ErrorKind::ConnectionAborted.into());
    });
    let mut answer = Response::new(body.boxed());
    answer.headers_mut().insert(CONTENT_LENGTH, 100.into());
    answer
}
