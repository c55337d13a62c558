//! The unstable server on real sockets.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_policy::Seconds;
use tokio::net::TcpListener;

use crate::listen::{json, listen};
use crate::simulator::{Reply, Server, Unstable};

/// It answers only at `path`, and tells `arrived` of each call and its `X-Client`.
pub async fn serve(
    listener: TcpListener,
    path: String,
    now: impl Fn() -> Seconds + Send + Sync + 'static,
    arrived: impl Fn(usize, &Reply) + Send + Sync + 'static,
) {
    let shared = Arc::new((
        path,
        now,
        arrived,
        Mutex::new((Unstable::PUBLISHED, SmallRng::seed_from_u64(1))),
    ));
    listen(listener, move |request| {
        let (path, now, arrived, server) = &*shared;
        let client =
            request.headers().get("x-client").and_then(|it| it.to_str().ok()?.parse().ok());
        let reply = client.filter(|_| request.uri().path() == path).map(|client| {
            let (server, rng) = &mut *server.lock().expect("nothing panics under this lock");
            let reply = server.answer(&Default::default(), now(), rng);
            arrived(client, &reply);
            reply
        });
        async move {
            let reply = reply.unwrap_or(Reply::new(StatusCode::NOT_FOUND, 0.0));
            let _ = request.into_body().collect().await;
            tokio::time::sleep(Duration::from_secs_f64(reply.after)).await;
            Ok(json(
                reply.status,
                if reply.status.is_success() { r#"{"data":{"order":true}}"# } else { "" },
            ))
        }
    })
    .await;
}
