//! What people ask of a journal. These block, and see every scope.

use steadycall_policy::{History, Seconds};

use crate::rows::time;
use crate::writer::Needs;
use crate::{Entry, Id, Journal, Result, State, Text};

/// The whole table is walked this many rows at a time, so that no lock is held for long.
const STRIDE: i64 = 2000;

/// A person's word on an entry.
#[derive(Clone)]
pub enum Settlement {
    Retry,
    Applied { reply: Text },
    NotApplied,
    Discard,
}

impl Journal {
    /// Gives each entry and the time, oldest first, without bodies, while `each` returns true.
    pub fn list(
        &self,
        finished_too: bool,
        mut each: impl FnMut(Entry, Seconds) -> bool,
    ) -> Result<()> {
        let wanted = if finished_too { "" } else { "AND state NOT IN ('done', 'discarded')" };
        for range in self.strides()? {
            let page = self.ask(Needs::Reading, move |transaction, _| {
                let condition = format!("seq > ? AND seq <= ? {wanted} ORDER BY seq");
                Ok((
                    transaction.select(&condition, &range.map(Into::into), false)?,
                    transaction.now,
                ))
            });
            let (entries, now) = page.wait()?;
            if !entries.into_iter().all(|entry| each(entry, now)) {
                break;
            }
        }
        Ok(())
    }

    /// Gives the entries of this id, one for each scope that has it, and the time.
    pub fn find(&self, operation: Text) -> Result<(Vec<Entry>, Seconds)> {
        let found = self.ask(Needs::Reading, move |transaction, _| {
            let parameters = [(&operation).into()];
            Ok((transaction.select("operation_id = ?", &parameters, true)?, transaction.now))
        });
        found.wait()
    }

    /// Gives the entry as it now is, or the state that does not allow this.
    pub fn settle(
        &self,
        id: Id,
        settlement: Settlement,
    ) -> Result<std::result::Result<Entry, State>> {
        let settled = self.ask(Needs::Entry(id.clone()), move |transaction, _| {
            let now = transaction.now;
            let Some(entry) = transaction.entry(&id)? else { return Ok(Err(State::Discarded)) };
            Ok(entry.apply(&settlement, now).map(|()| entry.clone()))
        });
        settled.wait()
    }

    /// Drops the bodies of entries that were finished at least `age` ago, and counts them.
    pub fn prune(&self, age: Seconds) -> Result<u64> {
        let prune = |[after, last]: [i64; 2]| {
            let pruned = self.ask(Needs::Writing, move |transaction, _| {
                let old = "seq > ? AND seq <= ? AND updated_at <= ? AND request IS NOT NULL \
                           AND state IN ('done', 'discarded')";
                let parameters = [after.into(), last.into(), time(Some(transaction.now - age))];
                let count = transaction.count(old, &parameters)?;
                let drop = "UPDATE steadycall_operations SET request = NULL, reply = NULL";
                transaction.run(&format!("{drop} WHERE {old}"), &parameters)?;
                Ok(count)
            });
            pruned.wait()
        };
        self.strides()?.map(prune).sum()
    }

    fn strides(&self) -> Result<impl Iterator<Item = [i64; 2]>> {
        let last = self.ask(Needs::Reading, |transaction, _| {
            Ok(transaction.run("SELECT MAX(seq) FROM steadycall_operations", &[])?[0][0].integer())
        });
        Ok((0..last.wait()?.unwrap_or(0))
            .step_by(STRIDE as usize)
            .map(|after| [after, after + STRIDE]))
    }
}

impl Entry {
    fn apply(&mut self, settlement: &Settlement, now: Seconds) -> std::result::Result<(), State> {
        match (settlement, self.state(now)) {
            (_, state @ (State::Sending | State::Done | State::Discarded)) => return Err(state),
            (Settlement::Retry, state) if !self.may_send(now) => return Err(state),
            (Settlement::Retry, _) => {
                self.queue_again(now);
                (self.queued, self.problem) = (true, None);
                self.settle(State::Pending, Some(now));
            }
            (Settlement::Applied { reply }, _) => {
                (self.reply, self.problem) = (Some(reply.clone()), None);
                self.settle(State::Done, None);
            }
            (Settlement::NotApplied, _) => {
                (self.history, self.reply) = (History::default(), None);
                self.settle(State::Failed, None);
            }
            (Settlement::Discard, _) => self.settle(State::Discarded, None),
        }
        Ok(())
    }
}
