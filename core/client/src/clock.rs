//! The real clocks, in the policy's units.

use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use steadycall_policy::Seconds;

/// Steady time, which no change of the system's clock moves.
pub(crate) fn now() -> Seconds {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    ORIGIN.get_or_init(Instant::now).elapsed().as_secs_f64()
}

pub(crate) fn unix_now() -> Seconds {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub(crate) fn duration(seconds: Seconds) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

/// Steady time on which all of the machine's processes agree.
pub(crate) fn machine_now() -> Seconds {
    #[cfg(unix)]
    // SAFETY: all zeros is a valid time, and this clock always exists.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    }
    #[cfg(not(unix))]
    unix_now()
}
