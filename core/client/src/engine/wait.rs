//! The part of a task that takes time. It touches nothing of the host's, so it may run on any
//! thread, or with the host's lock released.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use crate::config::hooks::BoxFuture;
use crate::runtime::{Notifier, blocking_runtime};

pub struct Wait(pub(super) Awaited);

pub(super) enum Awaited {
    /// A call's I/O, which happens only while it is waited for.
    Io(Arc<dyn Io>),
    /// Work that goes on by itself, on the background thread.
    Notifier(Notifier),
}

pub(super) trait Io: Send + Sync {
    fn run(self: Arc<Self>) -> BoxFuture<()>;
    /// Ends the call with an internal error.
    fn fail(&self, cause: &str);
    fn will_block_thread(&self);
}

impl Wait {
    /// Runs on the caller's tokio runtime.
    pub async fn run(self) {
        match self.0 {
            Awaited::Io(io) => run_io(io).await,
            Awaited::Notifier(notifier) => poll_fn(|context| notifier.poll(context.waker())).await,
        }
    }

    /// Runs on this thread. After each `interval`, `check` is called outside the runtime, where a
    /// host may run its signal handlers. Its error ends the wait, and the task must then be stopped.
    pub fn block<E>(
        self,
        interval: Duration,
        mut check: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let io = match self.0 {
            Awaited::Io(io) => io,
            Awaited::Notifier(notifier) => {
                while !notifier.block(interval) {
                    check()?;
                }
                return Ok(());
            }
        };
        if tokio::runtime::Handle::try_current().is_ok() {
            io.fail("the blocking client cannot run inside a tokio runtime; use the async one");
            return Ok(());
        }
        let runtime = match blocking_runtime() {
            Ok(runtime) => runtime,
            Err(why) => {
                io.fail(&format!("could not start the runtime: {why}"));
                return Ok(());
            }
        };
        io.will_block_thread();
        let mut work = std::pin::pin!(run_io(io));
        if interval == Duration::MAX {
            runtime.block_on(work);
            return Ok(());
        }
        while runtime.block_on(async { tokio::time::timeout(interval, &mut work).await }).is_err() {
            check()?;
        }
        Ok(())
    }
}

pub(super) async fn run_io(io: Arc<dyn Io>) {
    let mut work = io.clone().run();
    poll_fn(|context| {
        catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))).unwrap_or_else(|_| {
            io.fail("steadycall panicked while sending");
            Poll::Ready(())
        })
    })
    .await;
}
