//! Serves the lab's page from the binary, and lets only that page ask anything.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use tokio::net::TcpListener;

use crate::listen::{Answer, json, listen, typed};

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../page/", $name)))),+] };
}

const FILES: [(&str, &str); 9] = files![
    "index.html",
    "style.css",
    "page.mjs",
    "mosaic.mjs",
    "laboratory.mjs",
    "scene.mjs",
    "charts.mjs",
    "uplot/uPlot.iife.min.js",
    "uplot/uPlot.min.css"
];
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'";
const LARGEST_QUESTION: usize = 4096;

/// What the page asks, by posting JSON to `/api/VERB`.
pub trait Api: Send + Sync + 'static {
    fn answer(
        &self,
        verb: &str,
        question: Bytes,
    ) -> impl Future<Output = Result<String, String>> + Send;
}

pub async fn serve(listener: TcpListener, api: impl Api) {
    let api = Arc::new(api);
    listen(listener, move |request| handle(api.clone(), request)).await;
}

async fn handle(api: Arc<impl Api>, request: Request<Incoming>) -> io::Result<Answer> {
    let refuse = |status, why: &str| typed(status, "text/plain; charset=utf-8", why.to_owned());
    let (head, body) = request.into_parts();
    let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let (host, path) = (text(header::HOST).unwrap_or_default(), head.uri.path());
    // Another site could point a name of its own at this address.
    let is_local = matches!(host.split(':').next(), Some("127.0.0.1" | "localhost"));
    // A form cannot post JSON, and a script of another site may not without asking.
    let is_ours = head.method == Method::POST
        && text(header::CONTENT_TYPE) == Some("application/json")
        && text(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    let mut answer = match path.strip_prefix("/api/") {
        _ if !is_local => refuse(StatusCode::FORBIDDEN, "Open the lab as 127.0.0.1 or localhost."),
        Some(_) if !is_ours => refuse(StatusCode::FORBIDDEN, "Only the lab's own page may ask."),
        Some(verb) => {
            let question =
                Limited::new(body, LARGEST_QUESTION).collect().await.map_err(io::Error::other)?;
            match api.answer(verb, question.to_bytes()).await {
                Ok(answer) => json(StatusCode::OK, answer),
                Err(why) => refuse(StatusCode::BAD_REQUEST, &why),
            }
        }
        None => {
            file(path).unwrap_or_else(|| refuse(StatusCode::NOT_FOUND, "There is no such page."))
        }
    };
    answer.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    answer.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(answer)
}

fn file(path: &str) -> Option<Answer> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit('.').next() {
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "text/html; charset=utf-8",
    };
    Some(typed(StatusCode::OK, kind, *content))
}
