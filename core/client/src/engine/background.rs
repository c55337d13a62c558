//! A task whose work all happens on the background thread, and gives one typed result.

use std::sync::Arc;

use steadycall_json::Decode;
use steadycall_policy::Limits;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::mailbox::Mailbox;
use super::service::Service;
use super::task::{Event, Task};
use crate::runtime::background_runtime;
use crate::{Category, Error, ErrorKind};

type Poll<T> = Box<dyn FnMut() -> Option<Result<T, Error>> + Send + Sync>;

/// Dropping it asks the work to stop.
pub struct BackgroundTask<T> {
    /// None once the result has been given.
    poll_result: Option<Poll<T>>,
    context: Context,
}

pub(super) struct Context {
    pub service: Arc<Service>,
    pub mailbox: Arc<Mailbox>,
    /// For the function that gives a token.
    pub limits: Limits,
    /// Why a write may still take effect after the task is cancelled, if one may.
    pub doubt: Option<&'static str>,
}

/// Stops a task's work when it is dropped, for a host that may skip the task's own destructor.
pub struct StopGuard(Arc<Mailbox>);

impl Context {
    pub fn new(service: &Arc<Service>) -> Self {
        let (service, mailbox) = (service.clone(), Arc::default());
        Self { service, mailbox, limits: Limits::DEFAULT, doubt: None }
    }

    pub fn spawn<T: Send + 'static>(
        self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<BackgroundTask<T>, Error> {
        let runtime = background_runtime().map_err(|why| internal(&why.to_string()))?;
        let (sender, mut receiver) = oneshot::channel();
        let notifier = self.mailbox.notifier.clone();
        let work = runtime.spawn(work);
        runtime.spawn(async move {
            let _ =
                sender.send(work.await.unwrap_or_else(|_| Err(internal("steadycall panicked"))));
            notifier.notify();
        });
        let poll_result = move || match receiver.try_recv() {
            Ok(result) => Some(result),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Closed) => Some(Err(internal("the background thread stopped"))),
        };
        Ok(BackgroundTask { poll_result: Some(Box::new(poll_result)), context: self })
    }
}

impl<T: 'static> BackgroundTask<T> {
    pub fn map<U>(self, convert: fn(T) -> U) -> BackgroundTask<U>
    where
        U: 'static,
    {
        let poll_result = self
            .poll_result
            .map(|mut poll| -> Poll<U> { Box::new(move || Some(poll()?.map(convert))) });
        BackgroundTask { poll_result, context: self.context }
    }

    pub fn stop_guard(&self) -> StopGuard {
        StopGuard(self.context.mailbox.clone())
    }
}

impl<T: Send + Sync + 'static> Task for BackgroundTask<T> {
    type Output<D: Decode> = T;

    fn next<D: Decode>(&mut self, _: &mut D) -> Event<T> {
        let Context { service, mailbox, limits, .. } = &self.context;
        mailbox.notifier.reset();
        if let Some(log) = mailbox.take_log() {
            return log;
        }
        let Some(poll_result) = &mut self.poll_result else { return Event::Done };
        let Some(result) = poll_result() else {
            return mailbox.token_request(service, *limits).unwrap_or_else(|| mailbox.wait());
        };
        // Its last lines may have been logged since the look above, and they go first.
        if let Some(log) = mailbox.take_log() {
            let mut result = Some(result);
            self.poll_result = Some(Box::new(move || result.take()));
            return log;
        }
        self.poll_result = None;
        Event::Item(result)
    }

    fn stop(&mut self) {
        self.context.mailbox.stop();
    }

    fn cancel(&mut self) -> Error {
        self.stop();
        let mut error =
            Error::new(Category::Unavailable, ErrorKind::Cancelled, "the call was cancelled");
        if let Some(doubt) = self.context.doubt {
            error.put_in_doubt(doubt);
        }
        error
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.mailbox.stop();
    }
}

impl Drop for StopGuard {
    fn drop(&mut self) {
        self.0.stop();
    }
}

fn internal(message: &str) -> Error {
    Error::new(Category::Unavailable, ErrorKind::Internal, message)
}
