//! What can go wrong with a request, and which request it happens to.

use std::collections::VecDeque;
use std::str::FromStr;
use std::time::Duration;

use http::StatusCode;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// The request is not run.
    Instead(Mishap),
    /// The request is run, and its answer lost.
    AfterCommit(Mishap),
    /// The request takes this long, during which its key is "in progress".
    Slow(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Drop,
    Stall,
    CutBody,
    Status(StatusCode),
    Internal,
    Throttle(Duration),
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (name, seconds) = text.split_once(':').unwrap_or((text, "1"));
        let duration =
            seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let mishap = |name: &str| match name {
            "drop" => Some(Mishap::Drop),
            "stall" => Some(Mishap::Stall),
            "cut-body" => Some(Mishap::CutBody),
            "internal" => Some(Mishap::Internal),
            status => status
                .parse()
                .ok()
                .filter(|status: &StatusCode| status.as_u16() >= 300)
                .map(Mishap::Status),
        };
        let fault = match (name, name.strip_prefix("commit-")) {
            ("ok", _) => Some(Self::None),
            ("slow", _) => duration.map(Self::Slow),
            ("throttle", _) => duration.map(|wait| Self::Instead(Mishap::Throttle(wait))),
            (_, Some(name)) => mishap(name).map(Self::AfterCommit),
            (name, None) => mishap(name).map(Self::Instead),
        };
        fault.ok_or_else(|| {
            format!(
                "unknown fault {text:?}; use ok, slow:SECONDS, throttle:SECONDS, drop, stall, cut-body, internal or a status such as 503, the last five also after commit-"
            )
        })
    }
}

/// Reads faults parted by commas or lines. `#` begins a comment.
pub fn parse_script(script: &str) -> Result<Vec<Fault>, String> {
    let lines = script.trim_start_matches('\u{feff}').lines().zip(1..);
    lines
        .flat_map(|(line, number)| {
            let names = line.split('#').next().unwrap_or_default().split(',');
            let names = names.filter(|name| !name.trim().is_empty());
            names.map(move |name| name.parse().map_err(|why| format!("line {number}: {why}")))
        })
        .collect()
}

/// The scripted faults in order; after them, chance.
pub struct Schedule {
    pub script: VecDeque<Fault>,
    chaos: f64,
    rng: SmallRng,
}

impl Schedule {
    pub fn new(script: Vec<Fault>, chaos: f64, seed: u64) -> Self {
        Self { script: script.into(), chaos, rng: SmallRng::seed_from_u64(seed) }
    }

    pub fn next(&mut self) -> Fault {
        const CHAOS: [Fault; 7] = [
            Fault::Instead(Mishap::Drop),
            Fault::Instead(Mishap::Status(StatusCode::SERVICE_UNAVAILABLE)),
            Fault::Instead(Mishap::Internal),
            Fault::AfterCommit(Mishap::Drop),
            Fault::AfterCommit(Mishap::CutBody),
            Fault::AfterCommit(Mishap::Status(StatusCode::BAD_GATEWAY)),
            Fault::Slow(Duration::from_millis(50)),
        ];
        let Self { script, chaos, rng } = self;
        let by_chance = || (rng.random::<f64>() < *chaos).then(|| CHAOS.choose(rng).copied())?;
        script.pop_front().or_else(by_chance).unwrap_or(Fault::None)
    }
}
