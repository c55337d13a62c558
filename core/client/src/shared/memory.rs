//! What this process knows of each governor: all of it when no store is shared, and otherwise
//! only how long it may be taken for calm.

use std::sync::Mutex;

use foldhash::HashMap;
use steadycall_policy::{Governor, Seconds};

use super::Key;
use crate::clock;
use crate::process::lock;

#[derive(Default)]
pub(crate) struct Memory(Mutex<HashMap<Key, Known>>);

#[derive(Default)]
struct Known {
    calm_until: Seconds,
    /// Successes that the governor has not heard of yet.
    untold: u64,
    governor: Option<Box<Governor>>,
}

impl Memory {
    /// If it is, `successes` are kept to be told later.
    pub(super) fn is_calm(&self, key: Key, successes: u64, now: Seconds) -> bool {
        let mut all = lock(&self.0);
        let known = all.get_mut(&key).filter(|known| now < known.calm_until);
        known.map(|known| known.untold += successes).is_some()
    }

    pub(super) fn take_untold(&self, key: Key) -> u64 {
        self.with(key, |known| std::mem::take(&mut known.untold))
    }

    pub(super) fn trust_until(&self, key: Key, until: Seconds) {
        self.with(key, |known| known.calm_until = until);
    }

    pub(super) fn update<T>(&self, key: Key, change: impl Fn(&mut Governor, Seconds) -> T) -> T {
        self.with(key, |known| change(known.governor.get_or_insert_default(), clock::now()))
    }

    fn with<T>(&self, key: Key, change: impl FnOnce(&mut Known) -> T) -> T {
        let mut all = lock(&self.0);
        // Swept when it would otherwise grow, which costs each new key a constant.
        if all.len() == all.capacity() && !all.contains_key(&key) {
            let now = clock::now();
            all.retain(|_, known| known.governor.as_ref().is_some_and(|g| g.lifetime(now) > 0.0));
            let kept = all.len();
            all.reserve(kept.max(64));
        }
        change(all.entry(key).or_default())
    }
}
