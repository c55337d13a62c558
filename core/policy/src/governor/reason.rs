//! Why the governor holds a call, in words for logs, errors and `steadycall status`.

use std::fmt;

use crate::Stop;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    StatedWait,
    SpentQuota,
    /// With the pace, in calls a second.
    LearnedPace(f64),
    /// With the number of calls that may be in flight.
    Concurrency(u32),
    DeclaredRate,
    Bucket,
    OpenBreaker,
    SpentBudget,
}

impl Reason {
    /// Why a call ends when this reason keeps it from being sent.
    pub fn stop(self) -> Stop {
        match self {
            Self::OpenBreaker => Stop::CircuitOpen,
            Self::SpentBudget => Stop::OverBudget,
            _ => Stop::OutOfTime,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::StatedWait => f.write_str("the service asked callers to wait"),
            Self::SpentQuota => f.write_str("the service's quota is spent"),
            Self::LearnedPace(rate) => {
                write!(f, "the service has been throttling, so calls are paced at {rate:.1}/s")
            }
            Self::Concurrency(limit) => write!(f, "the service accepts only {limit} at once"),
            Self::DeclaredRate => f.write_str("calls are spaced at the declared rate"),
            Self::Bucket => f.write_str("the service's bucket has too few points"),
            Self::OpenBreaker => f.write_str("the circuit is open: this operation keeps failing"),
            Self::SpentBudget => f.write_str("too many calls are failing for it to be retried"),
        }
    }
}
