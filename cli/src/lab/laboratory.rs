//! Runs every strategy in the simulator, on the settings of the page's sliders.

use serde::Deserialize;
use serde_json::{Value, json};
use steadycall_lab::simulator::{Experiment, Summary, Unstable, herd};
use steadycall_policy::{Backoff, Jitter, Limits, Seconds};

use super::common::STRATEGIES;
use super::snippets;

const DURATION: Seconds = 120.0;
/// One seed, so that a shared address shows the same figures to all.
const SEED: u64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    attempts: u32,
    first: Seconds,
    cap: Seconds,
    jitter: String,
    timeout: Seconds,
    clients: u32,
    /// Milliseconds between the calls that the server admits.
    limit: u32,
    stalls: u32,
}

pub fn simulate(settings: Settings) -> Result<Value, String> {
    let Settings { attempts, first, cap, jitter, timeout, clients, limit, stalls } = settings;
    let ranges = [
        ("attempts", attempts.into(), 1.0..=20.0),
        ("first", first, 0.0..=60.0),
        ("cap", cap, 0.0..=60.0),
        ("timeout", timeout, 0.1..=60.0),
        ("clients", clients.into(), 1.0..=100.0),
        ("limit", limit.into(), 0.0..=10_000.0),
        ("stalls", stalls.into(), 0.0..=10.0),
    ];
    if let Some((name, _, range)) = ranges.iter().find(|(_, value, range)| !range.contains(value)) {
        return Err(format!("{name} must be from {} to {}", range.start(), range.end()));
    }
    let kind: Jitter = serde_json::from_value(json!(jitter)).map_err(|why| why.to_string())?;
    let backoff = Backoff { base_delay: first, max_delay: cap, jitter: kind };
    let limits = Limits { max_attempts: attempts, timeout, backoff, ..Limits::DEFAULT };
    let server = Unstable::new(f64::from(limit) / 1000.0, stalls as usize);
    let experiment =
        Experiment { clients: clients as usize, duration: DURATION, server, tuning: Some(limits) };
    let runs = STRATEGIES.map(|(strategy, label)| {
        let mut tally = herd(experiment, strategy, SEED);
        json!({ "label": label, "calls": tally.timeline.take(), "summary": Summary::of([tally]) })
    });
    Ok(json!({ "runs": runs, "code": snippets::all(limits, &jitter) }))
}
