//! One operation's record, and every way that it may change. Times are the database's.

use serde::{Deserialize, Serialize};
use steadycall_policy::{Ending, History, Seconds};

use crate::key::random_key;
use crate::{Result, Text};

/// How long a write behind another of its group is passed over, unless that one wakes it. The
/// wake can miss only a write that was enqueued at the same moment.
const POSTPONED: (Seconds, Seconds) = (5.0, 3600.0);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    pub operation: Text,
    /// Stands for the endpoint and the account.
    pub scope: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It waits for a worker.
    Pending,
    /// Somebody holds its lease.
    Sending,
    Done,
    /// It was not applied, and will not be sent unless somebody asks again.
    Failed,
    /// It may have been applied, and is parked until that is settled.
    InDoubt,
    /// A person gave it up.
    Discarded,
}

/// The terms on which an entry is to be held.
#[derive(Clone, Debug)]
pub struct LeaseRequest {
    /// The fence: only its owner may write to the entry, until another takes it.
    pub holder: Text,
    pub duration: Seconds,
    /// Protects a write whose own caller did not know that the service honours keys.
    pub key_lifetime: Option<Seconds>,
}

/// What a holder records as it gives up its lease.
#[derive(Clone, Debug)]
pub struct Release {
    pub ending: Ending,
    pub attempts: u32,
    /// The result, or a partial answer.
    pub reply: Option<Text>,
    pub problem: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The order of arrival; zero until it is stored.
    pub seq: i64,
    pub id: Id,
    pub credential: Text,
    pub origin: Text,
    pub group: Option<Text>,
    pub content: Text,
    /// None once pruned, or when bodies were not asked for.
    pub request: Option<Text>,
    /// Whether it is the outbox's to deliver, rather than a caller's who waits for it.
    pub queued: bool,
    pub(crate) state: State,
    pub key: Option<Text>,
    pub(crate) key_lifetime: Option<Seconds>,
    pub attempts: u32,
    pub history: History,
    pub(crate) holder: Option<Text>,
    /// When a worker may next look at it, which for a held entry is the end of the lease.
    pub due_at: Option<Seconds>,
    pub reply: Option<Text>,
    pub problem: Option<Text>,
    pub created_at: Seconds,
    pub updated_at: Seconds,
}

impl Entry {
    /// Leases lapse and keys die without anybody writing that down.
    pub fn state(&self, now: Seconds) -> State {
        match self.state {
            State::Sending if self.due_at.is_some_and(|end| end > now) => State::Sending,
            State::Sending | State::Pending if self.may_send(now) => State::Pending,
            State::Sending | State::Pending => State::InDoubt,
            state => state,
        }
    }

    /// The token of whoever holds it, or held it when it was parked.
    pub fn holder(&self) -> Option<&Text> {
        self.holder.as_ref()
    }

    /// How long the service remembers its key, if it does.
    pub fn protection(&self) -> Option<Seconds> {
        self.key_lifetime.filter(|lifetime| *lifetime > 0.0)
    }

    pub fn may_send(&self, now: Seconds) -> bool {
        !self.history.could_write_twice(self.protection(), now)
    }

    /// Whether it is stored in the outbox, and nobody has tried it yet.
    pub(crate) fn is_unsent(&self) -> bool {
        self.seq != 0
            && self.queued
            && self.state == State::Pending
            && self.attempts == 0
            && self.history == History::default()
    }

    /// Hands it to the outbox, unless it is finished or parked.
    pub(crate) fn queue_again(&mut self, now: Seconds) {
        if self.state == State::Failed {
            // The service may have stored the refusal under the old key.
            self.key = None;
            self.history = History::default();
            self.problem = None;
            self.settle(State::Pending, Some(now));
        }
        self.queued |= matches!(self.state, State::Pending | State::Sending);
    }

    /// The group, for as long as the entry holds up those behind it.
    pub(crate) fn open_group(&self) -> Option<&Text> {
        self.group.as_ref().filter(|_| !matches!(self.state, State::Done | State::Discarded))
    }

    /// Gives the lease to the requester, and returns the history until now.
    pub(crate) fn take(&mut self, lease_request: &LeaseRequest, now: Seconds) -> Result<History> {
        // No setting can protect a write after the fact.
        if self.history.doubt_since.is_none() {
            self.key_lifetime = self.key_lifetime.or(lease_request.key_lifetime);
            if self.protection().is_some() && self.key.is_none() {
                self.key = Some(random_key()?.into());
            }
        }
        let history = self.history;
        self.holder = Some(lease_request.holder.clone());
        self.renew(lease_request.duration, self.may_send(now), now);
        Ok(history)
    }

    /// With `armed`, a request may leave during the lease, so it is written down as in doubt.
    pub(crate) fn renew(&mut self, lease: Seconds, armed: bool, now: Seconds) {
        (self.state, self.due_at) = (State::Sending, Some(now + lease));
        if armed {
            self.history.first_sent.get_or_insert(now);
            self.history.doubt_since = self.due_at;
        }
    }

    /// Replaces the worst case by what the holder knows.
    pub(crate) fn learn(&mut self, known: History) {
        self.history =
            History { first_sent: known.first_sent.and(self.history.first_sent), ..known };
    }

    pub(crate) fn end(&mut self, release: Release, now: Seconds) -> State {
        let Release { ending, attempts, reply, problem } = release;
        let in_doubt = self.history.doubt_since.is_some();
        let (state, wait) = match ending {
            Ending::Succeeded => (State::Done, None),
            _ if !self.may_send(now) => (State::InDoubt, None),
            Ending::Later(wait) if self.queued || in_doubt => (State::Pending, Some(wait)),
            Ending::Cancelled if self.queued => (State::Pending, Some(0.0)),
            _ if in_doubt => (State::InDoubt, None),
            _ => (State::Failed, None),
        };
        self.settle(state, wait.map(|wait| now + wait));
        self.attempts = self.attempts.saturating_add(attempts);
        self.reply = reply.or(self.reply.take().filter(|_| state != State::Done));
        self.problem = problem.or(self.problem.take().filter(|_| state != State::Done));
        state
    }

    /// The holder stays: if it was only paused, it alone can still tell what happened.
    pub(crate) fn park(&mut self) {
        (self.state, self.due_at) = (State::InDoubt, None);
    }

    pub(crate) fn postpone(&mut self, now: Seconds) {
        self.due_at = Some(now + (now - self.created_at).clamp(POSTPONED.0, POSTPONED.1));
    }

    pub(crate) fn settle(&mut self, state: State, due_at: Option<Seconds>) {
        (self.state, self.due_at, self.holder) = (state, due_at, None);
    }
}
