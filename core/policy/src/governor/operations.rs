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
    pub last_throttled: Option<Seconds>,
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

    pub fn count_served(&mut self, count: u64, sent_at: Seconds) {
        self.served = self.served.saturating_add(count);
        self.last_served = Some(self.last_served.map_or(sent_at, |last| last.max(sent_at)));
    }
}
