//! What each request of a caller or a worker does to an entry. These are plain functions, so that
//! `tests/simulation` can run them in virtual time. `slot` is the entry's row, if it has one.

use steadycall_policy::{Denial, Ending, Grant, History, JournalAnswer, Seconds};

use crate::entry::{Entry, LeaseRequest, Release, State};
use crate::new_entry::{Clash, NewEntry};
use crate::{Result, Text};

/// An entry under our lease. Unless it [may not be sent](Entry::may_send), it is armed.
#[derive(Clone, Debug)]
pub struct Claimed {
    /// With its history as it was before the lease.
    pub entry: Entry,
    pub now: Seconds,
}

/// The answer to a caller who asks for an entry.
#[derive(Clone, Debug)]
pub enum Acquired {
    Claimed(Claimed),
    HeldElsewhere,
    /// It waits behind an earlier write of its group.
    Blocked,
    /// It is done, discarded or parked.
    Over(Entry),
    Clash(Clash),
}

/// What a worker does with an entry that is due.
pub enum Due {
    Claimed(Box<Claimed>),
    Parked,
    Postponed,
}

/// A caller's request for an entry. It may be run again, if the answer to its commit is lost.
pub struct Acquisition {
    pub new_entry: NewEntry,
    pub lease: LeaseRequest,
    pub can_reconcile: bool,
    /// What the last run took.
    claimed: Option<Claimed>,
}

impl Acquisition {
    pub fn new(new_entry: NewEntry, lease: LeaseRequest, can_reconcile: bool) -> Self {
        Self { new_entry, lease, can_reconcile, claimed: None }
    }

    pub fn run(
        &mut self,
        slot: &mut Option<Entry>,
        is_blocked: bool,
        now: Seconds,
    ) -> Result<Acquired> {
        let entry = match Entry::admit(slot, &self.new_entry, now) {
            Ok(entry) => entry,
            Err(clash) => return Ok(Acquired::Clash(clash)),
        };
        // The commit went through, and only its answer was lost.
        self.claimed.take_if(|_| entry.holder() != Some(&self.lease.holder));
        if let Some(claimed) = &self.claimed {
            return Ok(Acquired::Claimed(claimed.clone()));
        }
        let can_be_settled = entry.may_send(now) || (self.can_reconcile && !entry.history.partial);
        Ok(match entry.state(now) {
            State::Done | State::Discarded => Acquired::Over(entry.clone()),
            State::InDoubt if !can_be_settled => Acquired::Over(entry.clone()),
            State::Sending => Acquired::HeldElsewhere,
            _ if is_blocked => Acquired::Blocked,
            _ => Acquired::Claimed(self.claimed.insert(take(entry, &self.lease, now)?).clone()),
        })
    }

    pub fn claimed(&self) -> Option<&Claimed> {
        self.claimed.as_ref()
    }

    /// Ends the lease that a run may have taken, after its caller has been given an error.
    pub fn undo(&self, slot: &mut Option<Entry>, now: Seconds) {
        let Some(claimed) = &self.claimed else { return };
        let nothing =
            Release { ending: Ending::Cancelled, attempts: 0, reply: None, problem: None };
        release(slot, &self.lease.holder, claimed.entry.history.shifted_by(-now), nothing, now);
    }
}

impl Claimed {
    pub fn grant(&self) -> Grant {
        Grant {
            history: self.entry.history.shifted_by(-self.now),
            key_lifetime: self.entry.protection(),
            is_armed: self.entry.may_send(self.now),
            earlier_attempts: self.entry.attempts,
        }
    }
}

impl Acquired {
    pub fn answer(&self) -> JournalAnswer {
        match self {
            Self::Claimed(claimed) => JournalAnswer::Granted(claimed.grant()),
            Self::HeldElsewhere => JournalAnswer::HeldElsewhere,
            Self::Blocked => JournalAnswer::Denied(Denial::BehindGroup),
            Self::Over(entry) if entry.state == State::Done => JournalAnswer::Done,
            Self::Over(_) | Self::Clash(_) => JournalAnswer::Denied(Denial::Closed),
        }
    }
}

pub fn enqueue(
    slot: &mut Option<Entry>,
    new_entry: &NewEntry,
    now: Seconds,
) -> std::result::Result<Entry, Clash> {
    let entry = Entry::admit(slot, new_entry, now)?;
    entry.queued |= matches!(entry.state, State::Pending | State::Sending);
    Ok(entry.clone())
}

pub fn claim(
    entry: &mut Entry,
    lease: &LeaseRequest,
    is_blocked: bool,
    now: Seconds,
) -> Result<Due> {
    if !entry.may_send(now) {
        entry.park();
        return Ok(Due::Parked);
    }
    if is_blocked {
        entry.postpone(now);
        return Ok(Due::Postponed);
    }
    entry.queued = true;
    Ok(Due::Claimed(Box::new(take(entry, lease, now)?)))
}

/// Returns false if another has taken the entry.
pub fn renew(
    slot: &mut Option<Entry>,
    lease: &LeaseRequest,
    known: History,
    arms: bool,
    now: Seconds,
) -> bool {
    let Some(entry) = behind_fence(slot, &lease.holder, known, now) else { return false };
    entry.renew(lease.duration, arms, now);
    true
}

/// Returns the entry's new state, unless another has taken it.
pub fn release(
    slot: &mut Option<Entry>,
    holder: &Text,
    known: History,
    release: Release,
    now: Seconds,
) -> Option<State> {
    Some(behind_fence(slot, holder, known, now)?.end(release, now))
}

fn take(entry: &mut Entry, lease: &LeaseRequest, now: Seconds) -> Result<Claimed> {
    let history = entry.take(lease, now)?;
    Ok(Claimed { entry: Entry { history, ..entry.clone() }, now })
}

/// The entry if `holder` still has it, with what the holder knows written in.
fn behind_fence<'a>(
    slot: &'a mut Option<Entry>,
    holder: &Text,
    known: History,
    now: Seconds,
) -> Option<&'a mut Entry> {
    let entry = slot.as_mut().filter(|entry| entry.holder() == Some(holder))?;
    entry.learn(known.shifted_by(now));
    Some(entry)
}
