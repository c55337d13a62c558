//! The process's two runtimes, its clocks, and ways of waiting.

pub(crate) mod clock;
mod notifier;

use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_sys::{PerProcess, never_preempt, process_id};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

pub(crate) use notifier::Notifier;

/// Work on the background thread. Dropping it stops the work.
pub struct Running {
    process: u32,
    task: AbortHandle,
}

impl Running {
    pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> io::Result<Self> {
        let task = background_runtime()?.spawn(work).abort_handle();
        Ok(Self { process: process_id(), task })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // In a forked child, the task and its runtime's locks are the parent's.
        if !self.task.is_finished() && self.process == process_id() {
            self.task.abort();
        }
    }
}

/// Runs on the threads of blocked callers, which saves two hand-offs for each call.
pub(crate) fn blocking_runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: PerProcess<OnceLock<Runtime>> = PerProcess::new();
    if let Some(runtime) = RUNTIME.get().get() {
        return Ok(runtime);
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    Ok(RUNTIME.get().get_or_init(|| runtime))
}

/// One thread for all of the host's event loops. It never enters the host, and is never joined.
pub(crate) fn background_runtime() -> io::Result<Handle> {
    static HANDLE: PerProcess<Mutex<Option<Handle>>> = PerProcess::new();
    let mut background = lock(HANDLE.get());
    if let Some(handle) = &*background {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let forever = move || {
        never_preempt();
        runtime.block_on(std::future::pending::<()>())
    };
    std::thread::Builder::new().name("steadycall".into()).spawn(forever)?;
    Ok(background.insert(handle).clone())
}

/// No lock here guards a change of several steps, so a poisoned one is still sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Seeded for each wait, so that forked siblings do not draw the same jitter.
pub(crate) fn jitter() -> SmallRng {
    SmallRng::seed_from_u64(getrandom::u64().unwrap_or(clock::now().to_bits()))
}
