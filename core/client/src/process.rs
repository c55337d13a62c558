//! State that belongs to one process, and its two runtimes.
//!
//! A forked child must not touch its parent's sockets, threads or locks. So such state is tied to
//! the process id: a child leaks the old state and makes its own.

use std::io;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use tokio::runtime::{Builder, Handle, Runtime};

/// A static whose value each process makes for itself, on first use.
pub(crate) struct PerProcess<T>(AtomicPtr<(u32, T)>, PhantomData<T>);

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    pub fn get(&'static self) -> &'static T {
        let id = process_id();
        loop {
            let seen = self.0.load(Ordering::Acquire);
            // SAFETY: the pointer is null or comes from a box that is never freed.
            if let Some((_, value)) = unsafe { seen.as_ref() }.filter(|(owner, _)| *owner == id) {
                return value;
            }
            let fresh = Box::into_raw(Box::new((id, T::default())));
            // The loser of a race leaks an empty value, once.
            let _ = self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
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

/// How many files and sockets the process may have open.
pub(crate) fn open_file_limit() -> usize {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it writes only to the struct, and this resource always exists.
        unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
        limit.rlim_cur.try_into().unwrap_or(usize::MAX)
    }
    #[cfg(not(unix))]
    usize::MAX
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
