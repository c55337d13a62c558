//! An HTTP/2 connection, which many calls share.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;

use bytes::Bytes;
use h2::client::{Builder, ResponseFuture, SendRequest};
use h2::{Ping, PingPong, SendStream};
use http::Method;
use http::header::{CONNECTION, CONTENT_LENGTH, TE, UPGRADE};
use steadycall_policy::Seconds;
use tokio::task::AbortHandle;
use url::Position;

use super::body::RequestBody;
use super::fault::Fault;
use super::message::{Head, Incoming, Outgoing};
use super::socket::{Socket, Stream};
use crate::runtime::clock;
use crate::runtime::lock;

/// How much a server may send before it has to wait for us.
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;
const LARGEST_HEADERS: u32 = 512 << 10;
/// Assumed until the server states its own limit. RFC 9113 recommends no fewer.
const ASSUMED_STREAMS: usize = 100;

pub(super) struct Http2 {
    sender: SendRequest<Bytes>,
    /// h2 allows one ping at a time.
    pings: tokio::sync::Mutex<Pings>,
    /// When the server was last heard from.
    heard_at: Mutex<Seconds>,
    socket: Socket,
    task: AbortHandle,
}

struct Pings {
    handle: PingPong,
    /// When the ping that has not been answered yet was sent.
    sent_at: Option<Seconds>,
}

impl Http2 {
    pub async fn start(stream: Box<dyn Stream>, socket: Socket) -> Result<Self, Fault> {
        let handshake = Builder::new()
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(LARGEST_HEADERS)
            .initial_max_send_streams(ASSUMED_STREAMS)
            .enable_push(false)
            .handshake(stream);
        let (sender, mut connection) = handshake.await.map_err(Fault::connecting)?;
        let handle = connection.ping_pong().expect("it has not been taken before");
        Ok(Self {
            sender,
            pings: Pings { handle, sent_at: None }.into(),
            heard_at: clock::now().into(),
            socket,
            task: tokio::spawn(connection).abort_handle(),
        })
    }

    pub fn max_streams(&self) -> usize {
        self.sender.current_max_send_streams()
    }

    pub fn heard_at(&self) -> Seconds {
        *lock(&self.heard_at)
    }

    /// Reads what arrived while the runtime was parked or frozen. Returns whether the server
    /// still accepts requests, as far as that shows.
    pub async fn catch_up(&self) -> bool {
        if !self.socket.is_quiet() {
            // The first yield polls the sockets, and the second runs the connection's task.
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
        }
        self.sender.clone().ready().await.is_ok()
    }

    /// Returns whether the server is heard from within `timeout`. Calls share one ping.
    pub async fn answers_ping(&self, timeout: Seconds) -> bool {
        let asked_at = clock::now();
        let pong = async {
            let pings = &mut *self.pings.lock().await;
            while self.heard_at() < asked_at {
                if pings.sent_at.is_none() {
                    pings.handle.send_ping(Ping::opaque())?;
                }
                let sent_at = *pings.sent_at.get_or_insert_with(clock::now);
                poll_fn(|context| pings.handle.poll_pong(context)).await?;
                pings.sent_at = None;
                // The answer to a ping that an earlier call abandoned may be as old as that ping.
                if asked_at - sent_at < timeout {
                    self.note_heard();
                }
            }
            Ok::<_, h2::Error>(())
        };
        match tokio::time::timeout(clock::duration(timeout), pong).await {
            Ok(result) => result.is_ok(),
            Err(_) => self.heard_at() >= asked_at,
        }
    }

    pub async fn send(
        &self,
        request: http::Request<RequestBody>,
        reply: &mut Incoming,
    ) -> Result<(), Fault> {
        let (parts, body) = request.into_parts();
        let expects_body = parts.method != Method::HEAD;
        let request = http::Request::from_parts(parts, ());
        let opened = self.sender.clone().send_request(request, body.length() == 0);
        let (response, stream) =
            opened.map_err(|error| Fault { is_unprocessed: true, ..Fault::broken(error) })?;

        // A server may answer before it has the whole body, so the two run side by side.
        let mut writing = pin!(Some(write(stream, body)));
        let mut reading = pin!(self.read(response, expects_body, reply));
        poll_fn(|context| {
            if let Some(Poll::Ready(written)) =
                writing.as_mut().as_pin_mut().map(|writing| writing.poll(context))
            {
                writing.set(None);
                written?;
            }
            reading.as_mut().poll(context)
        })
        .await
    }

    async fn read(
        &self,
        response: ResponseFuture,
        expects_body: bool,
        reply: &mut Incoming,
    ) -> Result<(), Fault> {
        let (parts, mut body) = response.await.map_err(Fault::broken)?.into_parts();
        self.note_heard();
        let length = parts.headers.get(CONTENT_LENGTH).filter(|_| expects_body);
        let length = length.and_then(|length| length.to_str().ok()?.parse().ok());
        reply.begin(Head { status: parts.status, headers: parts.headers }, length.unwrap_or(0))?;
        while let Some(chunk) = body.data().await {
            let chunk = chunk.map_err(Fault::broken)?;
            self.note_heard();
            // It fails only for more than has been received.
            let _ = body.flow_control().release_capacity(chunk.len());
            reply.append(&chunk)?;
            // A server that answered early resets the stream, after its reply is complete.
            if body.is_end_stream() {
                break;
            }
        }
        Ok(())
    }

    fn note_heard(&self) {
        *lock(&self.heard_at) = clock::now();
    }
}

impl Drop for Http2 {
    /// The runtime may be parked, so the task cannot be relied on to close the socket.
    fn drop(&mut self) {
        self.task.abort();
        self.socket.close();
    }
}

pub(super) fn request(outgoing: &Outgoing) -> Result<http::Request<RequestBody>, Fault> {
    let mut request = outgoing.build(&outgoing.url[..Position::AfterQuery])?;
    // These concern an HTTP/1 connection, and HTTP/2 forbids them.
    for name in
        [CONNECTION.as_str(), TE.as_str(), UPGRADE.as_str(), "keep-alive", "proxy-connection"]
    {
        request.headers_mut().remove(name);
    }
    Ok(request)
}

/// Fails only if a file cannot be read. An error of the stream is reported with the reply.
async fn write(mut stream: SendStream<Bytes>, mut body: RequestBody) -> Result<(), Fault> {
    while let Some(chunk) = poll_fn(|context| body.poll_chunk(context)).await {
        let is_last = body.length() == 0;
        if stream.send_data(chunk.map_err(Fault::broken)?, is_last).is_err() || is_last {
            break;
        }
        // h2 buffers without limit, so the next chunk is read only when there is room for it.
        stream.reserve_capacity(1);
        while stream.capacity() == 0 {
            let Some(Ok(_)) = poll_fn(|context| stream.poll_capacity(context)).await else {
                return Ok(());
            };
        }
    }
    Ok(())
}
