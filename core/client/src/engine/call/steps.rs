//! Passes between a call's machine and the world: its actions out, and each answer in. Nothing here
//! waits.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_policy::{
    Abort, Admission, AdmissionRequest, CallAction, Effect, End, LookupResult, Observation, Safety,
    Seconds, Subject,
};
use tokio::sync::watch;

use super::state::{CallState, Received, Source, Stage, TokenUse};
use crate::config::hooks::is_miss;
use crate::engine::task::Log;
use crate::engine::tokens::{Availability, TokenRequest};
use crate::engine::verdict::{self, Data, FailedAttempt, Success, Verdict};
use crate::governor_store::GovernorHandle;
use crate::request::Request;
use crate::runtime::{clock, jitter};
use crate::transport::{Exchange, SendGate};
use crate::{Error, ErrorKind, ErrorRecord, Json, Lookup, Notice, NoticeKind};

/// A call's log says why it is held if the wait is at least this long.
const WAIT_WORTH_LOGGING: Seconds = 1.0;
/// How often a waiting call of a worker looks whether the worker is stopping.
const STOP_CHECK: Seconds = 0.1;

/// What a call's I/O waits for next.
pub(super) enum Step {
    Send(Send),
    Admission(Arc<GovernorHandle>, AdmissionRequest),
    Sleep(Seconds),
    Journal,
    /// For the token to change, but no longer than this.
    Token(watch::Receiver<()>, Seconds),
    /// Nothing: it is the host's turn.
    Return,
}

pub(super) struct Send {
    pub request: Arc<Request>,
    pub gate: SendGate,
    pub timeout: Seconds,
    pub needs_new_connection: bool,
    pub data: Data,
}

impl CallState {
    pub fn step(&mut self, now: Seconds) -> Step {
        let is_stopping = self.mailbox.as_ref().is_some_and(|mailbox| mailbox.is_stopping());
        if is_stopping && matches!(self.stage, Stage::Running) && !self.machine.has_ended() {
            self.abort(Abort::Cancelled, ErrorKind::Cancelled, "the worker stopped");
        }
        loop {
            if !self.logs.is_empty() && !self.machine.has_ended() {
                return Step::Return;
            }
            return match self.machine.poll(now) {
                CallAction::Send { timeout } => Step::Send(self.begin_attempt(timeout, now)),
                CallAction::RequestAdmission => match &self.governor {
                    Some(governor) => Step::Admission(
                        governor.clone(),
                        self.machine.retry().admission_request(now),
                    ),
                    None => unreachable!("only a call that has a governor asks it"),
                },
                CallAction::WaitUntil(at) => Step::Sleep(self.longest_sleep(at - now)),
                CallAction::AskJournal(request) => {
                    self.ask_journal(request);
                    continue;
                }
                CallAction::AwaitJournal => Step::Journal,
                CallAction::FetchToken => match self.fetch_token(now) {
                    Some(step) => step,
                    None => continue,
                },
                CallAction::Reconcile => {
                    self.stage = Stage::NeedsLookup;
                    Step::Return
                }
                CallAction::AwaitReply => Step::Return,
                CallAction::Finish(end) => {
                    self.finish(end);
                    Step::Return
                }
            };
        }
    }

    pub fn handle_admission(
        &mut self,
        request: &AdmissionRequest,
        admission: Admission,
        now: Seconds,
    ) {
        // Only a skip draws a random number, and seeding costs a system call.
        let is_skip = matches!(admission, Admission::Skip { .. });
        let mut rng = if is_skip { jitter() } else { SmallRng::seed_from_u64(0) };
        self.machine.handle_admission(admission, now, &mut rng);
        let (what, reason) = match admission {
            Admission::Wait(wait) if request.waited() + wait.expected >= WAIT_WORTH_LOGGING => {
                (format!("is held for about {:.0} s", wait.expected.ceil()), wait.reason)
            }
            Admission::Skip { reason, .. } => ("skips an attempt".into(), reason),
            _ => return,
        };
        if self.governor.as_ref().is_some_and(|governor| governor.should_log(reason)) {
            let (name, origin) = (self.request.name(), self.service.origin());
            self.notify(NoticeKind::Held, format!("{name} to {origin} {what}, because {reason}"));
        }
    }

    /// Returns what the governor is to be told, if there is one.
    pub fn handle_exchange(
        &mut self,
        exchange: Exchange,
        verdict: Verdict,
    ) -> Option<(Arc<GovernorHandle>, Observation)> {
        let Stage::Sending { began, .. } = self.stage else { return None };
        let feedback = verdict::feedback(&self.request, &exchange, &verdict);
        let mut observation = self.machine.retry().observation(feedback, exchange.ended);
        if !feedback.is_routine() {
            observation.label = Some(self.request.name().into());
        }
        match verdict {
            Ok(success) => self.receive(exchange, success, Source::Attempt { began }),
            Err(failed) => {
                if feedback.is_failure() {
                    self.choose_next_connection(&failed);
                }
                self.stage = Stage::Reporting { began, ended: exchange.ended, failed };
            }
        }
        Some((self.governor.clone()?, observation))
    }

    /// Gives the machine the failure that has been reported, if there is one.
    pub fn handle_reported(&mut self, is_paced: bool) {
        if matches!(self.stage, Stage::Reporting { .. })
            && let Stage::Reporting { began, ended, failed } =
                std::mem::replace(&mut self.stage, Stage::Running)
        {
            self.handle_failure(failed, is_paced, began, ended);
        }
    }

    pub fn handle_lookup(&mut self, lookup: Lookup) {
        if !matches!(self.stage, Stage::NeedsLookup) {
            return;
        }
        self.stage = Stage::Running;
        let result = match lookup {
            Lookup::Found(result) if !is_miss(&result) => result,
            Lookup::FoundWithoutResult => Json::from(()),
            Lookup::Absent => return self.machine.handle_lookup(LookupResult::Absent),
            _ => return self.machine.handle_lookup(LookupResult::Unknown),
        };
        self.machine.handle_lookup(LookupResult::Found);
        let success = Success::of_result(result.as_str().as_bytes());
        let exchange =
            Exchange { head: None, body: Ok(result.into_bytes().into()), ended: clock::now() };
        self.receive(exchange, success, Source::Lookup);
    }

    pub fn handle_decoded(&mut self, received: Box<Received>) {
        self.machine.handle_success();
        self.stage = Stage::Over(Some(received));
    }

    pub fn handle_undecodable(&mut self, mut received: Box<Received>) {
        let (Source::Attempt { began }, false) = (received.source, self.machine.has_ended()) else {
            self.stage = Stage::Failed(self.unreadable_result());
            return;
        };
        let (request, exchange) = (&self.request, &received.exchange);
        let verdict = match received.success.data {
            Data::Presumed => verdict::verdict(request, exchange, true, Data::Checked),
            Data::Checked => Err(verdict::undecodable(request, exchange)),
        };
        match verdict {
            Ok(success) => {
                received.success = success;
                self.stage = Stage::Received(received);
            }
            Err(failed) => {
                self.stage = Stage::Running;
                self.handle_failure(failed, false, began, received.exchange.ended);
            }
        }
    }

    pub fn token_request(&self) -> Option<TokenRequest> {
        let tokens = self.service.tokens.as_ref()?;
        tokens.request(self.request.limits.timeout, self.machine.retry().deadline())
    }

    pub fn notify(&mut self, kind: NoticeKind, message: String) {
        self.log(Log::Notice(Notice { kind, message }));
    }

    /// Ends the call, unless it has failed already. Its lease may still have to be released.
    pub fn abort(&mut self, abort: Abort, kind: ErrorKind, cause: &str) {
        // A refusal that has already come leaves no doubt.
        self.handle_reported(false);
        let (has_left, began) = match std::mem::replace(&mut self.stage, Stage::Running) {
            failed @ Stage::Failed(_) => return self.stage = failed,
            Stage::Sending { began, gate } => (gate.close(), Some(began)),
            _ => (true, None),
        };
        let (record, now) = (ErrorRecord::new(kind, cause), clock::now());
        self.machine.abort(abort, has_left, now, &mut jitter());
        if let Some(began) = began {
            let attempt = self.attempt(&record, Some(kind), now - began, None);
            self.failures.attempts.push(attempt);
        }
        self.failures.interruption = Some(Box::new(record));
    }

    /// Releases the lease of a call that has ended.
    pub fn poll_ending(&mut self, context: &mut Context) -> Poll<()> {
        while let Step::Journal = self.step(clock::now()) {
            ready!(self.poll_journal(context));
        }
        Poll::Ready(())
    }

    /// Ends the call although the journal has not answered.
    pub fn end_without_journal(&mut self) {
        match &mut self.journal {
            Some(entry) if matches!(self.stage, Stage::Received(_)) => {
                entry.pending = None;
                self.give_up_on_journal();
            }
            _ => self.stage = Stage::Failed(self.error(None)),
        }
    }

    pub fn take_error(&mut self) -> Error {
        match std::mem::replace(&mut self.stage, Stage::Over(None)) {
            Stage::Failed(error) => error,
            _ => self.error(None),
        }
    }

    fn begin_attempt(&mut self, timeout: Seconds, now: Seconds) -> Send {
        let gate = SendGate::default();
        self.stage = Stage::Sending { began: now, gate: gate.clone() };
        // A journal or a batch must know a write's fate now, however long the host takes to read it.
        let is_watched = self.journal.is_some() || self.mailbox.is_some();
        let must_be_sure = is_watched && self.request.safety != Safety::Read;
        Send {
            request: self.request.clone(),
            gate,
            timeout,
            needs_new_connection: self.failures.needs_new_connection,
            data: if must_be_sure { Data::Checked } else { Data::Presumed },
        }
    }

    fn receive(&mut self, exchange: Exchange, success: Success, source: Source) {
        self.stage = Stage::Received(Box::new(Received { exchange, success, source }));
        // It is recorded at once, before the governor or the host can delay that.
        if self.journal.is_some() {
            self.machine.handle_success();
            self.step(clock::now());
        }
    }

    fn handle_failure(
        &mut self,
        failed: Box<FailedAttempt>,
        is_paced: bool,
        began: Seconds,
        ended: Seconds,
    ) {
        let FailedAttempt { failure, record, .. } = &*failed;
        if let (Subject::Token, TokenUse::Held(token), Some(tokens)) =
            (failure.subject, &self.token, &self.service.tokens)
        {
            tokens.expire(token);
            self.token = TokenUse::Awaited { earlier_failures: tokens.failures() };
        }
        self.machine.handle_failure(failure, is_paced, ended, &mut jitter());
        if matches!(failure.effect, Effect::Partial { .. }) {
            self.failures.partial_data.clone_from(&record.data);
        }
        let wait = self.machine.retry().planned_wait(ended);
        let attempt = self.attempt(record, Some(record.kind), ended - began, wait);
        self.failures.attempts.push(attempt.clone());
        self.failures.last = Some(failed);
        self.log(Log::Attempt(attempt));
    }

    /// After a second fault or a 421, the open connections may lead somewhere bad. But if no new
    /// one could be opened, they are tried again.
    fn choose_next_connection(&mut self, failed: &FailedAttempt) {
        self.failures.faults += 1;
        let is_suspect = self.failures.faults > 1 || failed.record.status == Some(421);
        self.failures.needs_new_connection = is_suspect && failed.failure.effect != Effect::Unsent;
    }

    /// None if the machine has had its answer.
    fn fetch_token(&mut self, now: Seconds) -> Option<Step> {
        let (TokenUse::Awaited { earlier_failures }, Some(tokens)) =
            (&self.token, &self.service.tokens)
        else {
            unreachable!("only a call that lacks its token fetches one")
        };
        let changes = match (tokens.get(*earlier_failures, now), &self.mailbox) {
            (Availability::Ready(token), _) => {
                let headers = Arc::make_mut(&mut Arc::make_mut(&mut self.request).headers);
                headers.insert(&self.service.settings.token_header, token.value.clone());
                self.governor.clone_from(&token.governor);
                self.token = TokenUse::Held(token);
                self.machine.handle_token();
                return None;
            }
            (Availability::Failed(why), _) => {
                let option = self.service.settings.options.dialect.spell("api_key");
                let cause = format!("the function in {option} gave no token: {why}");
                self.failures.interruption =
                    Some(Box::new(ErrorRecord::new(ErrorKind::Token, cause)));
                self.machine.interrupt();
                return None;
            }
            (Availability::Unrequested(_), None) => {
                self.stage = Stage::NeedsToken;
                return Some(Step::Return);
            }
            (Availability::Unrequested(changes), Some(mailbox)) => {
                mailbox.notifier.notify();
                changes
            }
            (Availability::Requested(changes), _) => changes,
        };
        let look_again_at = tokens.look_again_at(self.request.limits.timeout, now);
        let until = look_again_at.min(self.machine.retry().deadline());
        Some(Step::Token(changes, self.longest_sleep(until - now)))
    }

    fn longest_sleep(&self, wanted: Seconds) -> Seconds {
        let is_workers = self.journal.as_ref().is_some_and(|entry| entry.new_entry.is_none());
        if is_workers { wanted.min(STOP_CHECK) } else { wanted }
    }

    fn finish(&mut self, end: End) {
        if matches!(self.stage, Stage::Running) {
            let stop = if let End::GaveUp(stop) = end { Some(stop) } else { None };
            self.stage = Stage::Failed(self.error(stop));
        }
    }
}
