//! What a call holds.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use steadycall_journal::rules::Acquired;
use steadycall_journal::{Id, Journal, LeaseRequest, NewEntry, Pending, State};
use steadycall_policy::{CallMachine, Caller, Rate, RetryMachine, Role, Seconds};

use crate::engine::mailbox::Mailbox;
use crate::engine::service::Service;
use crate::engine::task::Log;
use crate::engine::tokens::Token;
use crate::engine::verdict::{FailedAttempt, Success};
use crate::governor_store::GovernorHandle;
use crate::hash::fingerprint;
use crate::request::Request;
use crate::runtime::clock;
use crate::stored::JournalScope;
use crate::transport::{Exchange, SendGate};
use crate::{Attempt, Error, ErrorRecord, Json};

pub(super) struct CallState {
    pub service: Arc<Service>,
    /// The journal may replace it with the request that an earlier call began.
    pub request: Arc<Request>,
    pub governor: Option<Arc<GovernorHandle>>,
    /// Set for a call of a batch or a worker.
    pub mailbox: Option<Arc<Mailbox>>,
    pub journal: Option<Box<JournalEntry>>,
    pub token: TokenUse,
    pub machine: CallMachine,
    pub stage: Stage,
    pub failures: Failures,
    /// What the host has yet to log.
    pub logs: VecDeque<Log>,
}

/// What the call is holding while it waits for its I/O or its host.
pub(super) enum Stage {
    /// Its I/O goes on with whatever the machine says.
    Running,
    Sending {
        began: Seconds,
        gate: SendGate,
    },
    /// An attempt has failed, and the governor is being told.
    Reporting {
        began: Seconds,
        ended: Seconds,
        failed: Box<FailedAttempt>,
    },
    NeedsToken,
    NeedsLookup,
    /// A success that the host has yet to decode.
    Received(Box<Received>),
    /// An error that the host has yet to take.
    Failed(Error),
    /// The host has the result. With the reply, if it was a success.
    Over(Option<Box<Received>>),
}

pub(super) struct Received {
    /// It has no head if no reply brought the result.
    pub exchange: Exchange,
    pub success: Success,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Attempt { began: Seconds },
    Lookup,
    Journal,
}

/// What the call's error will be made from.
#[derive(Default)]
pub(super) struct Failures {
    pub attempts: Vec<Attempt>,
    pub last: Option<Box<FailedAttempt>>,
    /// A partial answer's data stays on the error through later attempts.
    pub partial_data: Option<Json>,
    /// Why the call was ended early. It outranks the last attempt's failure.
    pub interruption: Option<Box<ErrorRecord>>,
    /// How many attempts met a fault, as opposed to a throttle or a refusal.
    pub faults: u32,
    pub needs_new_connection: bool,
}

/// What a call has of the token that its client's function gives.
pub(super) enum TokenUse {
    NotNeeded,
    Awaited { earlier_failures: u64 },
    Held(Arc<Token>),
}

/// A call's entry in the journal.
pub(super) struct JournalEntry {
    pub scope: Arc<JournalScope>,
    pub journal: Journal,
    pub id: Id,
    pub lease: LeaseRequest,
    /// None for a worker, which has claimed the entry already.
    pub new_entry: Option<NewEntry>,
    pub pending: Option<PendingAnswer>,
    /// Why the journal does not let the call have the entry.
    pub denial: Option<Error>,
    pub released_in: Option<State>,
}

pub(super) enum PendingAnswer {
    Acquire(Pending<Acquired>),
    Renew { answer: Pending<bool>, arms: bool },
    Release(Pending<Option<State>>),
}

impl CallState {
    pub fn new(
        service: &Arc<Service>,
        request: Request,
        role: Role,
        mailbox: Option<Arc<Mailbox>>,
    ) -> Self {
        let governor = service.governor_for(&request);
        let now = clock::now();
        let mut retry = RetryMachine::new(request.limits, request.safety, now);
        if governor.is_some() {
            retry = retry.governed(caller(service, &request, role, now));
        }
        let (mut machine, mut token) = (CallMachine::new(retry), TokenUse::NotNeeded);
        if let Some(tokens) = &service.tokens
            && !request.headers.contains_key(&service.settings.token_header)
        {
            machine = machine.with_token_function();
            token = TokenUse::Awaited { earlier_failures: tokens.failures() };
        }
        Self {
            service: service.clone(),
            request: Arc::new(request),
            governor,
            mailbox,
            journal: None,
            token,
            machine,
            stage: Stage::Running,
            failures: Failures::default(),
            logs: VecDeque::new(),
        }
    }

    /// None while it is the I/O's turn. The stage that is left behind is where the call goes on.
    pub fn take_stage_for_host(&mut self) -> Option<Stage> {
        let next = match self.stage {
            Stage::Running | Stage::Sending { .. } | Stage::Reporting { .. } => return None,
            Stage::Received(_) if self.awaits_journal() => return None,
            Stage::NeedsLookup => return Some(Stage::NeedsLookup),
            Stage::Over(_) => return Some(Stage::Over(None)),
            Stage::NeedsToken => Stage::Running,
            Stage::Received(_) | Stage::Failed(_) => Stage::Over(None),
        };
        Some(std::mem::replace(&mut self.stage, next))
    }

    pub fn log(&mut self, log: Log) {
        match &self.mailbox {
            Some(mailbox) => mailbox.log(log),
            None => self.logs.push_back(log),
        }
    }

    fn awaits_journal(&self) -> bool {
        self.machine.lease().is_some_and(|lease| lease.awaits_answer() || lease.is_held())
    }
}

impl JournalEntry {
    /// What its lines in the log begin with.
    pub fn label(&self) -> String {
        format!("operation {:?}: ", self.id.operation)
    }
}

impl Received {
    pub fn size(&self) -> usize {
        self.exchange.body.as_ref().map_or(0, |body| body.len())
    }
}

/// What the governor may know of a call.
fn caller(service: &Service, request: &Request, role: Role, now: Seconds) -> Caller {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let (number, process) = (CALLS.fetch_add(1, Ordering::Relaxed), steadycall_sys::process_id());
    Caller {
        // Processes on different machines may have the same id, but hardly the same time too.
        id: fingerprint((number, process, now.to_bits())),
        operation: request.operation,
        request: fingerprint((request.url.as_str(), &request.body)) as u32,
        client: fingerprint((service.route.fingerprint, request.limits.timeout.to_bits())) as u32,
        is_proxied: service.route.is_proxied(),
        gap: service.settings.rate.map(Rate::gap),
        role,
    }
}
