//! The real clocks, in the policy's units.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use steadycall_policy::Seconds;

/// Steady time, which no change of the system's clock moves. It counts a suspend, because a
/// service's keys and a journal's leases expire during one.
pub(crate) fn now() -> Seconds {
    #[cfg(unix)]
    {
        static ORIGIN: OnceLock<Seconds> = OnceLock::new();
        let origin = *ORIGIN.get_or_init(machine_now);
        machine_now() - origin
    }
    #[cfg(not(unix))]
    {
        static ORIGIN: OnceLock<std::time::Instant> = OnceLock::new();
        ORIGIN.get_or_init(std::time::Instant::now).elapsed().as_secs_f64()
    }
}

pub(crate) fn unix_now() -> Seconds {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub(crate) fn duration(seconds: Seconds) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

/// Steady time on which all of the machine's processes agree.
pub(crate) use steadycall_sys::steady_seconds as machine_now;
