//! State that belongs to one process: runtimes, connection pools, trusted roots, governors
//! and journals.
//!
//! A forked child must not touch its parent's sockets, threads or locks. So all of it hangs off
//! one pointer that is tied to the process id; a child leaks the old state and makes its own.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustls::RootCertStore;
use steadycall_journal::{Journal, Location};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::governor_store::{Cache, Connections};
use crate::transport::{Route, RouteSpec};

#[derive(Default)]
pub(crate) struct Process {
    pub id: u32,
    pub routes: Mutex<HashMap<RouteSpec, Arc<Route>>>,
    pub system_roots: OnceLock<Arc<RootCertStore>>,
    pub governors: Cache,
    pub redis: Connections,
    pub journals: Mutex<HashMap<Location, Journal>>,
    blocking: OnceLock<Runtime>,
    background: Mutex<Option<Handle>>,
}

impl Process {
    pub fn current() -> &'static Self {
        static CURRENT: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
        let id = process_id();
        loop {
            let seen = CURRENT.load(Ordering::Acquire);
            // SAFETY: the pointer is null or comes from a box that is never freed.
            if let Some(process) = unsafe { seen.as_ref() }.filter(|process| process.id == id) {
                return process;
            }
            let fresh = Box::into_raw(Box::new(Self { id, ..Self::default() }));
            // The loser of a race leaks a few empty fields, once.
            let _ = CURRENT.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
        }
    }

    /// Runs on the threads of blocked callers, which saves two hand-offs for each call.
    pub fn blocking(&self) -> io::Result<&Runtime> {
        if let Some(runtime) = self.blocking.get() {
            return Ok(runtime);
        }
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(self.blocking.get_or_init(|| runtime))
    }

    /// One thread for all of the host's event loops. It never enters the host, and is never joined.
    pub fn background(&self) -> io::Result<Handle> {
        let mut background = lock(&self.background);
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
}

/// Asking the system each time would cost a small call several per cent.
#[cfg(unix)]
pub(crate) fn process_id() -> u32 {
    use std::sync::atomic::AtomicU32;

    static KNOWN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn note() {
        KNOWN.store(std::process::id(), Ordering::Relaxed);
    }
    match KNOWN.load(Ordering::Relaxed) {
        // SAFETY: the handler is safe after a fork. A race registers it twice, which is harmless.
        0 if unsafe { libc::pthread_atfork(None, None, Some(note)) } == 0 => note(),
        0 => return std::process::id(),
        _ => {}
    }
    KNOWN.load(Ordering::Relaxed)
}

#[cfg(not(unix))]
pub(crate) use std::process::id as process_id;

/// Tells this machine from the others that share a Redis.
pub(crate) fn host_name() -> Vec<u8> {
    #[cfg(unix)]
    {
        let mut name = vec![0; 256];
        // SAFETY: it writes no more than the length that it is given.
        unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
        name
    }
    #[cfg(not(unix))]
    std::env::var_os("COMPUTERNAME").unwrap_or_default().into_encoded_bytes()
}

/// On a shared core, a thread that is woken for each call would otherwise push the host's aside
/// each time. This way it takes a burst of calls in one turn.
fn never_preempt() {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is the valid parameter for this policy. Failing costs only speed.
    unsafe {
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_BATCH, &std::mem::zeroed());
    }
}

/// No lock here guards a change of several steps, so a poisoned one is still sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
