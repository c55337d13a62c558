//! Waits on behalf of a host's event loop, and wakes the loop once for however many tasks are ready.

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use super::wait::{Awaited, Wait, run_io};
use crate::runtime::{Running, lock};

/// With more handles than this, a queue is serving several calls at once.
const FEW_HANDLES: usize = 8;

/// Each task is known to the host by a number, its ticket.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    ready: Mutex<Vec<u32>>,
    wake: Box<dyn Fn() + Send + Sync>,
}

struct TicketWaker(Queue, u32);

/// Wakes the host even if the task that holds it is stopped first.
struct WakeOnDrop(Queue);

impl Queue {
    /// `wake` is called on the background thread, and must not enter the host.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared { ready: Mutex::default(), wake: Box::new(wake) }))
    }

    /// `ticket` appears in [`take_ready`](Self::take_ready) when the wait is over.
    pub fn submit(&self, wait: Wait, ticket: u32) -> Option<Running> {
        match wait.0 {
            Awaited::Io(io) => {
                let (queue, own) = (self.clone(), io.clone());
                let running = Running::spawn(async move {
                    run_io(own).await;
                    queue.make_ready_in_background(ticket).await;
                });
                if let Err(why) = &running {
                    io.fail(&format!("could not start the background thread: {why}"));
                    self.make_ready(ticket);
                }
                running.ok()
            }
            Awaited::Notifier(notifier) => {
                let waker = Waker::from(Arc::new(TicketWaker(self.clone(), ticket)));
                if notifier.poll(&waker).is_ready() {
                    self.make_ready(ticket);
                }
                None
            }
        }
    }

    pub fn take_ready(&self) -> Vec<u32> {
        std::mem::take(&mut lock(&self.0.ready))
    }

    fn make_ready(&self, ticket: u32) {
        if self.add(ticket) {
            (self.0.wake)();
        }
    }

    async fn make_ready_in_background(self, ticket: u32) {
        if self.add(ticket) {
            let wake = WakeOnDrop(self);
            // Each wake costs two thread switches, so other calls may finish this round first.
            if Arc::strong_count(&wake.0.0) > FEW_HANDLES {
                tokio::task::yield_now().await;
            }
        }
    }

    /// Returns whether the host has to be woken.
    fn add(&self, ticket: u32) -> bool {
        let mut ready = lock(&self.0.ready);
        ready.push(ticket);
        ready.len() == 1
    }
}

impl Wake for TicketWaker {
    fn wake(self: Arc<Self>) {
        self.0.make_ready(self.1);
    }
}

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        (self.0.0.wake)();
    }
}
