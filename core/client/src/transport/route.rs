//! The way to one origin: its proxy, its trust, and its pool of connections.
//!
//! Routes belong to the process, not to a client, so that a connection outlives a PHP request.
//! They hold no token of the service's.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use steadycall_policy::Seconds;
use tokio::sync::Notify;

use super::connect::Connector;
use super::fault::Fault;
use super::http1::Http1;
use super::http2::Http2;
use super::pool::{Connection, Exclusive, Health, Need, Pool, Shared};
use super::proxy::Proxy;
use super::tls::CaFile;
use crate::config::endpoint::{Endpoint, is_loopback};
use crate::hash::fingerprint;
use crate::runtime::clock;
use crate::runtime::lock;
use crate::{Error, ErrorKind, Options};
use steadycall_sys::{PerProcess, host_name, open_file_limit, process_id};

/// Each time this many routes have been added, those that no client holds are closed.
const KEPT_ROUTES: usize = 64;
/// Pooled connections take at most a quarter of the files that the process may open.
const FILES_PER_POOLED_CONNECTION: usize = 4;
const MOST_POOLED_CONNECTIONS: usize = 1024;
/// A burst of calls must not become a stampede of handshakes.
const CONNECTING_AT_ONCE: usize = 32;
/// After this a call connects anyway, because the handshakes ahead of it may hang.
const LONGEST_WAIT_TO_CONNECT: Seconds = 0.25;

static ROUTES: PerProcess<Routes> = PerProcess::new();

#[derive(Default)]
struct Routes {
    by_spec: Mutex<HashMap<RouteSpec, Arc<Route>>>,
    added: AtomicUsize,
    /// Connections that have been opened since the pools were last counted, and those counted.
    connections: AtomicUsize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RouteSpec {
    origin: String,
    proxy: Option<Proxy>,
    ca_file: Option<CaFile>,
    /// Whether the file adds to the system's certificates, or replaces them.
    trusts_system: bool,
}

pub(crate) struct Route {
    spec: RouteSpec,
    process: u32,
    /// The same for routes that would fail alike: those from one machine, through one proxy.
    pub fingerprint: u64,
    pub(super) connector: Connector,
    state: Mutex<State>,
    /// Wakes the calls that are waiting for a connection.
    changed: Notify,
}

#[derive(Default)]
struct State {
    pool: Pool,
    connecting: usize,
    is_http2: bool,
    users: usize,
    /// Its last user has closed it, so it keeps no connection.
    is_closed: bool,
}

/// A client's claim on a route. Dropping it leaves the connections open for the next client.
pub(crate) struct RouteUser {
    route: Arc<Route>,
    is_closed: AtomicBool,
}

impl RouteSpec {
    pub fn new(
        endpoint: &Endpoint,
        options: &Options,
        host_ca_file: Option<&str>,
    ) -> Result<Self, Error> {
        let host_ca_file =
            host_ca_file.filter(|path| !path.is_empty() && endpoint.url.scheme() == "https");
        let ca_file = match &options.ca_file {
            Some(path) => Some(CaFile::new(path, options.dialect.spell("ca_file"))),
            None => {
                host_ca_file.map(|path| CaFile::new(path.as_ref(), "the host's CA bundle".into()))
            }
        };
        let proxy = match &options.proxy {
            Some(text) => Some(Proxy::parse(&text.0, &options.dialect.spell("proxy"))?),
            None => Proxy::from_environment(endpoint)?,
        };
        let trusts_system = options.ca_file.is_none();
        Ok(Self { origin: endpoint.origin.clone(), proxy, ca_file, trusts_system })
    }
}

impl Route {
    pub fn open(spec: RouteSpec) -> Result<Arc<Self>, Error> {
        let routes = ROUTES.get();
        let mut by_spec = lock(&routes.by_spec);
        if let Some(route) = by_spec.get(&spec) {
            return Ok(route.clone());
        }
        if routes.added.fetch_add(1, Ordering::Relaxed) % KEPT_ROUTES == KEPT_ROUTES - 1 {
            by_spec.retain(|_, route| Arc::strong_count(route) > 1);
        }
        let connector = Connector {
            origin: spec.origin.parse().expect("it is a URL's origin"),
            proxy: spec.proxy.clone(),
            file_store: spec.ca_file.as_ref().map(CaFile::read).transpose()?,
            trusts_system: spec.trusts_system,
            tls: OnceLock::new(),
        };
        let route = Arc::new(Self {
            fingerprint: fingerprint((host_name(), &spec.proxy)),
            spec: spec.clone(),
            process: process_id(),
            connector,
            state: Mutex::default(),
            changed: Notify::new(),
        });
        by_spec.insert(spec, route.clone());
        Ok(route)
    }

    /// This route, or after a fork the child's own copy of it.
    pub(super) fn in_this_process(self: &Arc<Self>) -> Result<Arc<Self>, Fault> {
        if self.process == process_id() {
            return Ok(self.clone());
        }
        Self::open(self.spec.clone()).map_err(|error| Fault::new(ErrorKind::Tls, error.to_string()))
    }

    pub fn is_proxied(&self) -> bool {
        self.spec.proxy.is_some()
    }

    /// Whether a request to a loopback address stays on this machine.
    pub fn stays_local(&self) -> bool {
        self.spec.proxy.as_ref().is_none_or(|proxy| is_loopback(&proxy.url))
    }

    pub(super) fn with_pool<T>(&self, action: impl FnOnce(&mut Pool) -> T) -> T {
        action(&mut lock(&self.state).pool)
    }

    /// Gives a connection from the pool, or a new one.
    pub(super) async fn connection(&self, need: Need) -> Result<Connection, Fault> {
        let connect_by = clock::now() + LONGEST_WAIT_TO_CONNECT;
        loop {
            let mut changed = pin!(self.changed.notified());
            let now = clock::now();
            {
                let mut state = lock(&self.state);
                if let Some(connection) = state.pool.take(need, now) {
                    return Ok(connection);
                }
                let at_once = if state.is_http2 { 1 } else { CONNECTING_AT_ONCE };
                if state.connecting < at_once || now >= connect_by {
                    state.connecting += 1;
                    break;
                }
                changed.as_mut().enable();
            }
            let _ = tokio::time::timeout(clock::duration(connect_by - now), changed).await;
        }
        let _connecting = Connecting(self);
        Box::pin(self.connect(need)).await
    }

    pub(super) fn give_back(&self, connection: Box<Exclusive>) {
        let mut state = lock(&self.state);
        if !state.is_closed {
            state.pool.add_idle(connection);
        }
        drop(state);
        self.changed.notify_one();
    }

    async fn connect(&self, need: Need) -> Result<Connection, Fault> {
        ROUTES.get().make_room();
        let began = clock::now();
        let connected = self.connector.connect().await?;
        let (socket, now) = (connected.socket, clock::now());
        let health = Health::new(need.runtime, began, now);
        lock(&self.state).is_http2 = connected.is_http2;
        if !connected.is_http2 {
            let protocol = Http1::start(connected.stream).await?;
            let connection =
                Exclusive { protocol, socket, health, idle_since: now, is_reused: false };
            return Ok(Connection::Http1(Box::new(connection)));
        }
        let protocol = Http2::start(connected.stream, socket).await?;
        let connection = Arc::new(Shared { protocol, health });
        let mut state = lock(&self.state);
        if !state.is_closed {
            state.pool.add_shared(connection.clone());
        }
        self.changed.notify_waiters();
        Ok(Connection::Http2(connection))
    }
}

/// A handshake that is under way.
struct Connecting<'a>(&'a Route);

impl Drop for Connecting<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).connecting -= 1;
        self.0.changed.notify_one();
    }
}

impl Routes {
    /// Counts a new connection. If the pools hold too many, it closes the half used least lately.
    fn make_room(&self) {
        let most = (open_file_limit() / FILES_PER_POOLED_CONNECTION).min(MOST_POOLED_CONNECTIONS);
        if self.connections.fetch_add(1, Ordering::Relaxed) < most {
            return;
        }
        let routes: Vec<_> = lock(&self.by_spec).values().cloned().collect();
        let mut last_uses = Vec::new();
        for route in &routes {
            route.with_pool(|pool| last_uses.extend(pool.last_uses()));
        }
        last_uses.sort_by(|a, b| b.total_cmp(a));
        let oldest_kept = last_uses.get(most / 2).copied().unwrap_or(f64::MIN);
        let close_old = |pool: &mut Pool| {
            pool.close_unused_since(oldest_kept);
            if pool.last_uses().next().is_none() {
                lock(&pool.idle_limit).stop_watching();
            }
            pool.length()
        };
        let left = routes.iter().map(|route| route.with_pool(close_old)).sum();
        self.connections.store(left, Ordering::Relaxed);
    }
}

impl RouteUser {
    pub fn new(route: &Arc<Route>) -> Self {
        let mut state = lock(&route.state);
        state.users += 1;
        state.is_closed = false;
        Self { route: route.clone(), is_closed: AtomicBool::new(false) }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Closes the route's connections, unless another client is using it.
    pub fn close(&self) {
        if self.is_closed() {
            return;
        }
        let was_counted = self.leave();
        let Ok(route) = self.route.in_this_process() else { return };
        let mut state = lock(&route.state);
        if state.users == 0 {
            // Other clients from before a fork are not counted, and may still want a pool.
            state.is_closed = was_counted;
            state.pool.close_unused_since(f64::MAX);
            lock(&state.pool.idle_limit).stop_watching();
        }
    }

    /// Returns whether it was still counted. After a fork, the route is the parent's.
    fn leave(&self) -> bool {
        let was_counted =
            !self.is_closed.swap(true, Ordering::Relaxed) && self.route.process == process_id();
        if was_counted {
            lock(&self.route.state).users -= 1;
        }
        was_counted
    }
}

impl Drop for RouteUser {
    fn drop(&mut self) {
        self.leave();
    }
}
