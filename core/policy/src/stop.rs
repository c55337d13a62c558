//! The reasons for which a call stops trying.

/// Why a call gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The failure is of a kind that is not tried again.
    Final,
    /// The service gave a stored failure, and would give it again.
    Replayed,
    OutOfAttempts,
    OutOfTime,
    /// Sending again could write twice.
    Unprotected,
    /// The look-up answered neither "found" nor "absent".
    Undecided,
    CircuitOpen,
    /// The shared retry budget allowed none of its remaining attempts.
    OverBudget,
    /// The driver could not go on, as when it has no token.
    Interrupted,
}
