//! Ending a call from outside.

use std::task::{Context, Waker};
use std::time::Duration;

use steadycall_policy::Seconds;

use super::Call;
use crate::json::KeepText;
use crate::process::process_id;
use crate::{Error, ErrorKind, clock};

/// How long cancelling waits for the journal.
pub(crate) const CANCEL_PATIENCE: Seconds = 0.15;

impl Call {
    /// Ends the call. What has not left by now never will; the error tells the key and outcome.
    pub fn cancel(&mut self) -> Error {
        self.cancel_within(&mut { CANCEL_PATIENCE })
    }

    /// `patience` becomes zero if the journal does not answer within it.
    pub(crate) fn cancel_within(&mut self, patience: &mut Seconds) -> Error {
        let give_up_at = clock::now() + *patience;
        self.progress().abandoned = true;
        self.block_on_journal(give_up_at);
        // A refusal that has already come leaves no doubt.
        let has_failed = {
            let progress = self.progress();
            progress.sending.is_some() && progress.result.is_some() && !progress.served
        };
        if has_failed {
            self.progress().notices.clear();
            self.step(&mut KeepText);
        }
        let ending = self.ending.take();
        let mut error =
            ending.unwrap_or_else(|| self.abandon(ErrorKind::Cancelled, "the call was cancelled"));
        if !self.block_on_journal(give_up_at) {
            *patience = 0.0;
        }
        self.progress().lease.iter().for_each(|lease| lease.confirm(&mut error));
        error
    }

    /// Whether it is being cancelled from outside, so that its I/O would end at once.
    pub(crate) fn is_held_back(&self) -> bool {
        self.ending.is_none() && self.progress().abandoned
    }

    /// Returns whether it answered in time.
    fn block_on_journal(&self, give_up_at: Seconds) -> bool {
        while self.progress().hear_journal(&mut Context::from_waker(Waker::noop())).is_pending() {
            if clock::now() >= give_up_at {
                return false;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        true
    }
}

impl Drop for Call {
    /// Or a worker would send a write that its caller gave up.
    fn drop(&mut self) {
        let is_open = || self.progress().lease.as_ref().is_some_and(|lease| lease.is_open());
        if self.journalled_in.is_some_and(|process| process == process_id()) && is_open() {
            self.cancel();
        }
    }
}
