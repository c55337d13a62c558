//! The worker: it claims what is due, and runs each write as an ordinary call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use steadycall_journal::{Bid, Claimed, Ending, Journal, Owner, Setback, State};
use steadycall_policy::{History, Limits, Outcome, Role, Seconds};
use tokio::task::JoinSet;

use super::lease::{Lease, bid};
use super::packing::unpack_request;
use super::unusable;
use crate::call::{Call, Step};
use crate::chore::Mailbox;
use crate::hooks::LookupAnswer;
use crate::io::jitter;
use crate::json::KeepText;
use crate::service::Service;
use crate::{Category, Error, ErrorKind, Options, clock};

/// How often an idle worker looks for work.
const POLL: Seconds = 0.2;
const STOP_CHECK: Seconds = 0.05;
const AFTER_JOURNAL_FAULT: Seconds = 1.0;
/// After this many writes in a row were neither applied nor refused, it sends one at a time, ever
/// further apart. Otherwise an outage would put each unprotected write in doubt in turn.
const MOST_TROUBLES: u32 = 8;

/// What one drain did.
#[derive(Default, Serialize)]
pub struct Drained {
    pub delivered: u64,
    pub failed: u64,
    pub in_doubt: u64,
    /// What it left: not yet due, behind a failed or parked write, or another token's.
    pub waiting: u64,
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
    /// Whether to wait for more once the outbox is empty.
    pub forever: bool,
    pub stop_at: Seconds,
    pub mailbox: Mailbox,
}

#[derive(Default)]
struct Shift {
    writes: JoinSet<(Option<State>, Option<Error>)>,
    drained: Drained,
    troubles: u32,
    paused_until: Seconds,
    /// When the journal last answered.
    heard_at: Option<Seconds>,
    error: Option<Error>,
}

impl Worker {
    pub async fn run(self) -> Result<Drained, Error> {
        let (mut shift, stopping) = (Shift::default(), self.mailbox.stopping());
        let mut look_at = 0.0;
        loop {
            let now = clock::now();
            if now >= self.stop_at || shift.error.is_some() {
                stopping.store(true, Ordering::Relaxed);
            }
            let allowed = if shift.troubles < MOST_TROUBLES { self.concurrency } else { 1 };
            let room = allowed.saturating_sub(shift.writes.len());
            if stopping.load(Ordering::Relaxed) {
                if shift.writes.is_empty() {
                    break;
                }
            } else if room > 0 && now >= look_at {
                look_at = match self.look(&mut shift, room, &stopping).await {
                    Ok(Some(wait)) => clock::now() + wait,
                    Ok(None) => break,
                    Err(why) => self.journal_failed(&mut shift, &why),
                };
                continue;
            }
            let patience = clock::duration(STOP_CHECK);
            let mut ended = match shift.writes.is_empty() {
                true => tokio::time::timeout(patience, std::future::pending()).await,
                false => tokio::time::timeout(patience, shift.writes.join_next()).await,
            };
            while let Ok(Some(write)) = ended {
                match write {
                    Ok((state, error)) => self.count(&mut shift, state, error),
                    Err(_) => {
                        let message = "steadycall panicked while delivering a write";
                        shift.error =
                            Some(Error::new(Category::Unavailable, ErrorKind::Internal, message));
                    }
                }
                (ended, look_at) = (Ok(shift.writes.try_join_next()), 0.0);
            }
        }
        if let Some(error) = shift.error {
            return Err(error);
        }
        let waiting = self.left().await.map_err(|why| {
            let Drained { delivered, failed, in_doubt, .. } = shift.drained;
            let mut error = unusable(self.journal.location(), &why);
            error.0.message += &format!(
                " [{delivered} delivered, {failed} failed and {in_doubt} in doubt; \
                 the writes that still wait could not be counted]"
            );
            error
        })?;
        Ok(Drained { waiting, ..shift.drained })
    }

    /// Starts what is due. Gives the time until the next look, or none when the work is over.
    async fn look(
        &self,
        shift: &mut Shift,
        room: usize,
        stopping: &Arc<AtomicBool>,
    ) -> steadycall_journal::Result<Option<Seconds>> {
        let asked_at = clock::now();
        if asked_at >= shift.paused_until {
            let Ok(bid) = bid(self.limits.timeout, self.key_lifetime)
                .map_err(|error| shift.error = Some(error))
            else {
                return Ok(Some(0.0));
            };
            let (claimed, parked, has_more) =
                self.journal.claim(self.owner.clone(), bid.clone(), room).await?;
            // A worker that runs for months must not keep quiet about them until it stops.
            if shift.heard_at.replace(asked_at).is_none()
                && self.forever
                && let Err(why) = self.left().await
            {
                self.mailbox.warn(unusable(self.journal.location(), &why).to_string());
            }
            shift.drained.in_doubt += parked.len() as u64;
            parked.iter().for_each(|id| self.mailbox.warn(fate(&id.operation, State::InDoubt)));
            for claimed in claimed {
                shift.writes.spawn(self.deliver(claimed, bid.clone(), asked_at, stopping.clone()));
            }
            if has_more {
                return Ok(Some(0.0));
            }
        }
        let is_over = !self.forever
            && shift.writes.is_empty()
            && !self.journal.has_work(self.owner.clone()).await?;
        Ok((!is_over).then_some(POLL))
    }

    fn deliver(
        &self,
        claimed: Claimed,
        bid: Bid,
        asked_at: Seconds,
        stopping: Arc<AtomicBool>,
    ) -> impl Future<Output = (Option<State>, Option<Error>)> + use<> {
        let (journal, mailbox) = (self.journal.clone(), self.mailbox.clone());
        let request =
            unpack_request(&self.service, claimed.entry.request.as_deref(), &self.options);
        async move {
            let id = claimed.entry.id.clone();
            let (state, error) = match request {
                Ok(request) => {
                    let lease = Lease::for_worker(journal, id.clone(), bid, stopping);
                    let call = Call::of(request, Some(lease), Role::Worker);
                    call.progress().take_over(&claimed, asked_at);
                    finish(call, &mailbox).await
                }
                Err(error) => {
                    mailbox.warn(format!("operation {:?}: {error}", id.operation));
                    let history = claimed.entry.history;
                    let doubt_since = history.doubt_since.map(|since| since - claimed.now);
                    let problem = Some(error.message.as_str().into());
                    let ending = Ending {
                        setback: Some(Setback::Refused),
                        attempts: 0,
                        reply: None,
                        problem,
                    };
                    let ended = journal.end(
                        id.clone(),
                        bid.holder,
                        History { doubt_since, ..history },
                        ending,
                    );
                    let state = ended.await.unwrap_or_else(|why| {
                        mailbox.warn(unusable(journal.location(), &why).to_string());
                        None
                    });
                    (state, Some(error))
                }
            };
            if let Some(state @ (State::Failed | State::InDoubt)) = state {
                mailbox.warn(fate(&id.operation, state));
            }
            (state, error)
        }
    }

    fn count(&self, shift: &mut Shift, state: Option<State>, error: Option<Error>) {
        let Drained { delivered, failed, in_doubt, .. } = &mut shift.drained;
        *delivered += u64::from(error.is_none());
        *failed += u64::from(state == Some(State::Failed));
        *in_doubt += u64::from(state == Some(State::InDoubt));
        let was_answered =
            |error: &Error| state == Some(State::Failed) || error.outcome == Some(Outcome::Partial);
        let Some(error) = error.filter(|error| !was_answered(error)) else {
            shift.troubles = 0;
            shift.paused_until = 0.0;
            return;
        };
        shift.troubles = shift.troubles.saturating_add(1);
        if error.concerns_every_call {
            shift.troubles = shift.troubles.max(MOST_TROUBLES);
        }
        if shift.troubles >= MOST_TROUBLES && shift.writes.is_empty() {
            let beyond = (shift.troubles - MOST_TROUBLES).saturating_sub(self.concurrency as u32);
            shift.paused_until = clock::now() + self.limits.backoff.wait(beyond + 1, &mut jitter());
        }
        if error.concerns_every_call && !self.forever {
            shift.error.get_or_insert(error);
        }
    }

    /// A journal that has worked is waited for: by a drain, until `deadline`. Gives the time of
    /// the next look.
    fn journal_failed(&self, shift: &mut Shift, why: &steadycall_journal::Error) -> Seconds {
        let (error, now) = (unusable(self.journal.location(), why), clock::now());
        match shift.heard_at {
            Some(at) if !why.is_setup() && (self.forever || now - at < self.limits.deadline) => {
                self.mailbox.warn(error.to_string());
            }
            _ => shift.error = Some(error),
        }
        now + AFTER_JOURNAL_FAULT
    }

    /// Counts the writes that still wait, and warns of any that are another token's.
    async fn left(&self) -> steadycall_journal::Result<u64> {
        let backlog = self.journal.backlog(self.owner.clone()).await?;
        if backlog.foreign > 0 {
            self.mailbox.warn(format!(
                "{} writes were enqueued under another token, and were not sent; if the token was \
                 rotated, run `steadycall journal adopt`; if that is another shop, set {}",
                backlog.foreign,
                self.service.options.dialect.spell("account")
            ));
        }
        Ok(backlog.waiting + backlog.foreign)
    }
}

async fn finish(mut call: Call, mailbox: &Mailbox) -> (Option<State>, Option<Error>) {
    loop {
        match call.step(&mut KeepText) {
            Step::Io(io) => {
                if io.awaits_token() {
                    mailbox.ring();
                }
                io.run().await;
            }
            Step::Token(_) => {}
            Step::Failed(attempt) => mailbox.log(attempt),
            Step::Reconcile => {
                call.looked_up(LookupAnswer::default());
            }
            Step::Done(result) => {
                return (
                    call.progress().lease.as_ref().and_then(|lease| lease.left_in()),
                    result.err(),
                );
            }
        }
    }
}

fn fate(operation: &str, state: State) -> String {
    let fate = if state == State::Failed { "was refused" } else { "is parked as in doubt" };
    format!("operation {operation:?} {fate}; see `steadycall journal show`")
}
