//! What happened in a run.

use serde::Serialize;
use steadycall_policy::{Caller, Seconds};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub orders: u64,
    pub calls: u64,
    pub throttled: u64,
    /// When each order that was served began, and when it ended.
    pub served: Vec<(Seconds, Seconds)>,
    /// If it is kept: when each call left, from which client, and how it ended.
    pub timeline: Option<Vec<(Seconds, usize, Fate)>>,
    /// If it is kept: how each order ended.
    pub endings: Option<Vec<Ending>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ending {
    pub client: usize,
    pub caller: Caller,
    pub began: Seconds,
    pub ended: Seconds,
    pub is_served: bool,
}

impl Ending {
    pub fn wait(&self) -> Seconds {
        self.ended - self.began
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Served,
    Refused,
    TimedOut,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Summary {
    pub orders: u64,
    pub share_served: f64,
    pub calls_per_order: f64,
    /// The mean, over the orders that were served.
    pub time_until_served: Seconds,
}

impl Summary {
    pub fn of(runs: impl IntoIterator<Item = Tally>) -> Self {
        let (mut orders, mut calls, mut served, mut time) = (0, 0, 0, 0.0);
        for run in runs {
            orders += run.orders;
            calls += run.calls;
            served += run.served.len();
            time += run.served.iter().map(|(began, ended)| ended - began).sum::<Seconds>();
        }
        Self {
            orders,
            share_served: served as f64 / orders.max(1) as f64,
            calls_per_order: calls as f64 / orders.max(1) as f64,
            time_until_served: time / served.max(1) as f64,
        }
    }
}
