//! Work on the background thread that a host steps through as it does a call.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use steadycall_policy::Limits;
use tokio::sync::Notify;

use crate::call::Step;
use crate::io::Io;
use crate::json::{Decode, MAX_DEPTH};
use crate::process::{background_runtime, lock};
use crate::service::Service;
use crate::tokens::Asking;
use crate::{Attempt, Category, Error, ErrorKind};

pub(crate) const MAY_BE_ENQUEUED: &str =
    "the journal may have recorded it, so a worker may send it";

/// Dropping it, or any clone of it, asks the work to stop.
#[derive(Clone)]
pub struct Chore {
    mailbox: Mailbox,
    service: Arc<Service>,
    /// For the function that gives a token.
    pub(crate) limits: Limits,
    /// It records a write, and does so even if it is cancelled.
    pub(crate) enqueues: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Mailbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    letters: Mutex<VecDeque<Letter>>,
    bell: Notify,
    stopping: Arc<AtomicBool>,
}

enum Letter {
    Log(Attempt),
    Result(Result<String, Error>),
}

impl Chore {
    pub(crate) fn spawn<T: Serialize + Send + 'static, F>(
        service: &Arc<Service>,
        work: impl FnOnce(Mailbox) -> F,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let runtime = background_runtime();
        let runtime = runtime.map_err(|why| fault(ErrorKind::Internal, &why.to_string()))?;
        let mailbox = Mailbox::default();
        let (work, own) = (runtime.spawn(work(mailbox.clone())), mailbox.clone());
        runtime.spawn(async move {
            let result = work
                .await
                .unwrap_or_else(|_| Err(fault(ErrorKind::Internal, "steadycall panicked")));
            let unwritable = |why: serde_json::Error| fault(ErrorKind::Internal, &why.to_string());
            let json = result.and_then(|value| serde_json::to_string(&value).map_err(unwritable));
            own.post(Letter::Result(json));
        });
        Ok(Self { mailbox, service: service.clone(), limits: Limits::DEFAULT, enqueues: false })
    }

    pub fn step<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        let letter = lock(&self.mailbox.0.letters).pop_front();
        let unreadable = || fault(ErrorKind::Internal, "a record could not be read");
        match letter {
            None => Asking::claim_for_many(&self.service, self.limits)
                .map_or_else(|| Step::Io(Io::mail(self.mailbox.clone())), Step::Token),
            Some(Letter::Log(attempt)) => Step::Failed(attempt),
            Some(Letter::Result(result)) => Step::Done(
                result.and_then(|json| decoder.decode(&json, MAX_DEPTH + 2).ok_or_else(unreadable)),
            ),
        }
    }

    /// Asks it to start nothing more. Its result follows when what has left has been answered.
    pub fn stop(&self) {
        self.mailbox.0.stopping.store(true, Ordering::Relaxed);
    }

    /// As `stop`, for a caller who does not wait.
    pub fn cancel(&self) -> Error {
        self.stop();
        let mut error = fault(ErrorKind::Cancelled, "the call was cancelled");
        if self.enqueues {
            error.put_in_doubt(MAY_BE_ENQUEUED);
        }
        error
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Mailbox {
    pub fn log(&self, attempt: Attempt) {
        self.post(Letter::Log(attempt));
    }

    pub fn warn(&self, message: String) {
        self.log(Attempt::of_journal(message));
    }

    pub fn fail(&self, cause: &str) {
        self.post(Letter::Result(Err(fault(ErrorKind::Internal, cause))));
    }

    pub fn stopping(&self) -> Arc<AtomicBool> {
        self.0.stopping.clone()
    }

    pub async fn wait(&self) {
        self.0.bell.notified().await;
    }

    pub fn ring(&self) {
        self.0.bell.notify_one();
    }

    fn post(&self, letter: Letter) {
        lock(&self.0.letters).push_back(letter);
        self.ring();
    }
}

fn fault(kind: ErrorKind, message: &str) -> Error {
    Error::new(Category::Unavailable, kind, message)
}
