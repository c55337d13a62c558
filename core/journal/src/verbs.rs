//! What callers and workers ask of a journal.

use steadycall_policy::{History, Seconds};

use crate::database::{Row, Value};
use crate::dialect::Dialect;
use crate::rows::time;
use crate::rules::{self, Acquired, Acquisition, Claimed, Due};
use crate::writer::Needs;
use crate::{
    Clash, Entry, Id, Identity, Journal, LeaseRequest, NewEntry, Owner, Pending, Release, State,
    Text,
};

/// A reply is given up after this many failures to record it, because its size may be the cause.
const TRIES_WITH_LARGE_REPLY: u32 = 1;
const LARGE_REPLY: usize = 1 << 20;
const OF_TOKEN: &str = "scope = ? AND credential = ?";

/// What is left for a worker.
pub struct Backlog {
    /// Those that are not yet due, or stand behind a failed or parked one.
    pub waiting: u64,
    /// Those that another token enqueued.
    pub foreign: u64,
}

impl Journal {
    /// Gives the entry, and its state.
    pub fn enqueue(
        &self,
        new_entry: NewEntry,
    ) -> Pending<std::result::Result<(Entry, Seconds), Clash>> {
        self.ask(Needs::Entry(new_entry.id.clone()), move |transaction, _| {
            let (now, id) = (transaction.now, transaction.locate(&new_entry)?);
            Ok(rules::enqueue(transaction.entry(&id)?, &new_entry, now).map(|entry| (entry, now)))
        })
    }

    /// Records a write that its caller is about to send, or finds what became of it.
    pub fn acquire(&self, mut acquisition: Acquisition) -> Pending<Acquired> {
        let needs = Needs::EntryOrUndo(acquisition.new_entry.id.clone());
        self.ask(needs, move |transaction, failures| {
            let now = transaction.now;
            // Its caller has been given an error, and will send nothing.
            if failures > 0 {
                if let Some(claimed) = acquisition.claimed() {
                    acquisition.undo(transaction.entry(&claimed.entry.id)?, now);
                }
                return Ok(Acquired::HeldElsewhere);
            }
            let id = transaction.locate(&acquisition.new_entry)?;
            let is_blocked = transaction.is_blocked(&id)?;
            acquisition.run(transaction.entry(&id)?, is_blocked, now)
        })
    }

    /// Takes up to `most` entries that are due. Also gives those that it found in doubt and
    /// parked, and whether to ask again at once.
    pub fn claim(
        &self,
        owner: Owner,
        lease_request: LeaseRequest,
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
                    match rules::claim(entry, &lease_request, is_blocked, now)? {
                        Due::Claimed(entry) => claimed.push(*entry),
                        Due::Parked => parked.push(id),
                        Due::Postponed => {}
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
    pub fn renew(&self, id: Id, lease: LeaseRequest, known: History, arms: bool) -> Pending<bool> {
        self.ask(Needs::Entry(id.clone()), move |transaction, _| {
            let now = transaction.now;
            Ok(rules::renew(transaction.entry(&id)?, &lease, known, arms, now))
        })
    }

    /// Ends a lease, and gives the entry's new state unless another has taken it. After an error
    /// it goes on trying.
    pub fn release(
        &self,
        id: Id,
        holder: Text,
        known: History,
        release: Release,
    ) -> Pending<Option<State>> {
        self.ask(Needs::EntryWithRetries(id.clone()), move |transaction, failures| {
            let (now, mut release) = (transaction.now, release.clone());
            if failures > TRIES_WITH_LARGE_REPLY {
                release.reply.take_if(|reply| reply.len() > LARGE_REPLY);
            }
            Ok(rules::release(transaction.entry(&id)?, &holder, known, release, now))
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
