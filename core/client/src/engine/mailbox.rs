//! How the calls of a batch or a worker, on the background thread, reach whoever drives it.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use steadycall_policy::Limits;
use tokio::sync::Semaphore;

use super::service::Service;
use super::task::{Event, Log};
use super::wait::{Awaited, Wait};
use crate::Attempt;
use crate::runtime::{Notifier, clock, lock};

#[derive(Default)]
pub(crate) struct Mailbox {
    logs: Mutex<VecDeque<Log>>,
    pub notifier: Notifier,
    is_stopping: AtomicBool,
    /// How many of the calls keep failing.
    pub stuck: AtomicUsize,
    /// Bounds the requests that are in flight at once.
    pub send_slots: Option<Semaphore>,
}

impl Mailbox {
    pub fn with_send_slots(slots: usize) -> Self {
        Self { send_slots: Some(Semaphore::new(slots)), ..Self::default() }
    }

    pub fn log(&self, log: Log) {
        lock(&self.logs).push_back(log);
        self.notifier.notify();
    }

    pub fn warn_about_journal(&self, message: String) {
        self.log(Log::Attempt(Attempt::of_journal(message)));
    }

    /// No further attempt begins.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    pub fn take_log<V>(&self) -> Option<Event<V>> {
        lock(&self.logs).pop_front().map(Event::from)
    }

    /// The calls cannot run the function in `api_key` themselves.
    pub fn token_request<V>(&self, service: &Service, limits: Limits) -> Option<Event<V>> {
        let request =
            service.tokens.as_ref()?.request(limits.timeout, clock::now() + limits.deadline);
        request.map(Event::NeedToken)
    }

    pub fn wait<V>(&self) -> Event<V> {
        Event::Wait(Wait(Awaited::Notifier(self.notifier.clone())))
    }
}
