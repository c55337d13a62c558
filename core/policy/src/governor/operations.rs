//! What a governor knows about each operation or path.

use serde::{Deserialize, Serialize};

use super::hold::Holds;
use super::pacer::Pacer;
use crate::Seconds;

/// This bounds the state. Untroubled operations make room for new ones; if there are none,
/// further operations share one entry.
const MOST_OPERATIONS: usize = 24;
const ALL_OTHER_OPERATIONS: u64 = u64::MAX;
/// An operation that has been served this often is known to work.
const SERVED_FOR_A_RECORD: u64 = 8;
/// For this long after a throttle, the service's own pace and concurrency limit apply to it.
const THROTTLED_LATELY: Seconds = 120.0;
/// A service may refuse one request, such as for an order that is locked. Pushback is taken to be
/// about the whole operation once this many different requests have met it.
const REQUESTS_FOR_A_PATTERN: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Operations(Vec<Operation>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Operation {
    pub id: u64,
    pub label: Option<String>,
    last_used: Seconds,
    served: u64,
    /// When the latest attempt that was served had been sent.
    pub last_served: Option<Seconds>,
    last_throttled: Option<Seconds>,
    /// The first few different requests that have met pushback lately, and when any last did.
    refused_requests: Vec<u32>,
    last_refused: Seconds,
    has_spent_quota: bool,
    pub highest_cost: Option<f64>,
    pub holds: Holds,
    pub pacer: Pacer,
}

impl Operations {
    pub fn iter(&self) -> impl Iterator<Item = &Operation> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Operation> {
        self.0.iter_mut()
    }

    pub fn get(&self, id: u64) -> Option<&Operation> {
        self.0.iter().find(|operation| operation.id == id)
    }

    /// The operation's entry, which is made if there is none.
    pub fn entry(&mut self, id: u64, now: Seconds) -> &mut Operation {
        let find = |all: &[Operation], id| all.iter().position(|operation| operation.id == id);
        let has_room = find(&self.0, id).is_some() || self.make_room(now);
        let id = if has_room { id } else { ALL_OTHER_OPERATIONS };
        let index = find(&self.0, id).unwrap_or_else(|| {
            self.0.push(Operation { id, ..Operation::default() });
            self.0.len() - 1
        });
        let operation = &mut self.0[index];
        operation.last_used = now;
        operation.pacer.drop_unused_pace(now);
        operation
    }

    fn make_room(&mut self, now: Seconds) -> bool {
        if self.0.len() < MOST_OPERATIONS {
            return true;
        }
        let untroubled = self.0.iter().enumerate().filter(|(_, operation)| {
            !operation.was_throttled_lately(now) && operation.holds.active(now).is_none()
        });
        let oldest = untroubled.min_by(|(_, a), (_, b)| a.last_used.total_cmp(&b.last_used));
        let Some((index, _)) = oldest else { return false };
        self.0.remove(index);
        true
    }
}

impl Operation {
    pub fn has_record(&self) -> bool {
        self.served >= SERVED_FOR_A_RECORD
    }

    pub fn was_throttled_lately(&self, now: Seconds) -> bool {
        self.last_throttled.is_some_and(|at| now - at < THROTTLED_LATELY)
    }

    pub fn count_throttle(&mut self, now: Seconds) {
        self.last_throttled = Some(now);
    }

    /// Notes a throttle, a stated wait or a spent quota.
    pub fn count_pushback(&mut self, request: u32, has_spent_quota: bool, now: Seconds) {
        if now - self.last_refused >= THROTTLED_LATELY {
            self.refused_requests.clear();
            self.has_spent_quota = false;
        }
        self.last_refused = now;
        self.has_spent_quota |= has_spent_quota;
        if self.concerns_only_others(request) || self.refused_requests.is_empty() {
            self.refused_requests.push(request);
        }
    }

    /// Whether the operation's pushback has all been for a few requests, and not for this one.
    pub fn concerns_only_others(&self, request: u32) -> bool {
        (1..REQUESTS_FOR_A_PATTERN).contains(&self.refused_requests.len())
            && !self.has_spent_quota
            && !self.refused_requests.contains(&request)
    }

    pub fn count_served(&mut self, count: u64, sent_at: Seconds) {
        self.served = self.served.saturating_add(count);
        self.last_served = Some(self.last_served.map_or(sent_at, |last| last.max(sent_at)));
    }
}
