//! What callers and workers ask of a journal.

use steadycall_policy::{History, Seconds};

use crate::database::{Row, Value};
use crate::keeper::Needs;
use crate::rows::time;
use crate::transaction::Transaction;
use crate::{Bid, Clash, Draft, Ending, Entry, Id, Journal, Pending, Result, State, Text};

/// A reply is given up after this many failures to record it, for its size may be the cause.
const TRIES_WITH_LARGE_REPLY: u32 = 1;
const LARGE_REPLY: usize = 1 << 20;

/// Whose entries a worker may send.
#[derive(Clone, Debug)]
pub struct Owner {
    pub scope: Text,
    /// None if the scope names the shop.
    pub credential: Option<Text>,
}

/// An entry under our lease. Unless it [may not be sent](Entry::may_send), it is armed.
#[derive(Clone, Debug)]
pub struct Claimed {
    /// With its history as it was before the lease.
    pub entry: Entry,
    pub now: Seconds,
}

pub enum Begun {
    Claimed(Claimed),
    /// It is held by another, or waits behind an earlier write of its group.
    Busy,
    /// It is done, discarded or parked.
    Over(Entry),
    Clash(Clash),
}

/// What is left for a worker.
pub struct Backlog {
    /// Whether any entry can still be delivered without a person's help.
    pub has_work: bool,
    /// Those unfinished that wait for that, or stand behind a failed or parked one.
    pub waiting: u64,
    /// Those that another token enqueued.
    pub foreign: u64,
}

impl Journal {
    /// Gives the entry, and its state.
    pub fn enqueue(&self, draft: Draft) -> Pending<std::result::Result<(Entry, Seconds), Clash>> {
        self.ask(Needs::Entry(draft.id.clone()), move |transaction, _| {
            let now = transaction.now;
            Ok(Entry::admit(transaction.entry(&draft.id)?, &draft, now).map(|entry| {
                entry.queued |= matches!(entry.state, State::Pending | State::Sending);
                (entry.clone(), now)
            }))
        })
    }

    /// Records a write that its caller is about to send, or finds what became of it.
    pub fn begin(&self, draft: Draft, bid: Bid, can_reconcile: bool) -> Pending<Begun> {
        let mut earlier: Option<Claimed> = None;
        self.ask(Needs::Entry(draft.id.clone()), move |transaction, _| {
            let (now, is_blocked) = (transaction.now, transaction.is_blocked(&draft.id)?);
            let entry = match Entry::admit(transaction.entry(&draft.id)?, &draft, now) {
                Ok(entry) => entry,
                Err(clash) => return Ok(Begun::Clash(clash)),
            };
            // The commit went through, and only its answer was lost.
            if let Some(claimed) = earlier.take().filter(|_| entry.is_held_by(&bid.holder)) {
                return Ok(Begun::Claimed(earlier.insert(claimed).clone()));
            }
            let can_be_settled = entry.may_send(now) || (can_reconcile && !entry.history.partial);
            Ok(match entry.state(now) {
                State::Done | State::Discarded => Begun::Over(entry.clone()),
                State::InDoubt if !can_be_settled => Begun::Over(entry.clone()),
                State::Sending => Begun::Busy,
                _ if is_blocked => Begun::Busy,
                _ => Begun::Claimed(earlier.insert(claim(entry, &bid, now)?).clone()),
            })
        })
    }

    /// Takes up to `most` entries that are due. Also gives those that it found in doubt and
    /// parked, and whether to ask again at once.
    pub fn claim(
        &self,
        owner: Owner,
        bid: Bid,
        most: usize,
    ) -> Pending<(Vec<Claimed>, Vec<Id>, bool)> {
        self.ask(Needs::Writing, move |transaction, _| {
            let (now, (own, mut parameters)) = (transaction.now, owner.condition());
            parameters.extend([time(Some(now)), (most as i64).into()]);
            let due = format!("{own} AND due_at <= ? ORDER BY scope, due_at, seq LIMIT ?");
            let ids = transaction.lock_some(&due, &parameters)?;
            let (mut claimed, mut parked) = (Vec::new(), Vec::new());
            for id in &ids {
                let is_blocked = transaction.is_blocked(id)?;
                let Some(entry) = transaction.entry(id)? else { continue };
                if !entry.may_send(now) {
                    entry.park();
                    parked.push(id.clone());
                } else if is_blocked {
                    entry.postpone(now);
                } else {
                    entry.queued = true;
                    claimed.push(claim(entry, &bid, now)?);
                }
            }
            Ok((claimed, parked, ids.len() == most))
        })
    }

    /// Extends a lease, and gives false if another has taken the entry. `known` is the history
    /// by a clock on which it is now zero.
    pub fn renew(&self, id: Id, bid: Bid, known: History, armed: bool) -> Pending<bool> {
        self.ask(Needs::Entry(id.clone()), move |transaction, _| {
            let now = transaction.now;
            let entry = held(transaction, &id, &bid.holder, known)?;
            Ok(entry.map(|entry| entry.renew(bid.lease, armed, now)).is_some())
        })
    }

    /// Ends a lease, and gives the entry's new state unless another has taken it. After an error
    /// it goes on trying.
    pub fn end(
        &self,
        id: Id,
        holder: Text,
        known: History,
        ending: Ending,
    ) -> Pending<Option<State>> {
        self.ask(Needs::EntryAtAnyCost(id.clone()), move |transaction, failures| {
            let (now, mut ending) = (transaction.now, ending.clone());
            ending
                .reply
                .take_if(|reply| failures > TRIES_WITH_LARGE_REPLY && reply.len() > LARGE_REPLY);
            Ok(held(transaction, &id, &holder, known)?.map(|entry| entry.end(ending, now)))
        })
    }

    /// Gives an entry and the time, unless it is another token's.
    pub fn get(
        &self,
        owner: Owner,
        operation: Text,
    ) -> Pending<std::result::Result<Option<(Entry, Seconds)>, Clash>> {
        self.ask(Needs::Reading, move |transaction, _| {
            let parameters = [(&operation).into(), (&owner.scope).into()];
            let entry =
                transaction.select("operation_id = ? AND scope = ?", &parameters, true)?.pop();
            Ok(match (entry, &owner.credential) {
                (Some(entry), Some(own)) if entry.credential != *own => Err(Clash::OtherToken),
                (entry, _) => Ok(entry.map(|entry| (entry, transaction.now))),
            })
        })
    }

    /// Counting is slow for a long queue, so with `count` false it is done only when no work is left.
    pub fn backlog(&self, owner: Owner, count: bool) -> Pending<Backlog> {
        self.ask(Needs::Reading, move |transaction, _| {
            let (own, parameters) = owner.condition();
            let ready = format!(
                "{own} AND due_at IS NOT NULL AND NOT EXISTS (SELECT 1 FROM steadycall_operations e \
                 WHERE e.scope = o.scope AND e.open_group = o.open_group AND e.seq < o.seq) LIMIT 1"
            );
            let has_work = !transaction.select(&ready, &parameters, false)?.is_empty();
            let mut tally = |owner: &Owner| -> Result<u64> {
                let (own, parameters) = owner.condition();
                let sql = format!(
                    "SELECT COUNT(*) FROM steadycall_operations WHERE {own} AND due_at IS NOT NULL"
                );
                Ok(transaction.run(&sql, &parameters)?[0][0].integer().unwrap_or(0) as u64)
            };
            if has_work && !count {
                return Ok(Backlog { has_work, waiting: 0, foreign: 0 });
            }
            let waiting = tally(&owner)?;
            let all = tally(&Owner { scope: owner.scope.clone(), credential: None })?;
            Ok(Backlog { has_work, waiting, foreign: all.saturating_sub(waiting) })
        })
    }
}

impl Owner {
    fn condition(&self) -> (&'static str, Row) {
        let parameters = std::iter::once(&self.scope).chain(&self.credential).map(Value::from);
        let own =
            if self.credential.is_some() { "scope = ? AND credential = ?" } else { "scope = ?" };
        (own, parameters.collect())
    }
}

impl Entry {
    fn is_held_by(&self, holder: &Text) -> bool {
        self.holder.as_ref() == Some(holder)
    }
}

fn claim(entry: &mut Entry, bid: &Bid, now: Seconds) -> Result<Claimed> {
    let history = entry.take(bid, now)?;
    Ok(Claimed { entry: Entry { history, ..entry.clone() }, now })
}

/// The entry, if the fence lets `holder` at it, with what the holder knows written in.
fn held<'a>(
    transaction: &'a mut Transaction,
    id: &Id,
    holder: &Text,
    known: History,
) -> Result<Option<&'a mut Entry>> {
    let doubt_since = known.doubt_since.map(|since| since + transaction.now);
    let mut entry = transaction.entry(id)?.as_mut().filter(|entry| entry.is_held_by(holder));
    entry.iter_mut().for_each(|entry| entry.learn(History { doubt_since, ..known }));
    Ok(entry)
}
