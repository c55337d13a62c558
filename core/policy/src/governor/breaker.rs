//! Stops calls to a service that is down, but for one probe at a time.

use serde::{Deserialize, Serialize};

use super::Report;
use crate::Seconds;

/// It opens when this many calls have failed, over this long, with nothing served between.
const SEVERAL: u32 = 3;
const SUSTAINED: Seconds = 6.0;
const PROBE_INTERVAL: Seconds = 5.0;
/// Failures further apart than this are not one outage.
const MEMORY: Seconds = 60.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Breaker(Option<Outage>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Outage {
    first_sent: Seconds,
    last_failed: Seconds,
    calls: u32,
    /// While only one operation has failed, the others are not barred.
    only_operation: Option<u64>,
    /// Set when the breaker opens.
    next_probe: Option<Seconds>,
}

impl Breaker {
    /// How long until the next probe, if this call may not be it.
    pub fn bars(&self, operation: u64, now: Seconds) -> Option<Seconds> {
        let outage = self.0.as_ref()?;
        let concerned = outage.only_operation.is_none_or(|only| only == operation);
        Some(outage.next_probe? - now).filter(|wait| concerned && *wait > 0.0)
    }

    pub fn sent(&mut self, now: Seconds) {
        if let Some(Outage { next_probe: Some(next), .. }) = &mut self.0 {
            *next = now + PROBE_INTERVAL;
        }
    }

    pub fn failed(&mut self, report: &Report, sent_at: Seconds, now: Seconds) {
        let operation = report.caller.operation;
        let outage = self.0.get_or_insert(Outage {
            first_sent: sent_at,
            last_failed: now,
            calls: 0,
            only_operation: Some(operation),
            next_probe: None,
        });
        outage.last_failed = now;
        outage.calls = outage.calls.saturating_add(report.after.is_none().into());
        outage.only_operation.take_if(|only| *only != operation);
        // By when they left: one short stall can end many calls a long timeout later.
        if outage.calls >= SEVERAL && sent_at - outage.first_sent >= SUSTAINED {
            outage.next_probe.get_or_insert(now + PROBE_INTERVAL);
        }
    }

    pub fn close(&mut self) {
        self.0 = None;
    }

    pub fn forget_the_old(&mut self, now: Seconds) {
        self.0.take_if(|outage| now - outage.last_failed > MEMORY);
    }

    pub fn is_open(&self) -> bool {
        self.0.as_ref().is_some_and(|outage| outage.next_probe.is_some())
    }

    pub fn is_calm(&self) -> bool {
        self.0.is_none()
    }
}
