//! What steadycall needs of the operating system. All of the core's `unsafe` is here.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

pub use platform::*;

/// A static whose value each process makes for itself, on first use.
///
/// A forked child must not touch its parent's sockets, threads or locks. So it leaks the parent's
/// value, and makes its own.
pub struct PerProcess<T>(AtomicPtr<(u32, T)>, PhantomData<T>);

impl<T: Default + Sync> PerProcess<T> {
    #[expect(clippy::new_without_default, reason = "it is only of use as a static")]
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

#[cfg(unix)]
mod platform {
    use std::sync::atomic::{AtomicU32, Ordering};

    /// Linux's monotonic clock stops during a suspend. That of macOS does not.
    #[cfg(target_os = "linux")]
    const STEADY_CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    const STEADY_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

    /// Flags that make `open` refuse a link, and not wait on a pipe.
    pub const OPEN_PLAIN_FILE: i32 = libc::O_NOFOLLOW | libc::O_NONBLOCK;

    /// It is cached, because asking the system each time would slow a small call by several per cent.
    #[inline]
    pub fn process_id() -> u32 {
        static KNOWN: AtomicU32 = AtomicU32::new(0);
        extern "C" fn refresh() {
            KNOWN.store(std::process::id(), Ordering::Relaxed);
        }
        match KNOWN.load(Ordering::Relaxed) {
            // SAFETY: the handler is safe after a fork. A race registers it twice, which is harmless.
            0 if unsafe { libc::pthread_atfork(None, None, Some(refresh)) } == 0 => refresh(),
            0 => return std::process::id(),
            _ => {}
        }
        KNOWN.load(Ordering::Relaxed)
    }

    /// Seconds on a clock that all of the machine's processes share, and that counts a suspend.
    #[inline]
    pub fn steady_seconds() -> f64 {
        // SAFETY: all zeros is a valid time, and this clock always exists.
        unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            libc::clock_gettime(STEADY_CLOCK, &mut time);
            time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
        }
    }

    pub fn host_name() -> Vec<u8> {
        let mut name = vec![0; 256];
        // SAFETY: it writes no more than the length that it is given.
        unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
        name
    }

    pub fn user_id() -> u32 {
        // SAFETY: it takes nothing and cannot fail.
        unsafe { libc::geteuid() }
    }

    /// How many files and sockets the process may have open.
    pub fn open_file_limit() -> usize {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it only fills the struct.
        unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
        limit.rlim_cur.try_into().unwrap_or(usize::MAX)
    }

    /// A write past this many bytes of a file kills the process.
    pub fn file_size_limit() -> u64 {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it only fills the struct.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur
    }

    /// Keeps this thread from pushing another aside each time that it is woken. On a shared core,
    /// it then takes a burst of calls in one turn.
    pub fn never_preempt() {
        #[cfg(target_os = "linux")]
        // SAFETY: all zeros is the valid parameter for this policy. Failing costs only speed.
        unsafe {
            let thread = libc::pthread_self();
            libc::pthread_setschedparam(thread, libc::SCHED_BATCH, &std::mem::zeroed());
        }
    }

    /// Runs `before` ahead of each fork, and `after` in both processes afterwards.
    pub fn around_fork(before: extern "C" fn(), after: extern "C" fn()) {
        // SAFETY: they are plain functions of a library that is never unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
    }

    pub fn at_exit(handler: extern "C" fn()) {
        // SAFETY: it is a plain function of a library that is never unloaded.
        unsafe { libc::atexit(handler) };
    }
}

#[cfg(not(unix))]
mod platform {
    pub use std::process::id as process_id;

    /// The wall clock is the only one that processes share here.
    pub fn steady_seconds() -> f64 {
        std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
    }

    pub fn host_name() -> Vec<u8> {
        std::env::var_os("COMPUTERNAME").unwrap_or_default().into_encoded_bytes()
    }

    pub fn open_file_limit() -> usize {
        usize::MAX
    }

    pub fn never_preempt() {}
}

/// As `String::from_utf8`, which is several times slower on text that is not ASCII.
pub fn into_string(bytes: Vec<u8>) -> Option<String> {
    simdutf8::basic::from_utf8(&bytes).ok()?;
    // SAFETY: it has just been checked.
    Some(unsafe { String::from_utf8_unchecked(bytes) })
}
