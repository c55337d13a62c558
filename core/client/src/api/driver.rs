//! Drives a task for a Rust caller: runs its hooks, and waits in one of two ways.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use steadycall_json::{Decode, KeepText};
use tokio::runtime::{Handle, Runtime};
use tokio::time::Sleep;

use crate::config::hooks::{BoxFuture, Hooks};
use crate::engine::call::Call;
use crate::engine::service::Service;
use crate::engine::task::{Event, Reply, Task};
use crate::engine::tokens::TokenRequest;
use crate::engine::wait::Wait;
use crate::request::Operation;
use crate::runtime::blocking_runtime;
use crate::{Attempt, Error, Lookup, Notice, Options};

/// How often `stop_when` is asked.
const STOP_CHECK: Duration = Duration::from_millis(50);

pub(super) struct Driver<T> {
    /// Declared first, so that a call's I/O is dropped before the call is.
    pending: Option<BoxFuture<Option<Lookup>>>,
    pub task: T,
    pub hooks: Hooks,
    stop_timer: Option<Pin<Box<Sleep>>>,
}

/// The events that the driver leaves to its own caller.
pub(super) enum Output<V> {
    Item(Result<V, Error>),
    NeedItem,
    Done,
}

enum Next<V> {
    Output(Output<V>),
    Wait(Wait),
    /// One of the caller's functions. A look-up gives its answer.
    Run(BoxFuture<Option<Lookup>>),
}

/// A task's own hooks, and its client's where it has none.
pub(super) fn hooks(service: &Service, options: &Options) -> Result<Hooks, Error> {
    let (own, client) = (&options.hooks, &service.settings.options.hooks);
    if client.reconcile.is_some() {
        return Err(Error::input("reconcile is an option of a call, not of the client"));
    }
    if own.asks_for_token {
        return Err(Error::input("api_key is an option of the client, not of a call"));
    }
    fn either<T: Clone>(own: &Option<T>, client: &Option<T>) -> Option<T> {
        own.as_ref().or(client.as_ref()).cloned()
    }
    Ok(Hooks {
        on_attempt: either(&own.on_attempt, &client.on_attempt),
        on_notice: either(&own.on_notice, &client.on_notice),
        stop_when: either(&own.stop_when, &client.stop_when),
        trace_context: either(&own.trace_context, &client.trace_context),
        reconcile: own.reconcile.clone(),
        token: client.token.clone(),
        asks_for_token: false,
    })
}

/// As [`hooks`], for a task that is not one call.
pub(super) fn hooks_of_many(service: &Service, options: &Options) -> Result<Hooks, Error> {
    if options.hooks.reconcile.is_some() {
        return Err(Error::input("reconcile is an option of a single call"));
    }
    hooks(service, options)
}

impl Driver<Call> {
    pub fn call(
        service: &Arc<Service>,
        operation: Operation,
        options: &Options,
    ) -> Result<Self, Error> {
        let hooks = hooks(service, options)?;
        let mut call = Call::new(service, operation, options, hooks.reconcile.is_some())?;
        if let Some(context) = &hooks.trace_context {
            call.trace(context);
        }
        Ok(Self::new(call, hooks))
    }

    /// Tells `on_attempt` of a success.
    pub fn observed<V>(&self, result: Result<V, Error>) -> Result<V, Error> {
        self.hooks.observe_success(&self.task);
        result
    }
}

impl<T: Task> Driver<T> {
    pub fn new(task: T, hooks: Hooks) -> Self {
        Self { pending: None, task, hooks, stop_timer: None }
    }

    /// For a task that has one result.
    pub async fn result(&mut self) -> Result<T::Output<KeepText>, Error> {
        poll_fn(|context| self.poll_next(context, &mut KeepText)).await.into_result()
    }

    pub fn block_for_result(&mut self) -> Result<T::Output<KeepText>, Error> {
        self.block(&mut KeepText).into_result()
    }

    pub fn poll_next<D: Decode>(
        &mut self,
        context: &mut Context,
        decoder: &mut D,
    ) -> Poll<Output<T::Output<D>>> {
        loop {
            self.stop_if_asked();
            if let Some(pending) = &mut self.pending {
                let Poll::Ready(lookup) = pending.as_mut().poll(context) else {
                    ready!(self.poll_stop_timer(context));
                    continue;
                };
                self.pending = None;
                self.reply(lookup);
            }
            self.pending = Some(match self.next(decoder) {
                Next::Output(output) => return Poll::Ready(output),
                Next::Run(function) => function,
                Next::Wait(wait) => Box::pin(async {
                    wait.run().await;
                    None
                }),
            });
        }
    }

    pub fn block<D: Decode>(&mut self, decoder: &mut D) -> Output<T::Output<D>> {
        loop {
            self.stop_if_asked();
            match self.next(decoder) {
                Next::Output(output) => return output,
                Next::Wait(wait) => {
                    let interval =
                        self.hooks.stop_when.as_ref().map_or(Duration::MAX, |_| STOP_CHECK);
                    let check = || if self.should_stop() { Err(()) } else { Ok(()) };
                    if wait.block(interval, check).is_err() {
                        self.stop();
                    }
                }
                Next::Run(function) => {
                    let runtime = blocking_runtime();
                    let run = |runtime: &Runtime| runtime.block_on(function);
                    let answer = runtime.map(|runtime| {
                        // A thread that is inside one runtime cannot enter another.
                        if Handle::try_current().is_ok() {
                            std::thread::scope(|scope| scope.spawn(|| run(runtime)).join().ok()?)
                        } else {
                            run(runtime)
                        }
                    });
                    self.reply(answer.unwrap_or(Some(Lookup::Unknown)));
                }
            }
        }
    }

    fn next<D: Decode>(&mut self, decoder: &mut D) -> Next<T::Output<D>> {
        loop {
            match self.task.next(decoder) {
                Event::Item(result) => return Next::Output(Output::Item(result)),
                Event::NeedItem => return Next::Output(Output::NeedItem),
                Event::Done => return Next::Output(Output::Done),
                Event::Wait(wait) => return Next::Wait(wait),
                Event::Attempt(attempt) => {
                    tracing::warn!(request_id = attempt.request_id, "{}", attempt.message);
                    self.hooks.observe(&attempt);
                }
                Event::Notice(notice) => self.hooks.notify(&notice),
                Event::NeedToken(request) => return Next::Run(self.fetch_token(request)),
                Event::NeedLookup => match self.hooks.reconcile.as_ref().map(|look_up| look_up()) {
                    Some(lookup) => return Next::Run(Box::pin(async { Some(lookup.await) })),
                    None => self.reply(Some(Lookup::Unknown)),
                },
            }
        }
    }

    fn reply(&mut self, lookup: Option<Lookup>) {
        if let Some(lookup) = lookup {
            self.task.reply(Reply::Lookup(lookup));
        }
    }

    /// A function that hangs is dropped at the call's deadline.
    fn fetch_token(&self, request: TokenRequest) -> BoxFuture<Option<Lookup>> {
        let token = self.hooks.token.as_ref().map(|source| source(request.time_left()));
        Box::pin(async move {
            let token = token.unwrap_or_else(|| Box::pin(async { Err("there is none".into()) }));
            if let Ok(token) = tokio::time::timeout(request.time_left(), token).await {
                request.answer(token.as_deref().map_err(String::as_str));
            }
            None
        })
    }

    fn should_stop(&self) -> bool {
        self.hooks.stop_when.as_ref().is_some_and(|condition| condition())
    }

    fn stop_if_asked(&mut self) {
        if self.should_stop() {
            self.stop();
        }
    }

    fn stop(&mut self) {
        self.hooks.stop_when = None;
        self.pending = None;
        self.task.stop();
    }

    fn poll_stop_timer(&mut self, context: &mut Context) -> Poll<()> {
        if self.hooks.stop_when.is_none() {
            return Poll::Pending;
        }
        let timer = self.stop_timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(STOP_CHECK)));
        ready!(timer.as_mut().poll(context));
        self.stop_timer = None;
        Poll::Ready(())
    }
}

impl<V> Output<V> {
    fn into_result(self) -> Result<V, Error> {
        match self {
            Self::Item(result) => result,
            Self::NeedItem | Self::Done => unreachable!("it is driven only until its one result"),
        }
    }
}

/// A hook that panics must not cost the caller a write's result.
impl Hooks {
    pub(super) fn observe_success(&self, call: &Call) {
        if let Some(attempt) = self.on_attempt.as_ref().and_then(|_| call.successful_attempt()) {
            self.observe(&attempt);
        }
    }

    fn observe(&self, attempt: &Attempt) {
        if let Some(hook) = &self.on_attempt {
            let _ = catch_unwind(AssertUnwindSafe(|| hook(attempt)));
        }
    }

    pub(super) fn notify(&self, notice: &Notice) {
        tracing::warn!("{}", notice.message);
        if let Some(hook) = &self.on_notice {
            let _ = catch_unwind(AssertUnwindSafe(|| hook(notice)));
        }
    }
}
