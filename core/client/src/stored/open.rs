//! The process's open journals. They outlive a client, so that a connection outlives a PHP request.

use std::collections::HashMap;
use std::sync::Mutex;

use steadycall_journal::{Journal, Location};
use steadycall_policy::Seconds;

use crate::runtime::clock;
use crate::runtime::lock;
use steadycall_sys::{PerProcess, open_file_limit};

/// Each takes a thread and up to three files, so together they take under a fifth of the limit.
const FILES_PER_OPEN_JOURNAL: usize = 16;
const MOST_OPEN_JOURNALS: usize = 128;

/// Each with the time of its last use.
static OPEN: PerProcess<Mutex<HashMap<Location, (Journal, Seconds)>>> = PerProcess::new();

pub(super) fn journal(location: &Location) -> Journal {
    let mut open = lock(OPEN.get());
    if let Some((journal, used_at)) = open.get_mut(location) {
        *used_at = clock::now();
        return journal.clone();
    }
    if open.len() >= (open_file_limit() / FILES_PER_OPEN_JOURNAL).min(MOST_OPEN_JOURNALS) {
        let oldest = open.iter().min_by(|(_, (_, a)), (_, (_, b))| a.total_cmp(b));
        let oldest = oldest.map(|(location, _)| location.clone());
        if let Some((journal, _)) = oldest.and_then(|location| open.remove(&location)) {
            journal.close_when_idle();
        }
    }
    let journal = Journal::at(location.clone());
    open.insert(location.clone(), (journal.clone(), clock::now()));
    journal
}

/// Another client that uses the journal opens it again.
pub(super) fn close(location: &Location) {
    let removed = lock(OPEN.get()).remove(location);
    if let Some((journal, _)) = removed {
        journal.close();
    }
}
