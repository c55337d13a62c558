//! One item of a batch. It retries on the background thread, whatever the host is busy with.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use steadycall_policy::{Outcome, Seconds};

use crate::call::{Call, Step};
use crate::json::KeepText;
use crate::process::lock;
use crate::queue::Queue;
use crate::{Attempt, Category, Error};

/// What items tell their batch.
#[derive(Default)]
pub(super) struct Shared {
    /// Failed attempts that the host has yet to log.
    pub failures: Mutex<VecDeque<Attempt>>,
    /// How many items keep failing.
    pub stuck: AtomicUsize,
}

/// Empty once its result has been taken.
#[derive(Clone)]
pub(super) struct Item(Arc<Mutex<Option<Result<Call, Error>>>>);

impl Item {
    pub fn new(item: Result<Call, Error>) -> Self {
        Self(Arc::new(Mutex::new(Some(item))))
    }

    /// Ends with an error, or with a reply that is left as bytes for the host to decode.
    pub async fn run(self, shared: Arc<Shared>, queue: Queue, log_ticket: u32) {
        loop {
            let (io, is_stuck) = {
                let mut item = lock(&self.0);
                let Some(Ok(call)) = &mut *item else { return };
                match call.last_reply_size().is_none().then(|| call.step(&mut KeepText)) {
                    Some(Step::Io(_)) if call.is_held_back() => return,
                    Some(Step::Io(io)) => (io, call.progress().machine.is_stuck()),
                    Some(Step::Failed(attempt)) => {
                        lock(&shared.failures).push_back(attempt);
                        queue.ring(log_ticket);
                        continue;
                    }
                    Some(Step::Done(Err(error))) => return *item = Some(Err(error)),
                    _ => return,
                }
            };
            shared.stuck.fetch_add(is_stuck.into(), Ordering::Relaxed);
            if io.awaits_token() || is_stuck {
                queue.ring(log_ticket);
            }
            io.run().await;
            shared.stuck.fetch_sub(is_stuck.into(), Ordering::Relaxed);
        }
    }

    /// No further attempt begins.
    pub fn hold_back(&self) {
        lock(&self.0).iter().flatten().for_each(|call| call.progress().abandoned = true);
    }

    /// A reply that has come is kept.
    pub fn cancel(&self, patience: &mut Seconds) {
        let mut item = lock(&self.0);
        if let Some(Ok(call)) = &mut *item
            && call.last_reply_size().is_none()
        {
            *item = Some(Err(call.cancel_within(patience)));
        }
    }

    /// The bytes that its reply or error holds.
    pub fn reply_size(&self) -> usize {
        match &*lock(&self.0) {
            Some(Ok(call)) => call.last_reply_size().unwrap_or(0),
            Some(Err(error)) => error.body.len(),
            None => 0,
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(&*lock(&self.0), Some(Err(error)) if error.outcome == Some(Outcome::Unknown))
    }

    /// Whether the service did its job, though that may have been to refuse.
    pub fn was_answered(&self) -> bool {
        match &*lock(&self.0) {
            Some(Ok(call)) => call.last_reply_size().is_some(),
            Some(Err(error)) => matches!(error.category, Category::Refused | Category::InDoubt),
            None => false,
        }
    }

    pub fn take(&self) -> Option<Result<Call, Error>> {
        lock(&self.0).take()
    }
}
