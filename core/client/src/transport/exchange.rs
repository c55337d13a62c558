//! One attempt on the wire, within its timeout and the size limit.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use serde::de::IgnoredAny;
use steadycall_policy::Seconds;

use super::decode::decompress;
use super::fault::Fault;
use super::gate::SendGate;
use super::http1::{self, BodyEnd};
use super::http2;
use super::idle_limit::keep_alive;
use super::message::{Head, Incoming, Outgoing};
use super::pool::{Connection, Exclusive, Need, Pool, Shared};
use super::route::Route;
use crate::ErrorKind;
use crate::runtime::clock;
use crate::runtime::lock;

/// An HTTP/2 connection that has been quiet for longer is tested with a ping.
const PING_AFTER: Seconds = 2.0;
/// An HTTP/2 connection that breaks after a shorter pause was not closed for being idle.
const SHORTEST_IDLE_CLOSE: Seconds = 0.5;
/// A ping is given this long, plus twice the time that the connection took to open.
const PING_TIMEOUT: Seconds = 0.5;
/// But only this share of the attempt's time, so that a new connection can still be tried.
const PING_SHARE: f64 = 0.33;
/// Once the request has been sent, giving up costs an attempt, so a ping is given longer.
const TIMEOUTS_UNTIL_SILENT: f64 = 4.0;

pub(crate) struct Exchange {
    /// Kept even if the body is lost, for its request id and stated wait.
    pub head: Option<Head>,
    pub body: Result<Bytes, Fault>,
    pub ended: Seconds,
}

struct Attempt<'a> {
    outgoing: &'a Outgoing<'a>,
    route: Arc<Route>,
    gate: &'a SendGate,
    began: Seconds,
    timeout: Seconds,
    reply: Incoming,
    /// The connection, while the request is on it.
    shared: Option<Arc<Shared>>,
}

impl Exchange {
    pub fn faulty(fault: Fault) -> Self {
        Self { head: None, body: Err(fault), ended: clock::now() }
    }
}

pub(crate) async fn exchange(
    route: &Arc<Route>,
    outgoing: &Outgoing<'_>,
    gate: &SendGate,
    began: Seconds,
    timeout: Seconds,
) -> Exchange {
    let route = match route.in_this_process() {
        Ok(route) => route,
        Err(fault) => return Exchange::faulty(fault),
    };
    let reply = Incoming { head: None, body: Vec::new(), limit: outgoing.max_response_bytes };
    let mut attempt = Attempt { outgoing, route, gate, began, timeout, reply, shared: None };
    let result = tokio::time::timeout(clock::duration(timeout), attempt.run()).await;
    let result = result.unwrap_or_else(|_| Err(attempt.timed_out()));
    if gate.close() && result.as_ref().is_err_and(Fault::is_transient) {
        attempt.distrust_connections();
    }
    let Incoming { head, body, .. } = attempt.reply;
    Exchange { head, body: result.map(|()| body.into()), ended: clock::now() }
}

impl Attempt<'_> {
    async fn run(&mut self) -> Result<(), Fault> {
        let mut need = Need {
            runtime: tokio::runtime::Handle::current().id(),
            opened_after: if self.outgoing.needs_new_connection { self.began } else { f64::MIN },
            is_repeatable: self.outgoing.is_repeatable,
        };
        loop {
            let connection = match self.route.connection(need).await? {
                Connection::Http1(connection) => return self.send_http1(connection).await,
                Connection::Http2(connection) => connection,
            };
            let idle_for = clock::now() - connection.protocol.heard_at();
            // If even a new one is closing, that is this attempt's failure.
            if need.opened_after >= self.began || self.is_alive(&connection, idle_for).await {
                let result = self.send_http2(connection).await;
                self.learn_from_http2(&result, idle_for);
                return result;
            }
            connection.health.retire();
            need.opened_after = self.began;
        }
    }

    fn learn_from_http2(&self, result: &Result<(), Fault>, idle_for: Seconds) {
        let is_lost = result.as_ref().is_err_and(|it| it.is_transient() && !it.is_unprocessed);
        if is_lost && self.reply.head.is_none() && idle_for >= SHORTEST_IDLE_CLOSE {
            self.route
                .with_pool(|pool| lock(&pool.idle_limit).observe_loss(idle_for, clock::now()));
        }
    }

    async fn send_http1(&mut self, mut connection: Box<Exclusive>) -> Result<(), Fault> {
        let request = http1::request(self.outgoing, self.route.connector.forwarding_proxy())?;
        let sent_at = self.pass_gate()?;
        let idle_for = sent_at - connection.idle_since;
        let result = connection.protocol.send(request, &mut self.reply).await;
        let idle_limit = self.route.with_pool(|pool| pool.idle_limit.clone());
        match (&self.reply.head, &result) {
            (Some(head), _) => {
                connection.health.observe_status(head.status);
                lock(&idle_limit).observe_headers(&head.headers);
                if keep_alive(&head.headers, "max") == Some(0) {
                    connection.health.retire();
                }
            }
            (None, Err(fault)) if fault.is_transient() && connection.is_reused => {
                lock(&idle_limit).observe_loss(idle_for, sent_at);
            }
            (None, _) => {}
        }
        let end = result?;
        if connection.protocol.is_reusable() {
            connection.idle_since = clock::now();
            connection.is_reused = true;
            self.route.give_back(connection);
        }
        decompress(&mut self.reply)?;
        if may_be_cut(&self.reply, end) {
            return Err(Fault::new(ErrorKind::Connection, "connection broke: the reply was cut"));
        }
        Ok(())
    }

    /// A request that cannot be repeated waits for a ping. Any other is sent beside one.
    async fn is_alive(&self, connection: &Shared, idle_for: Seconds) -> bool {
        let limit = |pool: &mut Pool| lock(&pool.idle_limit).limit_from_loss(self.began);
        if !self.outgoing.is_repeatable && idle_for >= self.route.with_pool(limit) {
            return false;
        }
        let must_ping = !self.outgoing.is_repeatable && is_quiet(connection);
        let timeout = ping_timeout(connection).min(self.timeout * PING_SHARE);
        (!must_ping || connection.protocol.answers_ping(timeout).await)
            && connection.protocol.catch_up().await
    }

    async fn send_http2(&mut self, connection: Arc<Shared>) -> Result<(), Fault> {
        let request = http2::request(self.outgoing)?;
        let ping_timeout = ping_timeout(&connection) * TIMEOUTS_UNTIL_SILENT;
        let should_ping = self.outgoing.is_repeatable && is_quiet(&connection);
        self.pass_gate()?;
        let connection = &**self.shared.insert(connection);
        {
            let mut silence = pin!(async {
                if !should_ping || connection.protocol.answers_ping(ping_timeout).await {
                    std::future::pending::<()>().await;
                }
                Err(Fault::new(ErrorKind::Connection, "connection broke: it has gone silent"))
            });
            let mut sending = pin!(connection.protocol.send(request, &mut self.reply));
            // The ping is polled first, so that it is not queued behind a large body.
            poll_fn(|context| {
                match (silence.as_mut().poll(context), sending.as_mut().poll(context)) {
                    (_, Poll::Ready(result)) | (Poll::Ready(result), _) => Poll::Ready(result),
                    _ => Poll::Pending,
                }
            })
            .await?;
        }
        if let Some(head) = &self.reply.head {
            connection.health.observe_status(head.status);
        }
        self.shared = None;
        decompress(&mut self.reply)
    }

    /// Returns the time. A process that was paused may wake with its lease lapsed, before its
    /// timer has fired.
    fn pass_gate(&self) -> Result<Seconds, Fault> {
        let now = clock::now();
        if now <= self.began + self.timeout && self.gate.pass() {
            Ok(now)
        } else {
            Err(self.timed_out())
        }
    }

    fn timed_out(&self) -> Fault {
        Fault::new(ErrorKind::Timeout, format!("timed out after {:.1} s", self.timeout))
    }

    /// Whatever silenced or broke this connection may have done the same to the idle ones.
    fn distrust_connections(&self) {
        if let Some(connection) = &self.shared {
            connection.health.retire();
        }
        self.route.with_pool(|pool| pool.close_unused_since(self.began));
    }
}

fn ping_timeout(connection: &Shared) -> Seconds {
    PING_TIMEOUT + 2.0 * connection.health.setup
}

fn is_quiet(connection: &Shared) -> bool {
    clock::now() - connection.protocol.heard_at() > PING_AFTER
}

/// JSON shows by itself whether it is whole. Of any other error page, only the status matters.
fn may_be_cut(reply: &Incoming, end: BodyEnd) -> bool {
    if end == BodyEnd::Marked {
        return false;
    }
    let body = reply.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&reply.body);
    if let [b'{' | b'[', ..] = body.trim_ascii_start() {
        return serde_json::from_slice::<IgnoredAny>(body).is_err_and(|error| error.is_eof());
    }
    let is_success = reply.head.as_ref().is_some_and(|head| head.status.is_success());
    end == BodyEnd::ClosedAbruptly && (is_success || body.is_empty())
}
