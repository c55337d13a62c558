//! Wakes whoever drives a batch or a worker: a thread, a future or a host's event loop.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::lock;

/// A notification that nobody is waiting for is kept for the next wait.
#[derive(Clone, Default)]
pub(crate) struct Notifier(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    is_notified: bool,
    waker: Option<Waker>,
}

impl Notifier {
    pub fn notify(&self) {
        let (state, condvar) = &*self.0;
        let mut state = lock(state);
        let waker = state.waker.take();
        let was_notified = std::mem::replace(&mut state.is_notified, true);
        drop(state);
        match waker {
            Some(waker) => waker.wake(),
            None if !was_notified => condvar.notify_one(),
            None => {}
        }
    }

    /// Notifies even if the task that holds the guard is stopped first.
    pub fn notify_on_drop(self) -> impl Drop {
        struct Guard(Notifier);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.notify();
            }
        }
        Guard(self)
    }

    /// Forgets earlier notifications. Call it before looking at what they were about.
    pub fn reset(&self) {
        lock(&self.0.0).is_notified = false;
    }

    pub fn poll(&self, waker: &Waker) -> Poll<()> {
        let mut state = lock(&self.0.0);
        if state.is_notified {
            return Poll::Ready(());
        }
        state.waker = Some(waker.clone());
        Poll::Pending
    }

    /// Returns whether it was notified in time.
    pub fn block(&self, timeout: Duration) -> bool {
        let (state, condvar) = &*self.0;
        let waited = condvar.wait_timeout_while(lock(state), timeout, |state| !state.is_notified);
        waited.unwrap_or_else(PoisonError::into_inner).0.is_notified
    }
}
