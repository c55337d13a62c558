//! Long batches against limiters that the learner knows nothing about.
//!
//! `cargo test -p steadycall-lab --test learning -- --nocapture` prints every figure.

#[path = "support/limiter.rs"]
mod limiter;

use limiter::{Hints, Limiter, Shape};
use steadycall_lab::simulator::{Call, World};
use steadycall_policy::{Caller, Limits, Seconds};

const DURATION: Seconds = 600.0;
const LATENCIES: [Seconds; 4] = [0.004, 0.015, 0.03, 0.08];

/// Gives the share of the allowance that was used, and the share of calls that were refused.
fn batch(shape: Shape, hints: Hints, rate: f64, change: f64, seed: u64) -> (f64, f64) {
    let latency = LATENCIES[seed as usize % LATENCIES.len()];
    let limiter = Limiter {
        shape,
        hints,
        latency,
        rates: vec![(0.0, rate), (DURATION / 2.0, rate * change)],
        phase: (seed as f64 * 0.618).fract(),
        admitted: Default::default(),
        drained: (0.0, 0.0),
    };
    let mut world = World::new(limiter, seed);
    // Enough at once to exceed the limit twice over.
    let concurrency = (2.0 * rate * change.max(1.0) * latency).max(8.0);
    world.run(concurrency as usize, |_, at| {
        let (limits, caller) = (Limits::DEFAULT, Caller::default());
        (at < DURATION).then_some(Call { at, limits, caller, governor: Some(0) })
    });
    let tally = world.tally;
    assert_eq!(tally.served.len() as u64, tally.orders, "{shape:?} {hints:?} {rate}");
    let served = tally.served.iter().filter(|(_, ended)| *ended <= DURATION).count();
    let allowance = rate * DURATION * (1.0 + change) / 2.0;
    (served as f64 / allowance, tally.throttled as f64 / tally.calls as f64)
}

fn sweep(hints: Hints) {
    let (mut seed, mut misses) = (1000, 0);
    for shape in [Shape::Bucket(1.0), Shape::Fixed(1.0), Shape::Sliding(1.0), Shape::Sliding(5.0)] {
        for rate in [2.0, 14.0, 150.0, 2000.0] {
            for change in [1.0, 0.5, 2.0] {
                seed += 1;
                let (used, refused) = batch(shape, hints, rate, change, seed);
                let missed = used < 0.85 || refused >= 0.05;
                let mark = if missed { " MISSED" } else { "" };
                println!("{hints:?} {shape:?} {rate}/s x{change}: {used:.3} {refused:.3}{mark}");
                misses += u32::from(missed);
            }
        }
    }
    assert_eq!(misses, 0);
}

#[test]
fn bare_refusals_are_enough() {
    sweep(Hints::None);
}

#[test]
fn with_retry_after() {
    sweep(Hints::RetryAfter);
}

#[test]
fn with_a_quota() {
    sweep(Hints::Quota);
}

#[test]
fn with_a_quota_that_resets_at_a_time_of_day() {
    sweep(Hints::EpochQuota);
}
