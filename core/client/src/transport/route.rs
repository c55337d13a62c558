//! The way to one origin: its proxy, its trust, and its pools of connections.
//!
//! Routes belong to the process, not to a client, so that a connection outlives a PHP request.
//! They hold no token of the service's.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use rustls::RootCertStore;
use url::Url;

use super::Fault;
use super::tls::{self, CaFile};
use super::turnstile::Turnstile;
use crate::document::fingerprint;
use crate::endpoint::{Endpoint, is_loopback};
use crate::process::{Process, host_name, lock};
use crate::{Error, ErrorKind, Options};

/// Under the minute after which many balancers drop an idle connection without a word.
const IDLE: Duration = Duration::from_secs(50);
/// An HTTP/1 server may close an idle connection just as a request arrives, and that looks like a
/// lost reply. Writes that cannot be repeated use only connections far younger than any such timer.
const IDLE_FOR_UNPROTECTED: Duration = Duration::from_millis(100);
/// Past this many routes, those that no client holds are closed.
const KEPT_ROUTES: usize = 64;

/// The runtime that a call's I/O runs on. A connection works only on the one that opened it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// The process's blocking runtime.
    Blocking,
    /// The process's background thread.
    Background,
    /// The caller's own tokio runtime.
    Caller,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RouteSpec {
    origin: String,
    proxy: Option<(Url, Option<HeaderValue>)>,
    ca_file: Option<CaFile>,
    /// Whether the file adds to the system's roots, or replaces them.
    with_system_roots: bool,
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
        Ok(Self {
            origin: endpoint.origin.clone(),
            proxy: proxy(endpoint, options)?,
            ca_file,
            with_system_roots: options.ca_file.is_none(),
        })
    }
}

fn proxy(
    endpoint: &Endpoint,
    options: &Options,
) -> Result<Option<(Url, Option<HeaderValue>)>, Error> {
    let (matcher, setting) = match &options.proxy {
        Some(proxy) => {
            (Matcher::builder().all(proxy.0.clone()).build_lossy(), options.dialect.spell("proxy"))
        }
        None => (Matcher::from_env(), "the environment's proxy".into()),
    };
    let bad = || Error::input(format!("{setting} is not an http or https URL"));
    let Some(found) = endpoint.origin.parse().ok().and_then(|origin| matcher.intercept(&origin))
    else {
        return if options.proxy.is_some() { Err(bad()) } else { Ok(None) };
    };
    let url = Url::parse(&found.uri().to_string()).map_err(|_| bad())?;
    // Another machine's loopback is not ours.
    if options.proxy.is_none() && is_loopback(&endpoint.url) && !is_loopback(&url) {
        return Ok(None);
    }
    matches!(url.scheme(), "http" | "https")
        .then(|| Some((url, found.basic_auth().cloned())))
        .ok_or_else(bad)
}

pub(crate) struct Route {
    spec: RouteSpec,
    process: u32,
    /// The same for routes that would fail alike: those from one machine, through one proxy.
    pub fingerprint: u64,
    file_roots: Option<RootCertStore>,
    tls: OnceLock<rustls::ClientConfig>,
    /// For each lane: the usual pool, and the one for unprotected writes.
    pools: [[OnceLock<reqwest::Client>; 2]; 3],
    http2: AtomicBool,
}

impl Route {
    pub fn open(spec: RouteSpec, lane: Lane) -> Result<Arc<Self>, Error> {
        let process = Process::current();
        // Callers' runtimes come and go, so their connections are not shared.
        if lane == Lane::Caller {
            return Self::new(spec, process);
        }
        let mut routes = lock(&process.routes);
        if let Some(route) = routes.get(&spec) {
            return Ok(route.clone());
        }
        if routes.len() >= KEPT_ROUTES {
            routes.retain(|_, route| Arc::strong_count(route) > 1);
        }
        let route = Self::new(spec.clone(), process)?;
        routes.insert(spec, route.clone());
        Ok(route)
    }

    fn new(spec: RouteSpec, process: &Process) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            file_roots: spec.ca_file.as_ref().map(CaFile::read).transpose()?,
            fingerprint: fingerprint((host_name(), &spec.proxy)),
            spec,
            process: process.id,
            tls: OnceLock::new(),
            pools: Default::default(),
            http2: AtomicBool::new(false),
        }))
    }

    /// This route, or after a fork the child's own copy of it.
    pub(super) fn in_this_process(self: &Arc<Self>) -> Result<Arc<Self>, Fault> {
        if self.process == Process::current().id {
            return Ok(self.clone());
        }
        Self::open(self.spec.clone(), Lane::Blocking)
            .map_err(|error| Fault::new(ErrorKind::Tls, error.to_string()))
    }

    pub fn is_proxied(&self) -> bool {
        self.spec.proxy.is_some()
    }

    /// Whether a request to a loopback address stays on this machine.
    pub fn stays_local(&self) -> bool {
        self.spec.proxy.as_ref().is_none_or(|(url, _)| is_loopback(url))
    }

    pub(super) fn note_protocol(&self, http2: bool) {
        self.http2.store(http2, Ordering::Relaxed);
    }

    pub(super) fn pool(&self, lane: Lane, unprotected: bool) -> Result<&reqwest::Client, Fault> {
        // An HTTP/2 server says, as it closes, which requests it did not process.
        let young_only = unprotected && !self.http2.load(Ordering::Relaxed);
        let slot = &self.pools[lane as usize][usize::from(young_only)];
        if let Some(pool) = slot.get() {
            return Ok(pool);
        }
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(self.tls.get_or_init(|| tls::config(self.roots())).clone())
            .pool_idle_timeout(if young_only { IDLE_FOR_UNPROTECTED } else { IDLE })
            .connector_layer(Turnstile::new())
            .retry(reqwest::retry::never())
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        if let Some((url, login)) = &self.spec.proxy {
            let proxy = reqwest::Proxy::all(url.clone())?;
            builder =
                builder.proxy(login.iter().cloned().fold(proxy, reqwest::Proxy::custom_http_auth));
        }
        let pool = builder.build()?;
        Ok(slot.get_or_init(|| pool))
    }

    fn roots(&self) -> Arc<RootCertStore> {
        let RouteSpec { origin, proxy, with_system_roots, .. } = &self.spec;
        let uses_tls = origin.starts_with("https")
            || proxy.as_ref().is_some_and(|(url, _)| url.scheme() == "https");
        let system = (uses_tls && *with_system_roots).then(tls::system_roots);
        match (system, &self.file_roots) {
            (Some(system), None) => system,
            (system, file) => {
                let stores = system.as_deref().into_iter().chain(file);
                Arc::new(stores.flat_map(|store| store.roots.iter().cloned()).collect())
            }
        }
    }
}
