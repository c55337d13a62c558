//! What is known of a write's earlier attempts. It is all that must outlive a process.

use serde::{Deserialize, Serialize};

use crate::Seconds;

/// The share of a key's lifetime that we rely on; the rest covers transit and clock drift.
const TRUSTED_KEY_LIFE: f64 = 0.95;

/// What became of a failed write. Ordered: a call's outcome is the greatest of its attempts'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    NotApplied,
    Unknown,
    Partial,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct History {
    /// When the first attempt left, which starts the key's life.
    pub first_sent: Option<Seconds>,
    /// When the last doubtful attempt ended, until a look-up clears it.
    pub doubt_since: Option<Seconds>,
    pub partial: bool,
}

impl History {
    /// `key_lifetime` is none for an unprotected write.
    pub fn could_write_twice(self, key_lifetime: Option<Seconds>, at: Seconds) -> bool {
        self.doubt_since.is_some() && !key_lifetime.is_some_and(|life| self.key_lives(life, at))
    }

    /// The same history by a clock that is so far ahead.
    pub fn shifted_by(self, offset: Seconds) -> Self {
        let shift = |time: Option<Seconds>| time.map(|time| time + offset);
        Self { first_sent: shift(self.first_sent), doubt_since: shift(self.doubt_since), ..self }
    }

    pub fn outcome(self) -> Outcome {
        match self.doubt_since {
            _ if self.partial => Outcome::Partial,
            Some(_) => Outcome::Unknown,
            None => Outcome::NotApplied,
        }
    }

    pub(crate) fn key_lives(self, lifetime: Seconds, at: Seconds) -> bool {
        at - self.first_sent.unwrap_or(at) < lifetime * TRUSTED_KEY_LIFE
    }
}
