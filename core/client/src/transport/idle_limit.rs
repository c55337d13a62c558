//! Learns how long a connection may be idle and still carry a write that cannot be repeated.
//!
//! A server may close an idle connection just as a request arrives, and that looks like a lost
//! reply. So such a write reuses a connection only well within the server's idle timeout. The
//! server may state that in `Keep-Alive`. If not, a spare connection is watched until it is closed.
//! An HTTP/2 server should announce its close, so there only a lost write sets a limit.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::HeaderMap;
use steadycall_policy::Seconds;

use super::socket::Socket;
use crate::runtime::clock;
use crate::runtime::lock;

/// Far shorter than any server's timeout, unless it keeps no connection at all.
const USUALLY_SAFE: Seconds = 0.1;
/// For jitter in the network and in timers. A connection's setup time stands in for the round trip.
const MARGIN: Seconds = 0.15;
/// Timeouts are whole seconds, so a connection that lives for less shows nothing.
const SHORTEST_TIMEOUT: Seconds = 1.0;
const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// No connection is kept idle for as long as this anyway.
const LONGEST_WATCH: Seconds = 55.0;
/// How long a write that was lost on an idle connection keeps the limit low.
const LOSS_MEMORY: Seconds = 3600.0;
/// One loss on a connection that had only just been used may be chance, so it is soon forgotten.
const FIRST_QUICK_LOSS_MEMORY: Seconds = 60.0;

#[derive(Default)]
pub(super) struct IdleLimit {
    /// The timeout that the server states, and the least that watching has shown it to be.
    stated: Option<Seconds>,
    seen: Seconds,
    /// Something in between closes connections sooner than `Keep-Alive` says.
    doubts_header: bool,
    /// When a connection last broke as it was reused, and how long it had been idle.
    loss: Option<(Seconds, Seconds)>,
    /// When one last broke although it had only just been used.
    quick_loss_at: Option<Seconds>,
    /// Until then, the server is taken to close each connection after its reply.
    closes_at_once_until: Seconds,
    watched: Option<Socket>,
}

impl IdleLimit {
    /// `setup` is how long the connection took to open.
    pub fn allows(&self, idle_for: Seconds, setup: Seconds, now: Seconds) -> bool {
        let closes_at_once = now < self.closes_at_once_until || self.stated == Some(0.0);
        let timeout = self.timeout().min(self.limit_from_loss(now));
        !closes_at_once && idle_for < USUALLY_SAFE.max(timeout - setup - MARGIN)
    }

    /// Half the idle time after which a write was lost, if one was lost lately.
    pub fn limit_from_loss(&self, now: Seconds) -> Seconds {
        let loss = self.loss.filter(|(at, _)| now - at < LOSS_MEMORY);
        loss.map_or(Seconds::MAX, |(_, idle_for)| idle_for / 2.0)
    }

    pub fn observe_headers(&mut self, headers: &HeaderMap) {
        let timeout = keep_alive(headers, "timeout");
        self.stated = timeout.map(Seconds::from).or(self.stated);
    }

    /// A connection was found closed, after it had been idle for so long.
    pub fn observe_closed(&mut self, idle_for: Seconds) {
        if idle_for < self.timeout() - MARGIN {
            self.seen = 0.0;
            self.doubts_header = true;
        }
    }

    /// A connection seemed open after so long, but broke without a reply.
    pub fn observe_loss(&mut self, idle_for: Seconds, now: Seconds) {
        if idle_for >= USUALLY_SAFE {
            self.loss = Some((now, idle_for));
            return;
        }
        let is_again = self.quick_loss_at.replace(now).is_some_and(|at| now - at < LOSS_MEMORY);
        self.closes_at_once_until =
            now + if is_again { LOSS_MEMORY } else { FIRST_QUICK_LOSS_MEMORY };
    }

    pub fn is_watching(&self) -> bool {
        self.watched.is_some()
    }

    pub fn stop_watching(&mut self) {
        if let Some(socket) = self.watched.take() {
            socket.close();
        }
    }

    /// Takes over a connection that is open but unused. Returns the task that watches it.
    pub fn watch(
        shared: &Arc<Mutex<Self>>,
        socket: Socket,
        idle_since: Seconds,
    ) -> impl Future<Output = ()> + use<> {
        lock(shared).watched = Some(socket.clone());
        let shared = shared.clone();
        async move {
            let mut open_for = 0.0;
            while open_for < LONGEST_WATCH {
                // The clock is read first, in case the process is frozen in between.
                let idle_for = clock::now() - idle_since;
                if !socket.is_quiet() {
                    if socket.was_closed_by_us() {
                        return;
                    }
                    lock(&shared).observe_timeout(open_for);
                    break;
                }
                open_for = idle_for;
                lock(&shared).observe_open(open_for);
                tokio::time::sleep(WATCH_INTERVAL).await;
            }
            lock(&shared).watched = None;
        }
    }

    fn timeout(&self) -> Seconds {
        match self.stated {
            Some(stated) if self.doubts_header => stated.min(self.seen),
            Some(stated) => stated,
            None => self.seen,
        }
    }

    fn observe_open(&mut self, open_for: Seconds) {
        if open_for - MARGIN >= SHORTEST_TIMEOUT {
            self.seen = self.seen.max(open_for - MARGIN);
        }
    }

    /// Some servers look for idle connections only once a second, so this rounds down.
    fn observe_timeout(&mut self, open_for: Seconds) {
        self.seen = (open_for + MARGIN).floor();
    }
}

/// A parameter of the `Keep-Alive` header.
pub(super) fn keep_alive(headers: &HeaderMap, wanted: &str) -> Option<u32> {
    headers.get("keep-alive")?.to_str().ok()?.split(',').find_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        name.trim().eq_ignore_ascii_case(wanted).then(|| value.trim().parse().ok())?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stating(value: &'static str) -> IdleLimit {
        let mut limit = IdleLimit::default();
        let name = http::HeaderName::from_static("keep-alive");
        limit.observe_headers(&HeaderMap::from_iter([(name, value.parse().unwrap())]));
        limit
    }

    #[test]
    fn a_watched_timeout_is_used_with_a_margin() {
        for (timeout, safe, unsafe_) in [(1.0, 0.7, 0.8), (2.0, 1.7, 1.8), (5.0, 4.7, 4.8)] {
            let mut limit = IdleLimit::default();
            assert!(limit.allows(0.05, 0.1, 0.0) && !limit.allows(0.2, 0.1, 0.0));
            limit.observe_open(timeout + 0.6);
            limit.observe_timeout(timeout + 0.6);
            assert!(limit.allows(safe, 0.1, 0.0) && !limit.allows(unsafe_, 0.1, 0.0));
        }
    }

    #[test]
    fn a_stated_timeout_is_believed_until_a_connection_closes_sooner() {
        let mut limit = stating("timeout=75");
        limit.observe_closed(80.0);
        assert!(limit.allows(30.0, 0.1, 0.0));
        limit.observe_closed(30.0);
        assert!(!limit.allows(1.0, 0.1, 0.0));
        limit.observe_timeout(5.0);
        assert!(limit.allows(1.0, 0.1, 0.0) && !limit.allows(5.0, 0.1, 0.0));
    }

    #[test]
    fn a_connection_that_was_dropped_silently_lowers_the_limit_for_an_hour() {
        let mut limit = stating("timeout=75");
        limit.observe_loss(30.0, 0.0);
        assert!(limit.allows(10.0, 0.1, 60.0) && !limit.allows(20.0, 0.1, 60.0));
        assert!(limit.allows(20.0, 0.1, 4000.0));
    }
}
