//! Runs I/O for a host's event loop, and wakes the loop once for however many calls are ready.

use std::sync::{Arc, Mutex};

use tokio::task::AbortHandle;

use crate::io::Io;
use crate::process::{background_runtime, lock, process_id};

#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    ready: Mutex<Vec<u32>>,
    wake: Box<dyn Fn() + Send + Sync>,
}

/// With more handles than this, a queue is serving several calls at once.
const FEW: usize = 8;

struct Wake(Queue);

impl Drop for Wake {
    fn drop(&mut self) {
        (self.0.0.wake)();
    }
}

/// I/O under way. Dropping it stops the I/O.
pub struct Running(Option<(u32, AbortHandle)>);

impl Queue {
    /// `wake` is called on the background thread, and must not enter the host.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared { ready: Mutex::default(), wake: Box::new(wake) }))
    }

    /// `ticket` appears in [`take_ready`](Self::take_ready) when the I/O has ended.
    pub fn submit(&self, io: Io, ticket: u32) -> Running {
        let unstarted = io.clone();
        self.spawn(|| io.run(), ticket).unwrap_or_else(|why| {
            unstarted.fail(&format!("could not start the background thread: {why}"));
            self.ring(ticket);
            Running(None)
        })
    }

    pub(crate) fn spawn<F: Future<Output = ()> + Send>(
        &self,
        work: impl FnOnce() -> F + Send + 'static,
        ticket: u32,
    ) -> std::io::Result<Running> {
        let queue = self.clone();
        let task = background_runtime()?.spawn(async move {
            work().await;
            if queue.add(ticket) {
                // It wakes the host when dropped, so even if this task is stopped first.
                let wake = Wake(queue);
                // With others under way, let them finish this round: each wake costs two switches.
                if Arc::strong_count(&wake.0.0) > FEW {
                    tokio::task::yield_now().await;
                }
            }
        });
        Ok(Running(Some((process_id(), task.abort_handle()))))
    }

    /// Makes `ticket` ready.
    pub fn ring(&self, ticket: u32) {
        if self.add(ticket) {
            (self.0.wake)();
        }
    }

    /// Returns whether the host has to be woken.
    fn add(&self, ticket: u32) -> bool {
        let mut ready = lock(&self.0.ready);
        ready.push(ticket);
        ready.len() == 1
    }

    pub fn take_ready(&self) -> Vec<u32> {
        std::mem::take(&mut lock(&self.0.ready))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // In a forked child, the task and its runtime's locks are the parent's.
        if let Some((process, task)) = &self.0
            && !task.is_finished()
            && *process == process_id()
        {
            task.abort();
        }
    }
}
