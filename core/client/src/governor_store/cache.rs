//! What this process knows about each governor, so that most calls need not go to its store.

use std::sync::Mutex;

use foldhash::HashMap;
use steadycall_policy::{Admission, Decision, Event, Seconds, Successes};

use super::record::Applied;
use super::{Key, Record};
use crate::runtime::clock;
use crate::runtime::lock;

/// How often a governor is copied to the store that would take over from its own.
const COPY_INTERVAL: Seconds = 0.25;
/// A store that keeps failing is warned about this often.
const WARNING_INTERVAL: Seconds = 3600.0;
/// Without a record, nothing that is known of a governor is of use for longer than this.
const KEPT_WITHOUT_RECORD: Seconds = 0.1;
/// A sweep keeps at most this many governors, because a program may use a new token for each call.
const MOST_GOVERNORS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Cache {
    governors: Mutex<HashMap<Key, Known>>,
    /// When each failing store was last warned about.
    warned: Mutex<HashMap<String, Seconds>>,
}

#[derive(Default)]
struct Known {
    last_used: Seconds,
    calm: Vec<Calm>,
    last_copied: Option<Seconds>,
    turns_since_copy: u64,
    /// The governor itself if no store is shared, and otherwise a copy of it.
    record: Option<Box<Record>>,
}

/// An operation whose calls need not ask the governor for now.
struct Calm {
    operation: u64,
    until: Seconds,
    /// The successes that the governor has not been told of, and when the last one ended.
    successes: u64,
    last_success: Seconds,
}

impl Cache {
    /// If the operation is calm, `successes` are kept to be reported later.
    pub(super) fn is_calm(&self, key: Key, operation: u64, successes: u64, now: Seconds) -> bool {
        let mut governors = lock(&self.governors);
        let mut all = governors.get_mut(&key).into_iter().flat_map(|known| &mut known.calm);
        let Some(calm) = all.find(|calm| calm.operation == operation && now < calm.until) else {
            return false;
        };
        calm.successes += successes;
        calm.last_success = now;
        true
    }

    pub(super) fn take_successes(&self, key: Key) -> Vec<Event> {
        let now = clock::now();
        self.with(key, |known| {
            let mut events = Vec::new();
            known.calm.retain_mut(|calm| {
                let count = std::mem::take(&mut calm.successes);
                if count > 0 {
                    let (operation, age) = (calm.operation, now - calm.last_success);
                    events.push(Event::Successes(Successes { operation, count, age }));
                    known.turns_since_copy += count;
                }
                now < calm.until
            });
            events
        })
    }

    /// Takes in a decision, which is trusted for `fresh_for` if it says that all is calm. If a copy
    /// of the governor is due, gives this process's turns since the last.
    pub(super) fn remember(
        &self,
        key: Key,
        operation: u64,
        decision: Decision,
        fresh_for: Seconds,
    ) -> Option<u64> {
        let now = clock::now();
        let until = if decision.is_calm { now + fresh_for } else { 0.0 };
        self.with(key, |known| {
            match known.calm.iter_mut().find(|calm| calm.operation == operation) {
                Some(calm) => calm.until = until,
                None => known.calm.push(Calm { operation, until, successes: 0, last_success: now }),
            }
            let is_granted = matches!(decision.admission, Some(Admission::Granted { .. }));
            known.turns_since_copy += u64::from(is_granted);
            if known.last_copied.is_some_and(|at| now - at < COPY_INTERVAL) {
                return None;
            }
            known.last_copied = Some(now);
            Some(std::mem::take(&mut known.turns_since_copy))
        })
    }

    /// A governor that has never limited a call has nothing to hand over, so it is not copied.
    pub(super) fn copy_from(&self, blank: Record, original: &Applied, own_turns: u64) {
        let has_copy = self.with(blank.key, |known| known.record.is_some());
        if !has_copy && !original.governor.has_limits(original.now) {
            return;
        }
        self.with_record(blank, |record| record.copy_from(original, own_turns, clock::now()));
    }

    pub(super) fn apply(&self, blank: Record, events: &[Event]) -> Decision {
        self.with_record(blank, |record| record.apply(events, clock::now()))
    }

    /// Returns whether this store has not been warned about lately.
    pub(super) fn should_warn(&self, store: String) -> bool {
        let (mut warned, now) = (lock(&self.warned), clock::now());
        warned.retain(|_, at| now - *at < WARNING_INTERVAL);
        !warned.contains_key(&store) && warned.insert(store, now).is_none()
    }

    fn with_record<T>(&self, blank: Record, change: impl FnOnce(&mut Record) -> T) -> T {
        self.with(blank.key, |known| change(known.record.get_or_insert_with(|| Box::new(blank))))
    }

    fn with<T>(&self, key: Key, change: impl FnOnce(&mut Known) -> T) -> T {
        let (mut all, now) = (lock(&self.governors), clock::now());
        // It is swept when it would otherwise grow, which costs each new key a constant time.
        if all.len() == all.capacity() && !all.contains_key(&key) {
            sweep(&mut all, now);
        }
        let known = all.entry(key).or_default();
        known.last_used = now;
        change(known)
    }
}

fn sweep(all: &mut HashMap<Key, Known>, now: Seconds) {
    all.retain(|_, known| {
        now - known.last_used < KEPT_WITHOUT_RECORD
            || known.record.as_ref().is_some_and(|record| record.lifetime(now) > 0.0)
    });
    if all.len() > MOST_GOVERNORS {
        let mut times: Vec<_> = all.values().map(|known| known.last_used).collect();
        let (_, newest_dropped, _) =
            times.select_nth_unstable_by(MOST_GOVERNORS, |a, b| b.total_cmp(a));
        all.retain(|_, known| known.last_used > *newest_dropped);
    }
    all.reserve(all.len().max(64));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_token_for_each_call_takes_bounded_memory() {
        let (cache, url) = (Cache::default(), "http://127.0.0.1/".parse().unwrap());
        let key = |token: u32| Key::new(&url, &[&token.to_le_bytes()]);
        let success = [Event::Successes(Successes { operation: 1, count: 1, age: 0.0 })];
        for token in 0..100_000 {
            cache.apply(Record::blank(key(token), "origin"), &success);
        }
        let all = lock(&cache.governors);
        assert!(all.len() <= 3 * MOST_GOVERNORS, "{}", all.len());
        assert!((90_000..100_000).all(|token| all.contains_key(&key(token))));
    }
}
