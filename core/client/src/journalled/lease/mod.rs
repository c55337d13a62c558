//! Keeps one call and its entry in step: nothing leaves unless the entry is ours, and says so.

mod answers;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use steadycall_journal::{
    Begun, Bid, Draft, Ending, Id, Journal, Pending, Setback, State, Text, random_key,
};
use steadycall_policy::{Action, History, Machine, Outcome, Safety, Seconds, Stop};

use super::failure;
use super::packing::{pack_refusal, pack_reply};
use crate::io::Progress;
use crate::request::Request;
use crate::transport::{Exchange, Fault, Head};
use crate::{Category, Error, ErrorKind, clock};

/// A lease lasts this much longer than an attempt may.
const MARGIN: Seconds = 8.0;
/// An attempt begins only this soon after a renewal, so it ends well inside the lease.
const FRESH: Seconds = MARGIN / 2.0;
/// Through a longer wait the entry says that nothing left, at the cost of two more commits.
const LONGEST_ARMED_WAIT: Seconds = 0.25;
/// How often to look at an entry that another holds.
const POLL: (Seconds, Seconds) = (0.005, 0.25);
const STOP_CHECK: Seconds = 0.1;
/// The longest that a write's own failures put it off.
const LONGEST_DELAY: Seconds = 300.0;

pub(crate) struct Lease {
    journal: Journal,
    id: Id,
    bid: Bid,
    holder: Holder,
    hold: Hold,
    /// What we asked of the journal, and when.
    awaited: Option<(Awaited, Seconds)>,
    /// How often it has asked for the entry.
    requests: u32,
    earlier_attempts: u32,
    /// The journal's reason for ending the call before it sent anything.
    pub refusal: Option<Error>,
    /// For the log.
    pub warning: Option<String>,
    pub replayed: bool,
}

enum Holder {
    /// It waits for the result, whoever gets it.
    Caller {
        draft: Arc<Draft>,
        since: Seconds,
    },
    Worker {
        stopping: Arc<AtomicBool>,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Unasked,
    Busy {
        ask_at: Seconds,
    },
    /// `armed` has the number of attempts when the entry was last marked as about to be sent.
    Held {
        since: Seconds,
        armed: Option<u32>,
    },
    /// With the state that we left it in, if we did.
    Over(Option<State>),
}

enum Awaited {
    Begun(Pending<Begun>),
    Renewed(Pending<bool>, bool),
    Ended(Pending<Option<State>>),
}

/// What a call's I/O does next.
pub(crate) enum Tending {
    /// What the machine says.
    Go,
    Await,
    SleepUntil(Seconds),
    /// Back to the host.
    Return,
}

impl Lease {
    pub fn for_caller(request: &Request, draft: Arc<Draft>) -> Result<Self, Error> {
        let book = request.service.book("operation_id")?;
        let bid = bid(request.limits.timeout, draft.key_lifetime)?;
        Ok(Self::new(
            book.journal(),
            draft.id.clone(),
            bid,
            Holder::Caller { draft, since: clock::now() },
        ))
    }

    pub(super) fn for_worker(
        journal: Journal,
        id: Id,
        bid: Bid,
        stopping: Arc<AtomicBool>,
    ) -> Self {
        Self::new(journal, id, bid, Holder::Worker { stopping })
    }

    fn new(journal: Journal, id: Id, bid: Bid, holder: Holder) -> Self {
        Self {
            journal,
            id,
            bid,
            holder,
            hold: Hold::Unasked,
            awaited: None,
            requests: 0,
            earlier_attempts: 0,
            refusal: None,
            warning: None,
            replayed: false,
        }
    }

    /// What its lines in the log begin with.
    pub fn label(&self) -> String {
        format!("operation {:?}: ", self.id.operation)
    }

    pub fn is_awaiting(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn is_callers(&self) -> bool {
        matches!(self.holder, Holder::Caller { .. })
    }

    pub fn is_held(&self) -> bool {
        matches!(self.hold, Hold::Held { .. })
    }

    /// Whether the entry is ours, or is about to be.
    pub fn is_open(&self) -> bool {
        self.is_held() || matches!(self.awaited, Some((Awaited::Begun(_), _)))
    }

    pub fn left_in(&self) -> Option<State> {
        if let Hold::Over(state) = self.hold { state } else { None }
    }

    pub fn succeeded(&mut self, request: &Request, head: &Head, body: &[u8], machine: &Machine) {
        self.done(pack_reply(request, head, body), machine);
    }

    pub fn done(&mut self, reply: Text, machine: &Machine) {
        let attempts = machine.attempts();
        self.end(Ending { setback: None, attempts, reply: Some(reply), problem: None }, machine);
    }

    /// Records a failure, or makes the error say why it is not ours to record.
    pub fn failed(
        &mut self,
        error: &mut Error,
        stop: Option<Stop>,
        request: &Request,
        machine: &Machine,
    ) {
        error.0.safe_to_repeat = true;
        if !self.is_held() {
            error.0.idempotency_key.take_if(|_| machine.attempts() == 0);
            if self.hold != Hold::Unasked || self.is_awaiting() {
                error.put_in_doubt("it is in other hands, or was just finished");
            }
            return;
        }
        let attempts = machine.attempts();
        let own_delay =
            request.limits.backoff.base_delay * f64::from(self.earlier_attempts + attempts);
        let setback = match stop {
            _ if error.kind == ErrorKind::Cancelled => Setback::Cancelled,
            Some(Stop::Final | Stop::Replayed) if !error.concerns_every_call => Setback::Refused,
            Some(Stop::Unprotected) => Setback::Refused,
            _ => Setback::Later(own_delay.min(LONGEST_DELAY).max(error.retry_after.unwrap_or(0.0))),
        };
        // The error's own message may quote variables.
        let last =
            error.attempts.last().map(|attempt| attempt.message.trim_start_matches(&self.label()));
        let problem = last.map(Into::into);
        let reply = pack_refusal(request, error);
        self.end(Ending { setback: Some(setback), attempts, reply, problem }, machine);
    }

    /// A write that a worker may yet send must not be reported as not applied.
    pub fn confirm(&self, error: &mut Error) {
        match self.hold {
            _ if error.outcome != Some(Outcome::NotApplied) || !self.is_callers() => {}
            Hold::Over(None) => {
                error.put_in_doubt("the journal did not record that, so a worker may yet send it")
            }
            Hold::Over(Some(State::Pending)) => {
                error.put_in_doubt("it stays in the outbox, so a worker will send it")
            }
            _ => {}
        }
    }

    fn end(&mut self, ending: Ending, machine: &Machine) {
        if self.is_held() {
            let (id, holder) = (self.id.clone(), self.bid.holder.clone());
            let ended = self.journal.end(id, holder, known(machine), ending);
            (self.hold, self.awaited) =
                (Hold::Over(None), Some((Awaited::Ended(ended), clock::now())));
        }
    }

    fn ask(&mut self, awaited: Awaited, now: Seconds) -> Tending {
        self.awaited = Some((awaited, now));
        Tending::Await
    }

    fn renew(&mut self, armed: bool, machine: &Machine, now: Seconds) -> Tending {
        let renewed = self.journal.renew(self.id.clone(), self.bid.clone(), known(machine), armed);
        self.ask(Awaited::Renewed(renewed, armed), now)
    }

    fn tend(&mut self, machine: &Machine, request: &Request, now: Seconds) -> Tending {
        match (self.hold, machine.clone().next(now), &self.holder) {
            (Hold::Over(_), ..) | (_, Action::Reconcile | Action::Finish(_), _) => Tending::Return,
            (Hold::Held { since, armed }, Action::Send { .. }, _) => match armed {
                Some(_) if now - since < FRESH => Tending::Go,
                _ => self.renew(true, machine, now),
            },
            (Hold::Held { since, armed }, Action::WaitUntil(at), holder) => {
                let renew_at = since + self.bid.lease / 2.0;
                let overstates = machine.history().doubt_since.is_none()
                    && armed.is_some_and(|attempts| {
                        attempts < machine.attempts() || at - since > LONGEST_ARMED_WAIT
                    });
                let look_at =
                    if let Holder::Worker { .. } = holder { now + STOP_CHECK } else { at };
                match overstates || now >= renew_at {
                    true => self.renew(false, machine, now),
                    false => Tending::SleepUntil(at.min(renew_at).min(look_at)),
                }
            }
            (Hold::Held { .. }, Action::RequestAdmission, _) => Tending::Go,
            (Hold::Busy { ask_at }, ..) if now < ask_at => Tending::SleepUntil(ask_at),
            (_, _, Holder::Caller { draft, .. }) => {
                let can_reconcile =
                    matches!(request.safety, Safety::Write { can_reconcile: true, .. });
                // The journal may yet undo an earlier request, and must not take this one for it.
                self.requests += 1;
                let name = self.bid.holder.split('.').next().unwrap_or_default();
                self.bid.holder = format!("{name}.{}", self.requests).into();
                let begun =
                    self.journal.begin(Draft::clone(draft), self.bid.clone(), can_reconcile);
                self.ask(Awaited::Begun(begun), now)
            }
            (_, _, Holder::Worker { .. }) => Tending::Return,
        }
    }

    fn busy(&mut self, now: Seconds) {
        match self.holder {
            Holder::Caller { since, .. } => {
                self.hold =
                    Hold::Busy { ask_at: now + ((now - since) / 4.0).clamp(POLL.0, POLL.1) };
            }
            Holder::Worker { .. } => {
                self.refuse(failure(Category::Unavailable, "another worker took it over".into()));
            }
        }
    }

    fn refuse(&mut self, error: Error) {
        (self.hold, self.refusal) = (Hold::Over(None), Some(error));
    }
}

impl Progress {
    pub fn tend(&mut self, now: Seconds) -> Tending {
        let Some(lease) = &mut self.lease else { return Tending::Go };
        if matches!(&lease.holder, Holder::Worker { stopping } if stopping.load(Ordering::Relaxed))
        {
            let stopped =
                || Exchange::faulty(Fault::new(ErrorKind::Cancelled, "the worker stopped"));
            self.result.get_or_insert_with(stopped);
        }
        if self.abandoned || self.result.is_some() {
            return Tending::Return;
        }
        lease.tend(&self.machine, &self.request, now)
    }
}

pub(super) fn bid(timeout: Seconds, key_lifetime: Option<Seconds>) -> Result<Bid, Error> {
    let holder = random_key().map_err(|why| Error::input(why.to_string()))?.into();
    Ok(Bid { holder, lease: timeout + MARGIN, key_lifetime })
}

/// The machine's history, by a clock on which it is now zero.
fn known(machine: &Machine) -> History {
    let history = machine.history();
    History { doubt_since: history.doubt_since.map(|since| since - clock::now()), ..history }
}
