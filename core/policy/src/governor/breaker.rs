//! The retry budget and the circuit breaker, which spare an operation that is failing.
//!
//! Each operation has its own. A failure without a reply, or through a proxy, may be the client's
//! own fault, so it counts only against clients with the same settings.

use serde::{Deserialize, Serialize};

use super::{AdmissionRequest, Answer, Caller, Observation, Reason, Role};
use crate::Seconds;

/// A retry that fails costs one token, and any success earns one. Retries that were already in
/// flight can run up a debt of the same size.
pub(super) const FULL_BUDGET: i32 = 6;
/// For this long after a success, a call's first retry needs no token. Otherwise requests that
/// always fail would use up the retries of those that met a passing fault.
const WORKING_FOR: Seconds = 3.0;
/// Such retries are limited to one in this time, with up to a full budget's worth at once.
const FREE_RETRY_INTERVAL: Seconds = 0.4;
/// The breaker opens when this many calls have failed, with nothing served between...
const FAILED_CALLS: u32 = 3;
/// ...and their first attempts were sent over at least this long.
const SUSTAINED_FOR: Seconds = 6.0;
/// How often a call is let through, to find out whether the operation has recovered.
const PROBE_INTERVAL: Seconds = 1.0;
/// When several breakers are open they share that allowance, but none waits longer than this.
/// Nor does a request that has already failed, while new ones take the probes.
const LONGEST_PROBE_INTERVAL: Seconds = 5.0;
/// After an outage of this length, a call's retries are unlikely to outlast it.
const LONG_OUTAGE: Seconds = 60.0;
/// Failures that are further apart than this are not one outage.
const MEMORY: Seconds = 60.0;
/// These bound the state. When there are too many breakers, further operations share one.
const MOST_BREAKERS: usize = 16;
const MOST_FAILED_REQUESTS: usize = 32;
const ALL_OTHER_OPERATIONS: u64 = u64::MAX;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Breakers(Vec<Breaker>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Breaker {
    pub operation: u64,
    /// None if it is for all clients.
    pub client: Option<u32>,
    pub tokens: i32,
    last_failed: Seconds,
    outage: Option<Outage>,
    /// When a new request was last sent, and when one that had already failed was.
    last_new: Seconds,
    last_repeat: Seconds,
    failed_requests: Vec<u32>,
    /// The time up to which retries without a token have been given out.
    free_retries_until: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Outage {
    first_sent: Seconds,
    failed_calls: u32,
    is_open: bool,
}

/// Why a call may not be sent, and what it should do instead.
pub(super) struct Barred {
    pub reason: Reason,
    pub next_probe_in: Seconds,
    pub advice: Advice,
}

pub(super) enum Advice {
    /// An answer that may let the call go is due soon.
    AwaitProbe,
    /// Nothing has been served since the call began.
    AwaitRecovery,
    Skip,
    GiveUp,
}

impl Breakers {
    pub fn iter(&self) -> impl Iterator<Item = &Breaker> {
        self.0.iter()
    }

    pub fn is_calm(&self, operation: u64) -> bool {
        self.0.len() < MOST_BREAKERS && self.0.iter().all(|it| it.operation != operation)
    }

    pub fn forget_old_failures(&mut self, now: Seconds) {
        self.0.retain(|breaker| now - breaker.last_failed <= MEMORY);
    }

    /// `last_served` is when the operation's latest attempt that was served had been sent.
    pub fn check(
        &mut self,
        request: &AdmissionRequest,
        last_served: Option<Seconds>,
        now: Seconds,
    ) -> Result<(), Barred> {
        let open = self.0.iter().filter(|breaker| breaker.is_open()).count();
        let interval = (PROBE_INTERVAL * open.max(1) as f64).min(LONGEST_PROBE_INTERVAL);
        self.of(request.caller)
            .try_for_each(|breaker| breaker.check(request, interval, last_served, now))
    }

    pub fn sent(&mut self, request: &AdmissionRequest, now: Seconds) {
        for breaker in self.of(request.caller) {
            if breaker.tokens <= 0 && request.is_first_retry() {
                breaker.free_retries_until =
                    breaker.free_retries_until.max(now) + FREE_RETRY_INTERVAL;
            }
            if breaker.is_repeat(request) {
                breaker.last_repeat = now;
            } else {
                breaker.last_new = now;
            }
        }
    }

    pub fn failed(&mut self, observation: &Observation, sent_at: Seconds, now: Seconds) {
        let caller = observation.caller;
        let may_be_client = caller.is_proxied || !observation.feedback.has_reply;
        let operation = self.operation_of(caller);
        let client = may_be_client.then_some(caller.client);
        let found = self.0.iter().position(|it| (it.operation, it.client) == (operation, client));
        if found.is_none() && self.0.len() < 2 * MOST_BREAKERS {
            self.0.push(Breaker { operation, client, tokens: FULL_BUDGET, ..Breaker::default() });
        } else if found.is_none() {
            return;
        }
        let index = found.unwrap_or(self.0.len() - 1);
        self.0[index].failed(observation, sent_at, now);
    }

    /// Takes in an attempt that the service answered properly, even if with a throttle.
    pub fn answered(&mut self, observation: &Observation) {
        let caller = observation.caller;
        let mut has_recovered = false;
        for breaker in self.of(caller) {
            has_recovered |= breaker.is_open();
            if breaker.is_open() {
                breaker.tokens = FULL_BUDGET;
            } else if observation.previous == Some(Answer::Failed) {
                // A retry that works cancels any debt.
                breaker.tokens = breaker.tokens.max(0);
            }
            breaker.tokens = breaker.tokens.saturating_add(1).min(FULL_BUDGET);
            breaker.outage = None;
            breaker.failed_requests.retain(|request| *request != caller.request);
        }
        self.0.retain(|breaker| breaker.outage.is_some() || breaker.tokens < FULL_BUDGET);
        if has_recovered {
            // The other operations have probably recovered too, so they may probe at once.
            for breaker in &mut self.0 {
                breaker.last_new -= LONGEST_PROBE_INTERVAL;
                breaker.last_repeat -= LONGEST_PROBE_INTERVAL;
            }
        }
    }

    fn operation_of(&self, caller: Caller) -> u64 {
        let has_own = self.0.iter().any(|breaker| breaker.operation == caller.operation);
        if has_own || self.0.len() < MOST_BREAKERS {
            caller.operation
        } else {
            ALL_OTHER_OPERATIONS
        }
    }

    /// The breakers that apply to a call.
    fn of(&mut self, caller: Caller) -> impl Iterator<Item = &mut Breaker> {
        let operation = self.operation_of(caller);
        self.0.iter_mut().filter(move |breaker| {
            breaker.operation == operation && breaker.client.is_none_or(|it| it == caller.client)
        })
    }
}

impl Breaker {
    pub fn is_open(&self) -> bool {
        self.outage.is_some_and(|outage| outage.is_open)
    }

    /// A request that has already failed may fail on its own account, so it is a poor probe.
    fn is_repeat(&self, request: &AdmissionRequest) -> bool {
        request.previous == Some(Answer::Failed)
            || self.failed_requests.contains(&request.caller.request)
    }

    fn check(
        &self,
        request: &AdmissionRequest,
        interval: Seconds,
        last_served: Option<Seconds>,
        now: Seconds,
    ) -> Result<(), Barred> {
        // The operations that share one are unrelated, so it bars only requests that have failed.
        if self.operation == ALL_OTHER_OPERATIONS && !self.is_repeat(request) {
            return Ok(());
        }
        let has_seen_success = last_served.is_some_and(|sent| sent > now - request.age);
        let has_used_attempts = request.attempts_used > 0;
        let can_wait =
            request.caller.role == Role::BatchItem && (self.is_open() || !has_seen_success);
        let is_working = last_served.is_some_and(|sent| now - sent < WORKING_FOR);
        let is_free_retry = is_working
            && request.is_first_retry()
            && self.free_retries_until - now < f64::from(FULL_BUDGET) * FREE_RETRY_INTERVAL;
        let reason = if self.is_open() {
            Reason::OpenBreaker
        } else if self.tokens <= 0 && request.previous == Some(Answer::Failed) && !is_free_retry {
            Reason::SpentBudget
        } else {
            return Ok(());
        };
        let next_probe = if !self.is_repeat(request) {
            self.last_new + interval
        } else if can_wait && has_used_attempts && request.is_last_attempt {
            // It would lose its item, so it probes only if nothing else does.
            self.last_new.max(self.last_repeat) + LONGEST_PROBE_INTERVAL
        } else if self.is_open() && now - self.last_new < 2.0 * interval {
            self.last_repeat + LONGEST_PROBE_INTERVAL
        } else {
            self.last_repeat + interval
        };
        if now >= next_probe {
            return Ok(());
        }
        let is_long = self.outage.is_some_and(|outage| now - outage.first_sent > LONG_OUTAGE);
        let is_last_chance = has_used_attempts && (request.is_last_attempt || is_long);
        let is_probe_in_flight = self.last_new.max(self.last_repeat) > self.last_failed;
        let has_seen_probe_fail = self.last_failed > now - request.waited;
        let advice = if can_wait {
            Advice::AwaitRecovery
        } else if (is_probe_in_flight || is_last_chance) && !has_seen_probe_fail {
            Advice::AwaitProbe
        } else if is_last_chance {
            Advice::GiveUp
        } else {
            Advice::Skip
        };
        Err(Barred { reason, next_probe_in: next_probe - now, advice })
    }

    fn failed(&mut self, observation: &Observation, sent_at: Seconds, now: Seconds) {
        self.last_failed = now;
        if !self.failed_requests.contains(&observation.caller.request) {
            self.failed_requests.insert(0, observation.caller.request);
            self.failed_requests.truncate(MOST_FAILED_REQUESTS);
        }
        let outage = Outage { first_sent: sent_at, failed_calls: 0, is_open: false };
        let outage = self.outage.get_or_insert(outage);
        if observation.previous == Some(Answer::Failed) {
            self.tokens = self.tokens.saturating_sub(1).max(-FULL_BUDGET);
            return;
        }
        outage.failed_calls = outage.failed_calls.saturating_add(1);
        // By when they were sent, because one short stall can end many calls a timeout later.
        if outage.failed_calls >= FAILED_CALLS && sent_at - outage.first_sent >= SUSTAINED_FOR {
            outage.is_open = true;
        }
    }
}
