//! One call, as a state machine: its retries, its token and its lease together.
//!
//! A driver calls [`CallMachine::poll`], does what that says, and reports what happened through a
//! `handle_` method. docs/architecture.md has a diagram.

use rand::Rng;

use crate::Seconds;
use crate::failure::{Class, Failure, Subject};
use crate::governor::Admission;
use crate::history::Outcome;
use crate::lease::{
    Denial, Doubt, Ending, Holder, JournalAnswer, JournalRequest, Lease, Precondition,
};
use crate::retry::{Action, RetryMachine};
use crate::stop::Stop;

/// The longest that a write's own failures put off its next delivery.
const LONGEST_REDELIVERY_DELAY: Seconds = 300.0;

#[derive(Clone, Debug)]
pub struct CallMachine {
    retry: RetryMachine,
    lease: Option<Lease>,
    token: Token,
    state: State,
    /// What the last failure was about.
    subject: Subject,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// No request is on its way.
    Ready,
    Sending,
    /// A lease may still have to be released.
    Ended(End),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    /// There is none, or it never changes.
    Fixed,
    /// A token that is refused is renewed, but only once in a call.
    Missing {
        can_renew: bool,
    },
    Held {
        can_renew: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Succeeded,
    /// The journal had the result.
    Replayed,
    GaveUp(Stop),
    Denied(Denial),
    Aborted(Abort),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abort {
    Cancelled,
    /// The driver itself has failed.
    Fault,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallAction {
    /// Report with `handle_token`, or `interrupt` if there is none to be had.
    FetchToken,
    /// Report with `handle_journal`.
    AskJournal(JournalRequest),
    /// Report with `handle_admission`.
    RequestAdmission,
    /// Report with `handle_success` or `handle_failure`.
    Send {
        timeout: Seconds,
    },
    /// Run the caller's look-up, and report with `handle_lookup`.
    Reconcile,
    WaitUntil(Seconds),
    AwaitJournal,
    AwaitReply,
    Finish(End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupResult {
    Found,
    Absent,
    Unknown,
}

/// What a caller who gets no result may be told about its write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    /// What is known of the attempts so far. None for a read, or if only the journal knows.
    pub outcome: Option<Outcome>,
    /// If set, the write is in doubt whatever `outcome` says.
    pub doubt: Option<Doubt>,
}

impl CallMachine {
    pub fn new(retry: RetryMachine) -> Self {
        Self {
            retry,
            lease: None,
            token: Token::Fixed,
            state: State::Ready,
            subject: Subject::Request,
        }
    }

    /// Makes the call hold a lease on its journal entry.
    pub fn journalled(mut self, holder: Holder, now: Seconds) -> Self {
        self.lease = Some(Lease::new(holder, self.retry.limits().timeout, now));
        self
    }

    /// Makes the call fetch its token, and fetch another if that is refused.
    pub fn with_token_function(mut self) -> Self {
        self.token = Token::Missing { can_renew: true };
        self
    }

    pub fn retry(&self) -> &RetryMachine {
        &self.retry
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.lease.as_ref()
    }

    pub fn lacks_token(&self) -> bool {
        matches!(self.token, Token::Missing { .. })
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended(_))
    }

    pub fn poll(&mut self, now: Seconds) -> CallAction {
        if let Some(lease) = &self.lease {
            // A worker moves on after a success, so that this commit is shared with its next claim.
            let moves_on =
                lease.holder() == Holder::Worker && self.state == State::Ended(End::Succeeded);
            if lease.awaits_answer() && !moves_on {
                return CallAction::AwaitJournal;
            }
        }
        match self.state {
            State::Ready => self.precondition(now).unwrap_or_else(|| self.advance(now)),
            State::Sending => CallAction::AwaitReply,
            State::Ended(end) => {
                let ending = self.ending(end);
                match self.lease.as_mut().filter(|lease| lease.is_held()) {
                    Some(lease) => CallAction::AskJournal(lease.release(ending, &self.retry, now)),
                    None => CallAction::Finish(end),
                }
            }
        }
    }

    pub fn handle_token(&mut self) {
        if let Token::Missing { can_renew } = self.token {
            self.token = Token::Held { can_renew };
        }
    }

    pub fn handle_journal(&mut self, answer: JournalAnswer, now: Seconds) {
        let Some(lease) = &mut self.lease else { return };
        lease.handle_answer(answer, &mut self.retry, now);
        if self.state == State::Ready && lease.is_replayed() {
            self.state = State::Ended(End::Replayed);
        } else if let (State::Ready, Some(denial)) = (self.state, lease.denial()) {
            self.state = State::Ended(End::Denied(denial));
        }
    }

    pub fn handle_admission(&mut self, admission: Admission, now: Seconds, rng: &mut impl Rng) {
        self.retry.handle_admission(admission, now, rng);
    }

    pub fn handle_success(&mut self) {
        if self.state == State::Sending {
            self.state = State::Ended(End::Succeeded);
        }
    }

    /// `is_paced` is what the governor answered when it was told of this attempt.
    pub fn handle_failure(
        &mut self,
        failure: &Failure,
        is_paced: bool,
        now: Seconds,
        rng: &mut impl Rng,
    ) {
        if self.state != State::Sending {
            return;
        }
        self.state = State::Ready;
        self.subject = failure.subject;
        self.retry.set_paced(is_paced);
        if let (Subject::Token, Token::Held { can_renew }) = (failure.subject, self.token) {
            self.token = Token::Missing { can_renew: false };
            if can_renew {
                return self.retry.token_expired(failure, now);
            }
        }
        self.retry.failed(failure, now, rng);
    }

    pub fn handle_lookup(&mut self, result: LookupResult) {
        match result {
            _ if self.state != State::Ready => {}
            LookupResult::Found => self.state = State::Ended(End::Succeeded),
            LookupResult::Absent | LookupResult::Unknown => {
                self.retry.looked_up(result == LookupResult::Absent);
            }
        }
    }

    /// Stops sending for a reason of the driver's. A write in doubt is still looked up.
    pub fn interrupt(&mut self) {
        self.retry.interrupt();
    }

    /// Ends the call at once. `has_left` is about the attempt that is under way, if there is one.
    pub fn abort(&mut self, abort: Abort, has_left: bool, now: Seconds, rng: &mut impl Rng) {
        self.handle_failure(&Failure::unanswered(Class::Final, has_left), false, now, rng);
        if self.state == State::Ready {
            self.state = State::Ended(End::Aborted(abort));
        }
    }

    /// It is true at any moment, also for a driver that will not wait for the journal's answer.
    pub fn report(&self) -> Report {
        let outcome = self.retry.outcome();
        if self.state == State::Ended(End::Succeeded) {
            return Report { outcome: outcome.map(|_| Outcome::Unknown), doubt: None };
        }
        let Some(lease) = &self.lease else { return Report { outcome, doubt: None } };
        let outcome = outcome.filter(|_| lease.was_held_to_the_end());
        let is_in_doubt_anyway = outcome > Some(Outcome::NotApplied);
        Report { outcome, doubt: lease.doubt().filter(|_| !is_in_doubt_anyway) }
    }

    /// Whether the last failure says nothing about this request, so that any other would fail too.
    pub fn concerns_every_call(&self) -> bool {
        self.subject != Subject::Request
    }

    /// What the token or the lease needs before the retry machine may act.
    fn precondition(&mut self, now: Seconds) -> Option<CallAction> {
        if self.lease.is_none() && !self.lacks_token() {
            return None;
        }
        let planned = self.retry.clone().next(now);
        if matches!(planned, Action::Reconcile | Action::Finish(_)) {
            return None;
        }
        if self.lacks_token() {
            return Some(CallAction::FetchToken);
        }
        Some(match self.lease.as_mut()?.before(planned, &self.retry, now)? {
            Precondition::Ask(request) => CallAction::AskJournal(request),
            Precondition::WaitUntil(at) => CallAction::WaitUntil(at),
        })
    }

    fn advance(&mut self, now: Seconds) -> CallAction {
        match self.retry.next(now) {
            Action::RequestAdmission => CallAction::RequestAdmission,
            Action::WaitUntil(at) => CallAction::WaitUntil(at),
            Action::Reconcile => CallAction::Reconcile,
            Action::Send { timeout } => {
                self.state = State::Sending;
                CallAction::Send { timeout }
            }
            Action::Finish(stop) => {
                self.state = State::Ended(End::GaveUp(stop));
                self.poll(now)
            }
        }
    }

    fn ending(&self, end: End) -> Ending {
        match end {
            End::Succeeded | End::Replayed => Ending::Succeeded,
            End::Aborted(Abort::Cancelled) => Ending::Cancelled,
            End::GaveUp(Stop::Unprotected) => Ending::Refused,
            End::GaveUp(Stop::Final | Stop::Replayed) if !self.concerns_every_call() => {
                Ending::Refused
            }
            _ => {
                let earlier = self.lease.as_ref().map_or(0, Lease::earlier_attempts);
                let attempts = earlier.saturating_add(self.retry.attempts());
                let delay = self.retry.limits().backoff.base_delay * f64::from(attempts);
                let stated = self.retry.retry_after().unwrap_or(0.0);
                Ending::Later(delay.min(LONGEST_REDELIVERY_DELAY).max(stated))
            }
        }
    }
}
