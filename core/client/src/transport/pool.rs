//! One route's open connections, and the rules for reusing them.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use steadycall_policy::Seconds;
use tokio::runtime::Id as RuntimeId;

use super::http1::Http1;
use super::http2::Http2;
use super::idle_limit::IdleLimit;
use super::socket::Socket;
use crate::runtime::{background_runtime, lock};

/// Under the minute after which many balancers drop an idle connection without a word.
const LONGEST_IDLE: Seconds = 50.0;
/// A new connection follows any change of DNS or of a balancer.
const LONGEST_LIFE: Seconds = 300.0;
/// A connection that brings this many server errors in a row may lead to a bad server.
const ERRORS_TO_RETIRE: u32 = 2;

/// What is known of a connection, whatever its protocol.
pub(super) struct Health {
    /// A connection works only on the runtime that opened it.
    runtime: RuntimeId,
    opened_at: Seconds,
    /// How long it took to open.
    pub setup: Seconds,
    errors_in_a_row: AtomicU32,
    is_retired: AtomicBool,
}

/// An HTTP/1 connection, which one call has at a time.
pub(super) struct Exclusive {
    pub protocol: Http1,
    pub socket: Socket,
    pub health: Health,
    pub idle_since: Seconds,
    pub is_reused: bool,
}

/// An HTTP/2 connection. The pool holds one reference, and each call that is using it another.
pub(super) struct Shared {
    pub protocol: Http2,
    pub health: Health,
}

pub(super) enum Connection {
    Http1(Box<Exclusive>),
    Http2(Arc<Shared>),
}

/// What an attempt requires of a connection.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub runtime: RuntimeId,
    pub opened_after: Seconds,
    pub is_repeatable: bool,
}

#[derive(Default)]
pub(super) struct Pool {
    /// The most recently used is last.
    #[expect(clippy::vec_box, reason = "they are large, and move in and out for each call")]
    idle: Vec<Box<Exclusive>>,
    /// The newest is last.
    shared: Vec<Arc<Shared>>,
    pub idle_limit: Arc<Mutex<IdleLimit>>,
}

impl Health {
    pub fn new(runtime: RuntimeId, began: Seconds, now: Seconds) -> Self {
        let (errors_in_a_row, is_retired) = Default::default();
        Self { runtime, opened_at: now, setup: now - began, errors_in_a_row, is_retired }
    }

    /// It gets no more requests. Those that are using it go on.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    pub fn observe_status(&self, status: http::StatusCode) {
        if !status.is_server_error() {
            self.errors_in_a_row.store(0, Ordering::Relaxed);
        } else if self.errors_in_a_row.fetch_add(1, Ordering::Relaxed) + 1 >= ERRORS_TO_RETIRE {
            self.retire();
        }
        if status == http::StatusCode::MISDIRECTED_REQUEST {
            self.retire();
        }
    }

    fn is_usable(&self, idle_since: Seconds, now: Seconds) -> bool {
        !self.is_retired.load(Ordering::Relaxed)
            && now - self.opened_at < LONGEST_LIFE
            && now - idle_since < LONGEST_IDLE
    }
}

impl Pool {
    pub fn length(&self) -> usize {
        self.idle.len() + self.shared.len() + usize::from(lock(&self.idle_limit).is_watching())
    }

    pub fn take(&mut self, need: Need, now: Seconds) -> Option<Connection> {
        match self.find_shared(need, now) {
            Some(shared) => Some(Connection::Http2(shared)),
            None => self.take_idle(need, now).map(Connection::Http1),
        }
    }

    pub fn add_idle(&mut self, connection: Box<Exclusive>) {
        if connection.health.is_usable(connection.idle_since, connection.idle_since) {
            self.idle.push(connection);
        }
    }

    pub fn add_shared(&mut self, connection: Arc<Shared>) {
        self.shared.push(connection);
    }

    /// When each connection was last used.
    pub fn last_uses(&self) -> impl Iterator<Item = Seconds> {
        let shared = self.shared.iter().map(|connection| connection.protocol.heard_at());
        self.idle.iter().map(|connection| connection.idle_since).chain(shared)
    }

    /// A shared connection is closed when its last call ends.
    pub fn close_unused_since(&mut self, time: Seconds) {
        self.idle.retain(|connection| connection.idle_since > time);
        self.shared.retain(|connection| connection.protocol.heard_at() > time);
    }

    fn find_shared(&mut self, need: Need, now: Seconds) -> Option<Arc<Shared>> {
        self.shared.retain(|it| it.health.is_usable(it.protocol.heard_at(), now));
        let found = self.shared.iter().rposition(|it| {
            it.health.runtime == need.runtime
                && it.health.opened_at >= need.opened_after
                && calls_on(it) < it.protocol.max_streams()
        })?;
        let found = self.shared[found].clone();
        // A burst may have opened several before the server's protocol was known.
        self.shared.retain(|other| calls_on(other) > 0 || other.health.runtime != need.runtime);
        Some(found)
    }

    fn take_idle(&mut self, need: Need, now: Seconds) -> Option<Box<Exclusive>> {
        let expired = self.idle.partition_point(|it| now - it.idle_since >= LONGEST_IDLE);
        self.idle.drain(..expired);
        loop {
            let newest = self.idle.iter().rposition(|it| it.health.runtime == need.runtime)?;
            let connection = self.idle.remove(newest);
            let Exclusive { health, idle_since, socket, .. } = &*connection;
            let idle_for = now - idle_since;
            if health.opened_at < need.opened_after {
                // A new connection takes its place.
                return None;
            } else if !health.is_usable(*idle_since, now) {
                continue;
            } else if !socket.is_quiet() {
                lock(&self.idle_limit).observe_closed(idle_for);
                continue;
            } else if need.is_repeatable
                || lock(&self.idle_limit).allows(idle_for, health.setup, now)
            {
                return Some(connection);
            }
            self.watch(socket, *idle_since);
            return None;
        }
    }

    fn watch(&self, socket: &Socket, idle_since: Seconds) {
        if !lock(&self.idle_limit).is_watching()
            && let Ok(runtime) = background_runtime()
        {
            runtime.spawn(IdleLimit::watch(&self.idle_limit, socket.clone(), idle_since));
        }
    }
}

fn calls_on(connection: &Arc<Shared>) -> usize {
    Arc::strong_count(connection) - 1
}
