//! What callers and workers ask of a journal.

use steadycall_policy::{History, Seconds};

use crate::database::{Row, Value};
use crate::keeper::Needs;
use crate::rows::time;
use crate::schema::Dialect;
use crate::transaction::Transaction;
use crate::{
    Bid, Clash, Draft, Ending, Entry, Id, Identity, Journal, Owner, Pending, Result, Setback,
    State, Text,
};

/// A reply is given up after this many failures to record it, for its size may be the cause.
const TRIES_WITH_LARGE_REPLY: u32 = 1;
const LARGE_REPLY: usize = 1 << 20;
const OF_TOKEN: &str = "scope = ? AND credential = ?";

/// An entry under our lease. Unless it [may not be sent](Entry::may_send), it is armed.
#[derive(Clone, Debug)]
pub struct Claimed {
    /// With its history as it was before the lease.
    pub entry: Entry,
    pub now: Seconds,
}

pub enum Begun {
    Claimed(Claimed),
    /// Another holds it.
    Busy,
    /// It waits behind an earlier write of its group.
    Blocked,
    /// It is done, discarded or parked.
    Over(Entry),
    Clash(Clash),
}

/// What is left for a worker.
pub struct Backlog {
    /// Those that are not yet due, or stand behind a failed or parked one.
    pub waiting: u64,
    /// Those that another token enqueued.
    pub foreign: u64,
}

impl Journal {
    /// Gives the entry, and its state.
    pub fn enqueue(&self, draft: Draft) -> Pending<std::result::Result<(Entry, Seconds), Clash>> {
        self.ask(Needs::Entry(draft.id.clone()), move |transaction, _| {
            let (now, id) = (transaction.now, transaction.locate(&draft)?);
            Ok(Entry::admit(transaction.entry(&id)?, &draft, now).map(|entry| {
                entry.queued |= matches!(entry.state, State::Pending | State::Sending);
                (entry.clone(), now)
            }))
        })
    }

    /// Records a write that its caller is about to send, or finds what became of it.
    pub fn begin(&self, draft: Draft, bid: Bid, can_reconcile: bool) -> Pending<Begun> {
        let mut earlier: Option<Claimed> = None;
        self.ask(Needs::EntryOrUndo(draft.id.clone()), move |transaction, failures| {
            // Its caller has been given an error, and will send nothing.
            if failures > 0 {
                earlier.iter().try_for_each(|claimed| withdraw(transaction, claimed, &bid))?;
                return Ok(Begun::Busy);
            }
            let (now, id) = (transaction.now, transaction.locate(&draft)?);
            let is_blocked = transaction.is_blocked(&id)?;
            let entry = match Entry::admit(transaction.entry(&id)?, &draft, now) {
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
                _ if is_blocked => Begun::Blocked,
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
            let (now, mut claimed, mut parked) = (transaction.now, Vec::new(), Vec::new());
            let mut room = most;
            for (own, mut parameters) in owner.conditions() {
                parameters.extend([time(Some(now)), (room as i64).into()]);
                let due = format!("{own} AND due_at <= ? ORDER BY scope, due_at, seq LIMIT ?");
                let ids = transaction.lock_some(&due, &parameters)?;
                // Only a server's journal takes a shop's own INSERT.
                let may_repeat = transaction.dialect() != Dialect::Sqlite;
                if may_repeat {
                    transaction.load_former(&owner, &ids)?;
                }
                for id in ids {
                    room -= 1;
                    if may_repeat && transaction.merge_repeat(&owner, &id)?.is_some() {
                        continue;
                    }
                    let is_blocked = transaction.is_blocked(&id)?;
                    let Some(entry) = transaction.entry(&id)? else { continue };
                    if !entry.may_send(now) {
                        entry.park();
                        parked.push(id);
                    } else if is_blocked {
                        entry.postpone(now);
                    } else {
                        entry.queued = true;
                        claimed.push(claim(entry, &bid, now)?);
                    }
                }
                if room == 0 {
                    break;
                }
            }
            Ok((claimed, parked, room == 0))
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
            let entries = transaction.in_every_scope(&operation)?;
            let own = entries.iter().find(|entry| entry.id.scope == owner.current.scope);
            let is_same = |entry: &Entry| own.is_none_or(|own| own.content == entry.content);
            let earlier = owner.earlier(&entries, is_same);
            Ok(match earlier.filter(|_| own.is_none_or(Entry::is_unsent)).or(own) {
                Some(entry) if !owner.owns(entry) => Err(Clash::OtherToken),
                entry => Ok(entry.map(|entry| (entry.clone(), transaction.now))),
            })
        })
    }

    /// Whether any entry can still be delivered without a person's help.
    pub fn has_work(&self, owner: Owner) -> Pending<bool> {
        self.ask(Needs::Reading, move |transaction, _| {
            for (own, parameters) in owner.conditions() {
                let ready = format!(
                    "{own} AND due_at IS NOT NULL AND NOT EXISTS (SELECT 1 FROM steadycall_operations e \
                     WHERE e.scope = o.scope AND e.open_group = o.open_group AND e.seq < o.seq) LIMIT 1"
                );
                if !transaction.select(&ready, &parameters, false)?.is_empty() {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    pub fn backlog(&self, owner: Owner) -> Pending<Backlog> {
        self.ask(Needs::Reading, move |transaction, _| {
            let mut unfinished = |condition: &str, parameters: &[Value]| {
                transaction.count(&format!("{condition} AND due_at IS NOT NULL"), parameters)
            };
            let mut backlog = Backlog { waiting: 0, foreign: 0 };
            let mut own_in_scope = 0;
            for identity in owner.identities() {
                let (condition, parameters) = identity.condition();
                let count = unfinished(condition, &parameters)?;
                backlog.waiting += count;
                if identity.scope == owner.current.scope {
                    own_in_scope += count;
                }
            }
            if !owner.current.any_token {
                let in_scope = unfinished("scope = ?", &[(&owner.current.scope).into()])?;
                backlog.foreign = in_scope.saturating_sub(own_in_scope);
            }
            Ok(backlog)
        })
    }

    /// Gives the owner every entry of the token that made this one, and counts them. None if
    /// there is no such entry.
    pub fn adopt(&self, owner: Owner, operation: Text) -> Pending<Option<u64>> {
        self.ask(Needs::Writing, move |transaction, _| {
            transaction.save()?;
            let entries = transaction.in_every_scope(&operation)?;
            let without_account = owner.identities().filter(|identity| !identity.any_token);
            let in_own_scope = without_account.filter_map(|identity| {
                Some((entries.iter().find(|entry| entry.id.scope == identity.scope)?, identity))
            });
            let under_old_token = entries.iter().filter(|entry| owner.had_old_token(entry));
            let mut found = in_own_scope.chain(under_old_token.map(|it| (it, &owner.current)));
            let Some((entry, heir)) = found.next() else { return Ok(None) };
            let parameters = [&heir.scope, &heir.credential, &entry.id.scope, &entry.credential]
                .map(Value::from);
            let count = transaction.count(OF_TOKEN, &parameters[2..])?;
            let update = format!(
                "UPDATE steadycall_operations SET scope = ?, credential = ? WHERE {OF_TOKEN}"
            );
            transaction.run(&update, &parameters).map(|_| Some(count))
        })
    }
}

impl Owner {
    fn conditions(&self) -> impl Iterator<Item = (&'static str, Row)> {
        self.identities().map(Identity::condition)
    }
}

impl Identity {
    fn condition(&self) -> (&'static str, Row) {
        if self.any_token {
            ("scope = ?", vec![(&self.scope).into()])
        } else {
            (OF_TOKEN, vec![(&self.scope).into(), (&self.credential).into()])
        }
    }
}

/// Ends a lease under which nothing was sent.
fn withdraw(transaction: &mut Transaction, claimed: &Claimed, bid: &Bid) -> Result<()> {
    let now = transaction.now;
    if let Some(entry) = transaction.entry(&claimed.entry.id)?
        && entry.is_held_by(&bid.holder)
    {
        entry.learn(claimed.entry.history);
        let setback = Some(Setback::Cancelled);
        entry.end(Ending { setback, attempts: 0, reply: None, problem: None }, now);
    }
    Ok(())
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
