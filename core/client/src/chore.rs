//! Work on the background thread that a host steps through as it does a call.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use tokio::sync::Notify;

use crate::call::Step;
use crate::io::Io;
use crate::json::{Decode, MAX_DEPTH};
use crate::process::{Process, lock};
use crate::service::Service;
use crate::tokens::Asking;
use crate::{Attempt, Category, Error, ErrorKind, ErrorRecord};

/// Dropping it, or any clone of it, asks the work to stop.
#[derive(Clone)]
pub struct Chore(Mailbox, Arc<Service>);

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
        let runtime = Process::current().background();
        let runtime = runtime.map_err(|why| fault(ErrorKind::Internal, &why.to_string()))?;
        let mailbox = Mailbox::default();
        let (work, own) = (runtime.spawn(work(mailbox.clone())), mailbox.clone());
        runtime.spawn(async move {
            let result = work
                .await
                .unwrap_or_else(|_| Err(fault(ErrorKind::Internal, "steadycall panicked")));
            own.post(Letter::Result(
                result.map(|value| serde_json::to_string(&value).unwrap_or_default()),
            ));
        });
        Ok(Self(mailbox, service.clone()))
    }

    pub fn step<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        let letter = lock(&self.0.0.letters).pop_front();
        let unreadable = || fault(ErrorKind::Internal, "a record could not be read");
        match letter {
            None => Asking::claim(&self.1)
                .map_or_else(|| Step::Io(Io::mail(self.0.clone())), Step::Token),
            Some(Letter::Log(attempt)) => Step::Failed(attempt),
            Some(Letter::Result(result)) => Step::Done(
                result.and_then(|json| decoder.decode(&json, MAX_DEPTH + 2).ok_or_else(unreadable)),
            ),
        }
    }

    /// Asks it to start nothing more. Its result follows when what has left has been answered.
    pub fn stop(&self) {
        self.0.0.stopping.store(true, Ordering::Relaxed);
    }

    /// As `stop`, for a caller who does not wait.
    pub fn cancel(&self) -> Error {
        self.stop();
        fault(ErrorKind::Cancelled, "the call was cancelled")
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
    Error(Box::new(ErrorRecord {
        category: Category::Unavailable,
        ..ErrorRecord::new(kind, message)
    }))
}
