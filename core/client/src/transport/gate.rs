//! Knows for certain whether a request has left.
//!
//! An error's type cannot tell, because a timeout may strike while connecting or while waiting.
//! Either the send or a cancellation reaches the gate first, and one atomic decides which.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

const UNDECIDED: u8 = 0;
const PASSED: u8 = 1;
const CLOSED: u8 = 2;

#[derive(Clone, Default)]
pub(crate) struct SendGate(Arc<AtomicU8>);

impl SendGate {
    /// Returns whether the request has left. If it has not, it now never will.
    pub fn close(&self) -> bool {
        self.decide(CLOSED) == PASSED
    }

    /// Returns whether the request may leave. If so, it counts as sent from now on.
    pub(super) fn pass(&self) -> bool {
        self.decide(PASSED) == PASSED
    }

    fn decide(&self, state: u8) -> u8 {
        self.0
            .compare_exchange(UNDECIDED, state, Ordering::AcqRel, Ordering::Acquire)
            .map_or_else(|earlier| earlier, |_| state)
    }
}
