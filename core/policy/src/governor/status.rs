//! A governor's state, for people.

use serde::Serialize;

use super::breaker::FULL_BUDGET;
use super::hold::Cause;
use super::{Governor, Reason};
use crate::Seconds;

/// Waiting calls ask again every second, so after this long without any, none is waiting.
const NOBODY_WAITS_AFTER: Seconds = 2.0;

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// The slowest learned pace, in calls a second.
    pub learned_rate: Option<f64>,
    pub concurrency_limit: Option<u32>,
    /// What is left of the longest hold.
    pub held_for: Option<Seconds>,
    pub waiting: u64,
    pub circuit_open: bool,
    /// In the emptiest retry budget.
    pub retries_left: i32,
    pub sent: u64,
    pub idle_for: Seconds,
    /// Which calls are held, and why.
    pub reasons: Vec<String>,
}

impl Governor {
    /// None once the state has expired.
    pub fn status(&self, now: Seconds) -> Option<Status> {
        if self.is_stale(now) {
            return None;
        }
        let mut current = self.clone();
        current.forget_old_state(now);
        for operation in current.operations.iter_mut() {
            operation.pacer.drop_unused_pace(now);
        }
        let Self { operations, breakers, pacer, concurrency, .. } = &current;
        let idle_for = (now - self.touched).max(0.0);
        let holds = operations.iter().filter_map(|it| it.holds.active(now)).chain(&current.hold);
        let pacers = || operations.iter().map(|operation| &operation.pacer).chain([pacer]);
        let waiting = (pacers().map(|pacer| pacer.waiting()))
            .chain(operations.iter().map(|operation| operation.holds.held_calls(now)))
            .chain([concurrency.waiting(), current.queue.length()])
            .fold(0, u64::saturating_add);
        Some(Status {
            learned_rate: pacers().filter_map(|pacer| pacer.rate()).min_by(f64::total_cmp),
            concurrency_limit: concurrency.limit(),
            held_for: holds.map(|hold| hold.until - now).max_by(f64::total_cmp),
            waiting: if idle_for > NOBODY_WAITS_AFTER { 0 } else { waiting },
            circuit_open: breakers.iter().any(|breaker| breaker.is_open()),
            retries_left: breakers.iter().map(|it| it.tokens).min().unwrap_or(FULL_BUDGET).max(0),
            sent: self.sent,
            idle_for,
            reasons: current.reasons(idle_for, now),
        })
    }

    fn reasons(&self, idle_for: Seconds, now: Seconds) -> Vec<String> {
        let name = |id: u64| {
            let label = self.operations.get(id).and_then(|operation| operation.label.as_deref());
            format!("{} [{:04x}]", label.unwrap_or("operation"), id as u16)
        };
        let mut lines = Vec::new();
        if let Some(hold) = self.hold {
            let whose = if hold.cause == Cause::Profile {
                "all calls"
            } else {
                "operations not served since"
            };
            lines.push(format!("{whose}: {} ({:.0} s left)", hold.reason(), hold.until - now));
        }
        if self.queue.length() > 0 && idle_for <= NOBODY_WAITS_AFTER {
            let is_low = self.bucket.is_some_and(|bucket| bucket.opens(None) > now);
            let reason = if is_low { Reason::Bucket } else { Reason::DeclaredRate };
            lines.push(format!("all calls: {reason}"));
        }
        let limits = [
            self.pacer.rate().map(Reason::LearnedPace),
            self.concurrency.limit().map(Reason::Concurrency),
        ];
        for reason in limits.into_iter().flatten() {
            lines.push(format!("throttled operations: {reason}"));
        }
        for operation in self.operations.iter() {
            let name = name(operation.id);
            if let Some(hold) = operation.holds.active(now) {
                lines.push(format!("{name}: {} ({:.0} s left)", hold.reason(), hold.until - now));
            }
            if let Some(rate) = operation.pacer.rate() {
                lines.push(format!("{name}: {}", Reason::LearnedPace(rate)));
            }
        }
        for breaker in self.breakers.iter().filter(|it| it.is_open() || it.tokens <= 0) {
            let reason = if breaker.is_open() { Reason::OpenBreaker } else { Reason::SpentBudget };
            let whose = if breaker.client.is_some() { ", from some clients" } else { "" };
            lines.push(format!("{}{whose}: {reason}", name(breaker.operation)));
        }
        lines
    }
}
