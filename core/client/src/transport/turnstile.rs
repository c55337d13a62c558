//! Keeps a burst of calls from becoming a stampede of handshakes.
//!
//! The pool starts a connection for each request that finds none idle, and finishes it even when
//! the request has left on another meanwhile. So 64 busy callers would open hundreds.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::Semaphore;
use tower::{BoxError, Layer, Service};

use super::Departure;

const AT_ONCE: usize = 16;
/// After this a connection is made anyway, for those ahead of it may hang.
const PATIENCE: Duration = Duration::from_millis(250);

tokio::task_local! {
    /// The request for which the pool is connecting.
    pub(super) static FOR_REQUEST: Departure;
}

#[derive(Clone)]
pub(super) struct Turnstile<Connector = ()>(Arc<Semaphore>, Connector);

impl Turnstile {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)), ())
    }
}

impl<Connector> Layer<Connector> for Turnstile {
    type Service = Turnstile<Connector>;

    fn layer(&self, connector: Connector) -> Self::Service {
        Turnstile(self.0.clone(), connector)
    }
}

impl<Target, Connector> Service<Target> for Turnstile<Connector>
where
    Connector: Service<Target, Error = BoxError, Future: Send + 'static>,
{
    type Response = Connector::Response;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), BoxError>> {
        self.1.poll_ready(context)
    }

    fn call(&mut self, target: Target) -> Self::Future {
        let (places, connect) = (self.0.clone(), self.1.call(target));
        let request = FOR_REQUEST.try_with(Departure::clone).unwrap_or_default();
        Box::pin(async move {
            let was_waiting = request.is_waiting();
            let _place = tokio::time::timeout(PATIENCE, places.acquire()).await;
            if was_waiting && !request.is_waiting() {
                return Err("the connection is no longer needed".into());
            }
            connect.await
        })
    }
}
