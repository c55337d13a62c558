//! A governor as a store keeps it. It has a checksum, so a torn or damaged record counts as none.

use serde::{Deserialize, Serialize};
use steadycall_policy::{Decision, Event, Governor, Seconds, Status};

use super::Key;

const LONGEST_ORIGIN: usize = 160;
/// A copy's share of the turns is measured over about this long.
const SHARE_MEMORY: Seconds = 5.0;
/// Even callers that have been idle keep this share.
const SMALLEST_SHARE: f64 = 1.0 / 64.0;

#[derive(Clone)]
pub(super) struct Record {
    pub key: Key,
    pub origin: String,
    pub governor: Governor,
    /// Set if the governor is a copy of one in a wider store, kept in case that store fails.
    copy: Option<Copied>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Copied {
    at: Seconds,
    /// The wider store's clock, less this store's.
    clock_offset: Seconds,
    /// The original's count of attempts.
    sent: u64,
    /// The recent turns of this store's callers, and of all callers.
    own_turns: f64,
    all_turns: f64,
}

/// What a store gives back for some events.
pub(super) struct Applied {
    /// For the last of them.
    pub decision: Decision,
    pub governor: Governor,
    /// By the governor's clock.
    pub now: Seconds,
}

impl Record {
    pub fn blank(key: Key, origin: &str) -> Self {
        let origin = origin[..origin.floor_char_boundary(LONGEST_ORIGIN)].to_owned();
        Self { key, origin, governor: Governor::default(), copy: None }
    }

    /// Gives the decision on the last event.
    pub fn apply(&mut self, events: &[Event], now: Seconds) -> Decision {
        let now = self.governor_time(now);
        events.iter().fold(Decision::default(), |_, event| self.governor.apply(event, now))
    }

    /// Becomes a copy of a wider store's governor, cut down to the share that our callers have had.
    /// They have had `own_turns` since they last made a copy.
    pub fn copy_from(&mut self, original: &Applied, own_turns: u64, now: Seconds) {
        let sent = original.governor.sent();
        let clock_offset = original.now - now;
        let mut copy = Copied { at: now, clock_offset, sent, own_turns: 0.0, all_turns: 0.0 };
        if let Some(earlier) = self.copy {
            let kept = ((earlier.at - now) / SHARE_MEMORY).exp().min(1.0);
            copy.own_turns = earlier.own_turns * kept + own_turns as f64;
            copy.all_turns = earlier.all_turns * kept + sent.saturating_sub(earlier.sent) as f64;
        }
        let share = if copy.all_turns >= 1.0 { copy.own_turns / copy.all_turns } else { 1.0 };
        self.governor = original.governor.clone().into_share(share.clamp(SMALLEST_SHARE, 1.0));
        self.copy = Some(copy);
    }

    pub fn governor_time(&self, now: Seconds) -> Seconds {
        now + self.copy.map_or(0.0, |copy| copy.clock_offset)
    }

    /// How much longer a store must keep it.
    pub fn lifetime(&self, now: Seconds) -> Seconds {
        self.governor.lifetime(self.governor_time(now))
    }

    /// None for a copy, and once it has expired.
    pub fn status(&self, now: Seconds) -> Option<Status> {
        self.governor.status(now).filter(|_| self.copy.is_none())
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = postcard::to_vec(&(self.key, &self.origin, self.copy)).expect("plain data");
        bytes.extend(self.governor.encode());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (bytes, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(bytes) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let ((key, origin, copy), rest) = postcard::take_from_bytes(bytes).ok()?;
        Some(Self { key, origin, copy, governor: Governor::decode(rest)? })
    }
}
