//! One call, as a task. `state` holds the policy's machine. `steps` turns its actions into steps and
//! gives it each answer, `io` waits for those steps, `lease` talks to the journal, and `report` makes
//! the records.

mod io;
mod lease;
mod report;
mod state;
mod steps;

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Waker};
use std::time::Duration;

use steadycall_journal::LeaseRequest;
use steadycall_journal::rules::Claimed;
use steadycall_json::Decode;
use steadycall_policy::{Abort, Role, Seconds};
use steadycall_sys::process_id;

use super::mailbox::Mailbox;
use super::service::Service;
use super::task::{Event, Reply, Task};
use super::wait::{Awaited, Wait, run_io};
use crate::request::{Operation, Request};
use crate::runtime::{background_runtime, clock, lock};
use crate::stored::packing::Target;
use crate::{Attempt, Error, ErrorKind, Options, Response, TraceContext};
pub(super) use lease::lease_request;
pub use report::Description;
use state::{CallState, Stage};

/// How long a cancellation waits for the journal to record it.
pub(super) const CANCEL_TIMEOUT: Seconds = 0.15;
const CANCEL_POLL: Duration = Duration::from_micros(200);

pub struct Call {
    /// Shared with the call's I/O, which may run on another thread.
    state: Arc<Mutex<CallState>>,
    /// The process of a journalled call.
    journalled_in: Option<u32>,
}

/// How a call on the background thread has ended.
pub(super) struct Summary {
    pub error: Option<Error>,
    pub entry_state: Option<steadycall_journal::State>,
    /// The bytes that its reply or error holds.
    pub size: usize,
}

impl Call {
    pub fn new(
        service: &Arc<Service>,
        operation: Operation,
        options: &Options,
        can_reconcile: bool,
    ) -> Result<Self, Error> {
        Self::for_caller(service, operation, options, can_reconcile, None)
    }

    /// With a mailbox, it is an item of that batch.
    pub(super) fn for_caller(
        service: &Arc<Service>,
        operation: Operation,
        options: &Options,
        can_reconcile: bool,
        mailbox: Option<Arc<Mailbox>>,
    ) -> Result<Self, Error> {
        service.check_open()?;
        let target = options.operation_id.as_ref().and_then(|_| Target::of(&operation));
        let request = Request::new(&service.settings, operation, options, can_reconcile)?;
        let role = if mailbox.is_some() { Role::BatchItem } else { Role::Single };
        let mut state = CallState::new(service, request, role, mailbox);
        if let Some(id) = &options.operation_id {
            let scope = service.journal_for_operation_id()?;
            if let Some(new_entry) = scope.new_entry(id, &state.request, target, options)? {
                state.add_callers_lease(scope, new_entry)?;
            }
        }
        Ok(Self::of(state))
    }

    /// `claimed` is the answer to the claim that the worker made at `asked_at`.
    pub(super) fn for_worker(
        service: &Arc<Service>,
        request: Request,
        (claimed, lease, asked_at): (&Claimed, LeaseRequest, Seconds),
        mailbox: Arc<Mailbox>,
    ) -> Result<Self, Error> {
        let mut state = CallState::new(service, request, Role::Worker, Some(mailbox));
        state.add_workers_lease(service.journal_for_operation_id()?, claimed, lease, asked_at);
        Ok(Self::of(state))
    }

    fn of(state: CallState) -> Self {
        let journalled_in = state.journal.is_some().then(process_id);
        Self { state: Arc::new(Mutex::new(state)), journalled_in }
    }

    /// What a tracer may know of it.
    pub fn description(&self) -> Description {
        Description::of(&self.state().request)
    }

    /// Sends this context with every attempt.
    pub fn trace(&mut self, context: &TraceContext) {
        Arc::make_mut(&mut self.state().request).trace(context);
    }

    /// After a success, the attempt that brought it.
    pub fn successful_attempt(&self) -> Option<Attempt> {
        self.state().successful_attempt()
    }

    /// After a success, its details.
    pub fn response<V>(&mut self, data: V) -> Response<V> {
        self.state().response(data)
    }

    /// Whether its result is one that `reconcile` has found.
    pub fn was_found(&self) -> bool {
        self.state().was_found()
    }

    pub(super) fn request(&self) -> Arc<Request> {
        self.state().request.clone()
    }

    /// Runs it until it has an error, or a reply that is left as bytes. Its logs go to its mailbox.
    pub(super) fn run_in_background(&self) -> impl Future<Output = ()> + use<> {
        run_io(self.state.clone())
    }

    pub(super) fn summary(&self) -> Summary {
        let state = self.state();
        let entry_state = state.journal.as_ref().and_then(|journal| journal.released_in);
        match &state.stage {
            Stage::Failed(error) => {
                Summary { error: Some(error.clone()), entry_state, size: error.body.len() }
            }
            Stage::Received(received) => {
                Summary { error: None, entry_state, size: received.size() }
            }
            _ => Summary { error: None, entry_state, size: 0 },
        }
    }

    /// Nothing more is sent. A reply that has come is kept.
    pub(super) fn begin_cancel(&self) {
        let mut state = self.state();
        if !matches!(state.stage, Stage::Received(_)) {
            state.abort(Abort::Cancelled, ErrorKind::Cancelled, "the call was cancelled");
        }
    }

    /// Waits until `give_up_at` for the journal, after [`begin_cancel`](Self::begin_cancel).
    pub(super) fn finish_cancel(&self, give_up_at: Seconds) {
        while self.state().poll_ending(&mut Context::from_waker(Waker::noop())).is_pending() {
            if clock::now() >= give_up_at {
                self.state().end_without_journal();
                return self.release_in_background();
            }
            std::thread::sleep(CANCEL_POLL);
        }
    }

    /// The journal may yet grant or arm the entry. Without a release, a worker would then send a
    /// write that was cancelled.
    fn release_in_background(&self) {
        if let Ok(runtime) = background_runtime() {
            let state = self.state.clone();
            runtime.spawn(poll_fn(move |context| lock(&state).poll_ending(context)));
        }
    }

    fn state(&self) -> MutexGuard<'_, CallState> {
        lock(&self.state)
    }

    fn next_event<D: Decode>(&mut self, decoder: &mut D) -> Event<D::Value> {
        loop {
            let mut state = self.state();
            if let Some(log) = state.logs.pop_front() {
                return log.into();
            }
            match state.take_stage_for_host() {
                Some(Stage::Received(received)) => {
                    // A host's decoder may never return, so no lock is held while it runs.
                    drop(state);
                    match received.success.decode(decoder) {
                        Some(data) => {
                            self.state().handle_decoded(received);
                            return Event::Item(Ok(data));
                        }
                        None => self.state().handle_undecodable(received),
                    }
                }
                Some(Stage::NeedsToken) => {
                    if let Some(request) = state.token_request() {
                        return Event::NeedToken(request);
                    }
                }
                Some(Stage::NeedsLookup) => return Event::NeedLookup,
                Some(Stage::Failed(error)) => return Event::Item(Err(error)),
                Some(_) => return Event::Done,
                None => return Event::Wait(Wait(Awaited::Io(self.state.clone()))),
            }
        }
    }
}

impl Task for Call {
    type Output<D: Decode> = D::Value;

    fn next<D: Decode>(&mut self, decoder: &mut D) -> Event<D::Value> {
        catch_unwind(AssertUnwindSafe(|| self.next_event(decoder))).unwrap_or_else(|_| {
            let mut state = self.state();
            state.abort(Abort::Fault, ErrorKind::Internal, "steadycall panicked");
            Event::Item(Err(state.take_error()))
        })
    }

    fn reply(&mut self, reply: Reply) {
        if let Reply::Lookup(lookup) = reply {
            self.state().handle_lookup(lookup);
        }
    }

    fn stop(&mut self) {
        if !matches!(self.state().stage, Stage::Over(_)) {
            self.state().abort(Abort::Cancelled, ErrorKind::Cancelled, "the call was cancelled");
            self.finish_cancel(clock::now() + CANCEL_TIMEOUT);
        }
        self.state().logs.clear();
    }

    fn cancel(&mut self) -> Error {
        self.state().abort(Abort::Cancelled, ErrorKind::Cancelled, "the call was cancelled");
        self.finish_cancel(clock::now() + CANCEL_TIMEOUT);
        self.state().take_error()
    }
}

impl Drop for Call {
    /// Records the cancellation. Otherwise a worker could send a write that its caller gave up.
    fn drop(&mut self) {
        if self.journalled_in == Some(process_id()) && !self.state().machine.has_ended() {
            self.cancel();
        }
    }
}
