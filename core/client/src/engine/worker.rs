//! The worker: it claims what is due, and runs each write as an ordinary call.

use std::sync::Arc;

use serde::Serialize;
use steadycall_journal::rules::Claimed;
use steadycall_journal::{Journal, LeaseRequest, Owner, Release, State};
use steadycall_policy::{Ending, Limits, Outcome, Seconds};
use tokio::task::JoinSet;

use super::call::{Call, Summary, lease_request};
use super::mailbox::Mailbox;
use super::service::Service;
use crate::runtime::{clock, jitter};
use crate::stored::packing::unpack_request;
use crate::stored::unusable;
use crate::{Category, Error, ErrorKind, Options};

/// How often an idle worker looks for work.
const POLL: Seconds = 0.2;
const STOP_CHECK: Seconds = 0.05;
const AFTER_JOURNAL_FAULT: Seconds = 1.0;
/// After this many writes in a row were neither applied nor refused, it sends one at a time, ever
/// further apart. Otherwise an outage would put each unprotected write in doubt in turn.
const MOST_FAILURES: u32 = 8;

/// What one drain did.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Drained {
    pub delivered: u64,
    pub failed: u64,
    pub in_doubt: u64,
    /// What it left: not yet due, behind a failed or parked write, or another token's.
    pub waiting: u64,
}

/// How long a worker goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// Nothing more can be delivered.
    Empty,
    Stopped,
}

pub(super) struct Worker {
    pub service: Arc<Service>,
    pub journal: Journal,
    pub owner: Owner,
    /// For each write's call.
    pub options: Options,
    pub limits: Limits,
    pub concurrency: usize,
    pub key_lifetime: Option<Seconds>,
    pub until: Until,
    pub stop_at: Seconds,
    pub mailbox: Arc<Mailbox>,
}

#[derive(Default)]
struct DrainState {
    writes: JoinSet<(Option<State>, Option<Error>)>,
    drained: Drained,
    failures_in_a_row: u32,
    paused_until: Seconds,
    /// When the journal last answered.
    answered_at: Option<Seconds>,
    error: Option<Error>,
}

impl Worker {
    pub async fn run(self) -> Result<Drained, Error> {
        let mut drain = DrainState::default();
        let mut look_at = 0.0;
        loop {
            let now = clock::now();
            if now >= self.stop_at || drain.error.is_some() {
                self.mailbox.stop();
            }
            let allowed =
                if drain.failures_in_a_row < MOST_FAILURES { self.concurrency } else { 1 };
            let room = allowed.saturating_sub(drain.writes.len());
            if self.mailbox.is_stopping() {
                if drain.writes.is_empty() {
                    break;
                }
            } else if room > 0 && now >= look_at {
                look_at = match self.look(&mut drain, room).await {
                    Ok(Some(wait)) => clock::now() + wait,
                    Ok(None) => break,
                    Err(why) => self.journal_failed(&mut drain, &why),
                };
                continue;
            }
            let timeout = clock::duration(STOP_CHECK);
            let mut ended = if drain.writes.is_empty() {
                tokio::time::timeout(timeout, std::future::pending()).await
            } else {
                tokio::time::timeout(timeout, drain.writes.join_next()).await
            };
            while let Ok(Some(write)) = ended {
                match write {
                    Ok((state, error)) => self.count(&mut drain, state, error),
                    Err(_) => {
                        let message = "steadycall panicked while delivering a write";
                        drain.error =
                            Some(Error::new(Category::Unavailable, ErrorKind::Internal, message));
                    }
                }
                (ended, look_at) = (Ok(drain.writes.try_join_next()), 0.0);
            }
        }
        if let Some(error) = drain.error {
            return Err(error);
        }
        let waiting = self.count_waiting().await.map_err(|why| {
            let Drained { delivered, failed, in_doubt, .. } = drain.drained;
            let mut error = unusable(self.journal.location(), &why);
            error.0.message += &format!(
                " [{delivered} delivered, {failed} failed and {in_doubt} in doubt; \
                 the writes that still wait could not be counted]"
            );
            error
        })?;
        Ok(Drained { waiting, ..drain.drained })
    }

    /// Starts what is due. Gives the time until the next look, or none when the work is over.
    async fn look(
        &self,
        drain: &mut DrainState,
        room: usize,
    ) -> steadycall_journal::Result<Option<Seconds>> {
        let asked_at = clock::now();
        if asked_at >= drain.paused_until {
            let Ok(lease) = lease_request(self.limits.timeout, self.key_lifetime)
                .map_err(|error| drain.error = Some(error))
            else {
                return Ok(Some(0.0));
            };
            let (claimed, parked, has_more) =
                self.journal.claim(self.owner.clone(), lease.clone(), room).await?;
            // A worker that runs for months must not keep quiet about them until it stops.
            if drain.answered_at.replace(asked_at).is_none()
                && self.until == Until::Stopped
                && let Err(why) = self.count_waiting().await
            {
                self.mailbox
                    .warn_about_journal(unusable(self.journal.location(), &why).to_string());
            }
            drain.drained.in_doubt += parked.len() as u64;
            for id in &parked {
                self.mailbox.warn_about_journal(fate(&id.operation, State::InDoubt));
            }
            for claimed in claimed {
                drain.writes.spawn(self.deliver(claimed, lease.clone(), asked_at));
            }
            if has_more {
                return Ok(Some(0.0));
            }
        }
        let is_over = self.until == Until::Empty
            && drain.writes.is_empty()
            && !self.journal.has_work(self.owner.clone()).await?;
        Ok((!is_over).then_some(POLL))
    }

    /// Gives the state that the entry was left in, if that is known, and the call's error.
    fn deliver(
        &self,
        claimed: Claimed,
        lease: LeaseRequest,
        asked_at: Seconds,
    ) -> impl Future<Output = (Option<State>, Option<Error>)> + use<> {
        let (journal, mailbox) = (self.journal.clone(), self.mailbox.clone());
        let (settings, packed) = (&self.service.settings, claimed.entry.request.as_deref());
        let call = unpack_request(settings, packed, &self.options).and_then(|request| {
            let claim = (&claimed, lease.clone(), asked_at);
            Call::for_worker(&self.service, request, claim, mailbox.clone())
        });
        async move {
            let operation = claimed.entry.id.operation.clone();
            let (state, error) = match call {
                Ok(call) => {
                    call.run_in_background().await;
                    let Summary { entry_state, error, .. } = call.summary();
                    (entry_state, error)
                }
                Err(error) => {
                    mailbox.warn_about_journal(format!("operation {operation:?}: {error}"));
                    let problem = Some(error.message.as_str().into());
                    let release =
                        Release { ending: Ending::Refused, attempts: 0, reply: None, problem };
                    let known = claimed.grant().history;
                    let released = journal.release(claimed.entry.id, lease.holder, known, release);
                    let state = released.await.unwrap_or_else(|why| {
                        mailbox.warn_about_journal(unusable(journal.location(), &why).to_string());
                        None
                    });
                    (state, Some(error))
                }
            };
            if let Some(state @ (State::Failed | State::InDoubt)) = state {
                mailbox.warn_about_journal(fate(&operation, state));
            }
            (state, error)
        }
    }

    fn count(&self, drain: &mut DrainState, state: Option<State>, error: Option<Error>) {
        let Drained { delivered, failed, in_doubt, .. } = &mut drain.drained;
        *delivered += u64::from(error.is_none());
        *failed += u64::from(state == Some(State::Failed));
        *in_doubt += u64::from(state == Some(State::InDoubt));
        let was_answered =
            |error: &Error| state == Some(State::Failed) || error.outcome == Some(Outcome::Partial);
        let Some(error) = error.filter(|error| !was_answered(error)) else {
            drain.failures_in_a_row = 0;
            drain.paused_until = 0.0;
            return;
        };
        drain.failures_in_a_row = drain.failures_in_a_row.saturating_add(1);
        if error.concerns_every_call {
            drain.failures_in_a_row = drain.failures_in_a_row.max(MOST_FAILURES);
        }
        if drain.failures_in_a_row >= MOST_FAILURES && drain.writes.is_empty() {
            let beyond =
                (drain.failures_in_a_row - MOST_FAILURES).saturating_sub(self.concurrency as u32);
            drain.paused_until = clock::now() + self.limits.backoff.wait(beyond + 1, &mut jitter());
        }
        if error.concerns_every_call && self.until == Until::Empty {
            drain.error.get_or_insert(error);
        }
    }

    /// A journal that has worked is waited for: by a drain, until `deadline`. Gives the time of
    /// the next look.
    fn journal_failed(&self, drain: &mut DrainState, why: &steadycall_journal::Error) -> Seconds {
        let (error, now) = (unusable(self.journal.location(), why), clock::now());
        match drain.answered_at {
            Some(at)
                if !why.is_setup()
                    && (self.until == Until::Stopped || now - at < self.limits.deadline) =>
            {
                self.mailbox.warn_about_journal(error.to_string());
            }
            _ => drain.error = Some(error),
        }
        now + AFTER_JOURNAL_FAULT
    }

    /// Counts the writes that still wait, and warns of any that are another token's.
    async fn count_waiting(&self) -> steadycall_journal::Result<u64> {
        let backlog = self.journal.backlog(self.owner.clone()).await?;
        if backlog.foreign > 0 {
            self.mailbox.warn_about_journal(format!(
                "{} writes were enqueued under another token, and were not sent; if the token was \
                 rotated, run `steadycall journal adopt`; if that is another shop, set {}",
                backlog.foreign,
                self.service.settings.options.dialect.spell("account")
            ));
        }
        Ok(backlog.waiting + backlog.foreign)
    }
}

fn fate(operation: &str, state: State) -> String {
    let fate = if state == State::Failed { "was refused" } else { "is parked as in doubt" };
    format!("operation {operation:?} {fate}; see `steadycall journal show`")
}
