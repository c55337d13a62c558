//! A write that is presented to the journal, and how it meets an entry with the same id.

use steadycall_policy::{History, Seconds};

use crate::Text;
use crate::entry::{Entry, Id, State};
use crate::owner::Owner;

/// A write as its caller presents it.
#[derive(Clone)]
pub struct NewEntry {
    pub id: Id,
    pub owner: Owner,
    pub origin: Text,
    /// A hash that is equal for requests that mean the same.
    pub content: Text,
    /// The hash that version 0.2 gave it, if that was another.
    pub former_content: Option<Text>,
    pub request: Text,
    pub key: Option<Text>,
    /// Zero if the caller says that keys are not honoured; none if it only does not know.
    pub key_lifetime: Option<Seconds>,
    pub group: Option<Text>,
}

impl NewEntry {
    pub(crate) fn has_content_of(&self, entry: &Entry) -> bool {
        entry.content == self.content || Some(&entry.content) == self.former_content.as_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clash {
    OtherToken,
    OtherContent,
}

impl Entry {
    /// Fills an empty `slot`, or checks that the entry in it is the same write.
    pub(crate) fn admit<'a>(
        slot: &'a mut Option<Self>,
        new_entry: &NewEntry,
        now: Seconds,
    ) -> Result<&'a mut Self, Clash> {
        let entry = slot.get_or_insert_with(|| Self::new(new_entry, now));
        if !new_entry.owner.owns(entry) {
            return Err(Clash::OtherToken);
        }
        if entry.state == State::Failed {
            let Self { seq, attempts, created_at, .. } = *entry;
            let (id, credential) = (entry.id.clone(), entry.credential.clone());
            let group = new_entry.group.clone().or(entry.group.take());
            let fresh = Self::new(new_entry, now);
            *entry = Self { seq, id, credential, attempts, created_at, group, ..fresh };
        }
        if new_entry.has_content_of(entry) { Ok(entry) } else { Err(Clash::OtherContent) }
    }

    pub(crate) fn new(new_entry: &NewEntry, now: Seconds) -> Self {
        let NewEntry { id, owner, origin, content, request, key, key_lifetime, group, .. } =
            new_entry.clone();
        Self {
            seq: 0,
            id,
            credential: owner.current.credential,
            origin,
            group,
            content,
            request: Some(request),
            queued: false,
            state: State::Pending,
            key,
            key_lifetime,
            attempts: 0,
            history: History::default(),
            holder: None,
            due_at: Some(now),
            reply: None,
            problem: None,
            created_at: now,
            updated_at: now,
        }
    }
}
