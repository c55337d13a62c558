//! A print shop on loopback that behaves as Prynt does, and fails when told to.

mod answer;
mod faults;
mod keys;
mod shop;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use steadycall_policy::Rate;
use tokio::net::TcpListener;

use crate::listen::{Answer, json, listen};
use faults::Schedule;
pub use faults::{Fault, parse_script};
use keys::{Claim, Keys};

pub const GRAPHQL_PATH: &str = "/api/v1/graphql";
/// Posting a script here replaces the faults still to come.
const FAULTS_PATH: &str = "/sandbox/faults";
const LARGEST_REQUEST: usize = 16 << 20;

pub struct Config {
    pub token: String,
    /// None: keys are ignored, as most servers do.
    pub key_lifetime: Option<Duration>,
    pub rate: Option<Rate>,
    pub faults: Vec<Fault>,
    /// The share of requests, after the scripted ones, that meet a random fault.
    pub chaos: f64,
    pub seed: u64,
}

struct Sandbox {
    authorization: String,
    rate: Option<Rate>,
    schema: shop::Schema,
    state: Mutex<State>,
}

struct State {
    requests: u64,
    faults: Schedule,
    keys: Option<Keys>,
    /// When the rate limit's window began, and the calls admitted in it.
    window: (Instant, f64),
}

/// Serves until it is dropped.
pub async fn serve(listener: TcpListener, config: Config) {
    let sandbox = Arc::new(Sandbox {
        authorization: format!("Bearer {}", config.token),
        rate: config.rate,
        schema: shop::schema(),
        state: Mutex::new(State {
            requests: 0,
            faults: Schedule::new(config.faults, config.chaos, config.seed),
            keys: config.key_lifetime.map(Keys::new),
            window: (Instant::now(), 0.0),
        }),
    });
    listen(listener, move |request| sandbox.clone().handle(request)).await;
}

impl Sandbox {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Answer> {
        let number = {
            let mut state = self.state();
            state.requests += 1;
            state.requests
        };
        let mut answer = self.route(request).await?;
        let id = HeaderValue::try_from(format!("req-{number:06}")).map_err(io::Error::other)?;
        answer.headers_mut().insert("x-request-id", id);
        Ok(answer)
    }

    async fn route(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Answer> {
        let refuse = |status, code, message: &str| Ok(answer::error(status, code, None, message));
        let (head, body) = request.into_parts();
        let Ok(body) =
            Limited::new(body, LARGEST_REQUEST).collect().await.map(|body| body.to_bytes())
        else {
            return refuse(
                StatusCode::PAYLOAD_TOO_LARGE,
                "BAD_REQUEST",
                "the body is cut, or over 16 MiB",
            );
        };
        if head.headers.get("authorization").is_none_or(|given| given != &self.authorization) {
            return refuse(
                StatusCode::UNAUTHORIZED,
                "UNAUTHENTICATED",
                "the bearer token is missing or wrong",
            );
        }
        match (head.method, head.uri.path()) {
            (Method::POST, GRAPHQL_PATH) => {
                let key = head
                    .headers
                    .get("idempotency-key")
                    .map(|key| Bytes::copy_from_slice(key.as_bytes()));
                self.graphql(key, body).await
            }
            (Method::POST, FAULTS_PATH) => match parse_script(&String::from_utf8_lossy(&body)) {
                Ok(script) => {
                    self.state().faults.script = script.into();
                    Ok(json(StatusCode::OK, "{}"))
                }
                Err(why) => refuse(StatusCode::BAD_REQUEST, "BAD_REQUEST", &why),
            },
            _ => refuse(
                StatusCode::NOT_FOUND,
                "NOT_FOUND",
                &format!("POST to {GRAPHQL_PATH} or {FAULTS_PATH}"),
            ),
        }
    }

    async fn graphql(self: Arc<Self>, key: Option<Bytes>, body: Bytes) -> io::Result<Answer> {
        if let Some(wait) = self.over_limit() {
            return Ok(answer::throttled(wait));
        }
        let fault = self.state().faults.next();
        let delay = match fault {
            Fault::Instead(mishap) => return answer::mishap(mishap).await,
            Fault::Slow(delay) => Some(delay),
            _ => None,
        };
        // Its own task, because a real server carries on when the client hangs up.
        let answer = tokio::spawn(self.run_once(key, body, delay)).await?;
        match fault {
            Fault::AfterCommit(mishap) => answer::mishap(mishap).await,
            _ => Ok(answer),
        }
    }

    /// Counts a call against a fixed window. Gives the wait if the window is full.
    fn over_limit(&self) -> Option<Duration> {
        let rate = self.rate?;
        let (began, admitted) = &mut self.state().window;
        if began.elapsed().as_secs_f64() >= rate.period {
            (*began, *admitted) = (Instant::now(), 0.0);
        }
        *admitted += 1.0;
        (*admitted > rate.calls)
            .then(|| Duration::from_secs_f64(rate.period).saturating_sub(began.elapsed()))
    }

    async fn run_once(
        self: Arc<Self>,
        key: Option<Bytes>,
        body: Bytes,
        delay: Option<Duration>,
    ) -> Answer {
        let request: async_graphql::Request = match serde_json::from_slice(&body) {
            Ok(request) => request,
            Err(why) => {
                return answer::error(
                    StatusCode::BAD_REQUEST,
                    "BAD_REQUEST",
                    None,
                    &why.to_string(),
                );
            }
        };
        let conflict = |sub_code, message| {
            answer::error(StatusCode::CONFLICT, "CONFLICT", Some(sub_code), message)
        };
        let claim = self
            .state()
            .keys
            .as_mut()
            .zip(key.as_ref())
            .map(|(keys, key)| keys.claim(key, &body, Instant::now()));
        match claim {
            None | Some(Claim::New) => {}
            Some(Claim::InProgress) => {
                return conflict(
                    "API_IDEMPOTENCY_IN_PROGRESS",
                    "a request with this key is running",
                );
            }
            Some(Claim::Mismatch) => {
                return conflict(
                    "API_IDEMPOTENCY_KEY_REUSED",
                    "this key was used for another request",
                );
            }
            Some(Claim::Stored(stored)) => {
                let mut answer = json(StatusCode::OK, stored);
                answer
                    .headers_mut()
                    .insert("idempotency-replayed", HeaderValue::from_static("true"));
                return answer;
            }
        }
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
        }
        let mut response = self.schema.execute(request).await;
        for error in response.errors.iter_mut().filter(|error| error.extensions.is_none()) {
            error.extensions.get_or_insert_default().set("code", "GRAPHQL_VALIDATION_FAILED");
        }
        let text = Bytes::from(serde_json::to_vec(&response).expect("a response is JSON"));
        if let (Some(keys), Some(key)) = (&mut self.state().keys, &key) {
            keys.settle(key, (response.data != async_graphql::Value::Null).then(|| text.clone()));
        }
        json(StatusCode::OK, text)
    }
}
