//! Finds the one entry that an operation id means, in whichever of its owner's scopes it is.

use crate::transaction::Transaction;
use crate::{Entry, Id, NewEntry, Owner, Result, State, Text};

impl Transaction<'_> {
    /// The id of the new entry, which may not exist yet.
    pub fn locate(&mut self, new_entry: &NewEntry) -> Result<Id> {
        let exists = self.entry(&new_entry.id)?.is_some();
        let earlier = if exists {
            self.merge_repeat(&new_entry.owner, &new_entry.id)?
        } else {
            let entries = self.candidates(&new_entry.owner, &new_entry.id.operation)?;
            // A plain HTTP call's hash covered the old token too, but its stored request did not.
            let is_same = |entry: &Entry| {
                new_entry.has_content_of(entry)
                    || entry.request.as_ref() == Some(&new_entry.request)
            };
            new_entry.owner.earlier(&entries, is_same).map(|entry| entry.id.clone())
        };
        Ok(earlier.unwrap_or_else(|| new_entry.id.clone()))
    }

    /// Locks the entries that [`merge_repeat`](Self::merge_repeat) will need, in one statement.
    pub fn load_former(&mut self, owner: &Owner, ids: &[Id]) -> Result<()> {
        let former: Vec<_> = ids.iter().flat_map(|id| former_ids(owner, &id.operation)).collect();
        self.load(&former.iter().collect::<Vec<_>>())
    }

    /// A shop's own INSERT cannot always see that its id has an entry in a former scope. If this
    /// unsent entry is such a repeat, it is removed, or fails if it clashes. Gives the earlier id.
    pub fn merge_repeat(&mut self, owner: &Owner, id: &Id) -> Result<Option<Id>> {
        let own = self.entry(id)?.clone();
        let Some(own) = own.filter(|own| own.is_unsent() && id.scope == owner.current.scope) else {
            return Ok(None);
        };
        let entries = self.candidates(owner, &id.operation)?;
        let Some(earlier) = owner.earlier(&entries, |entry| entry.content == own.content) else {
            return Ok(None);
        };
        let now = self.now;
        if !owner.owns(earlier) || earlier.content != own.content {
            if let Some(own) = self.entry(id)? {
                own.problem = Some("its id was used before, by another token or write".into());
                own.settle(State::Failed, None);
            }
        } else {
            *self.entry(id)? = None;
            if let Some(earlier) = self.entry(&earlier.id)? {
                earlier.queue_again(now);
            }
        }
        Ok(Some(earlier.id.clone()))
    }

    fn candidates(&mut self, owner: &Owner, operation: &Text) -> Result<Vec<Entry>> {
        if owner.under_old_token.is_some() {
            return self.in_every_scope(operation);
        }
        let found = former_ids(owner, operation).map(|id| Ok(self.entry(&id)?.clone()));
        found.filter_map(Result::transpose).collect()
    }
}

fn former_ids(owner: &Owner, operation: &Text) -> impl Iterator<Item = Id> {
    owner.elsewhere().map(|former| Id { operation: operation.clone(), scope: former.scope.clone() })
}
