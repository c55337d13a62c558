//! Idempotency keys as Prynt keeps them: claimed, then stored and replayed until they expire.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;

pub enum Claim {
    /// Run the request, then [`Keys::settle`].
    New,
    InProgress,
    Stored(Bytes),
    /// The key was first used with another body.
    Mismatch,
}

struct Entry {
    request: Bytes,
    answer: Option<Bytes>,
    expires: Option<Instant>,
}

pub struct Keys {
    lifetime: Duration,
    entries: HashMap<Bytes, Entry>,
    oldest_first: VecDeque<(Instant, Bytes)>,
}

impl Keys {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: HashMap::new(), oldest_first: VecDeque::new() }
    }

    pub fn claim(&mut self, key: &Bytes, request: &Bytes, now: Instant) -> Claim {
        while let Some((at, key)) = self.oldest_first.pop_front_if(|(at, _)| *at <= now) {
            if self.entries.get(&key).is_some_and(|entry| entry.expires == Some(at)) {
                self.entries.remove(&key);
            }
        }
        match self.entries.get(key) {
            Some(entry) if entry.request != request => Claim::Mismatch,
            Some(entry) => entry.answer.clone().map_or(Claim::InProgress, Claim::Stored),
            None => {
                let expires = now.checked_add(self.lifetime);
                // A copy, so as not to pin the connection's whole buffer.
                let request = Bytes::copy_from_slice(request);
                self.entries.insert(key.clone(), Entry { request, answer: None, expires });
                self.oldest_first.extend(expires.map(|at| (at, key.clone())));
                Claim::New
            }
        }
    }

    /// Stores the answer. Without one, nothing was changed and the key is free again.
    pub fn settle(&mut self, key: &Bytes, answer: Option<Bytes>) {
        match self.entries.get_mut(key) {
            Some(entry) if answer.is_some() => entry.answer = answer,
            _ => drop(self.entries.remove(key)),
        }
    }
}
