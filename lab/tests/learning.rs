//! Long batches against limiters that the governor knows nothing about.
//!
//! `cargo test -p steadycall-lab --test learning -- --nocapture` prints every figure.

use steadycall_lab::simulator::{
    Answer, Call, Fault, Hints, Limiter, Scenario, Service, Shape, Sharing, Stream, World,
};
use steadycall_policy::{Caller, Limits, Seconds};

const DURATION: Seconds = 600.0;
const LATENCIES: [Seconds; 4] = [0.004, 0.015, 0.03, 0.08];
/// About how long a refused call waits.
const BACKOFF: Seconds = 1.5;
const RATES: [f64; 4] = [2.0, 14.0, 150.0, 2000.0];
const SHAPES: [Shape; 4] =
    [Shape::Bucket(1.0), Shape::Fixed(1.0), Shape::Sliding(1.0), Shape::Sliding(5.0)];

struct Run {
    limiter: Limiter,
    /// The share of calls that are refused at random.
    noise: f64,
    operations: usize,
    seed: u64,
}

/// Gives the share of the allowance that was used, and the share of calls that the limit refused.
fn batch(Run { mut limiter, noise, operations, seed }: Run) -> (f64, f64) {
    let latency = LATENCIES[seed as usize % LATENCIES.len()];
    let rates: Vec<_> = limiter.rates.iter().map(|(_, rate)| *rate).collect();
    limiter.phase = (seed as f64 * 0.618).fract();
    let faults = vec![Fault { share: noise, ..Fault::new(Answer::Status(429)) }];
    let service = Service { latency, limiter: Some(limiter), faults, ..Service::default() };
    let mut world = World::new(service, seed);
    // Enough at once to exceed the limit twice over.
    let concurrency = (2.0 * rates[0].max(rates[1]) * (latency + noise * BACKOFF)).max(8.0);
    world.run(concurrency as usize, |client, at| {
        let operation = (client % operations) as u64;
        let caller = Caller { operation, request: u32::MAX, ..Caller::default() };
        (at < DURATION).then_some(Call { at, limits: Limits::DEFAULT, caller, governor: Some(0) })
    });
    let tally = world.tally;
    let served = tally.served.iter().filter(|(_, ended)| *ended <= DURATION).count();
    let allowance = DURATION * (rates[0] + rates[1]) / 2.0;
    (served as f64 / allowance, world.server.over_limit as f64 / tally.calls as f64)
}

/// The goal is 85% used and under 5% refused in every case. At most `known_misses` may fall short.
fn sweep(hints: Hints, noise: f64, operations: usize, known_misses: usize) {
    let (mut seed, mut results) = (1000, Vec::new());
    for shape in SHAPES {
        for rate in RATES {
            for change in [1.0, 0.5, 2.0] {
                seed += 1;
                let mut limiter = Limiter::new(shape, hints, rate);
                limiter.rates.push((DURATION / 2.0, rate * change));
                let (used, refused) = batch(Run { limiter, noise, operations, seed });
                let mark = if is_miss((used, refused)) { " MISSED" } else { "" };
                println!(
                    "{hints:?} {noise} {operations} {seed} {shape:?} {rate}/s x{change}: \
                     {used:.3} {refused:.3}{mark}"
                );
                results.push((used, refused));
            }
        }
    }
    let mean = results.iter().map(|(used, _)| used).sum::<f64>() / results.len() as f64;
    let used = results.iter().map(|(used, _)| *used).fold(1.0, f64::min);
    let refused = results.iter().map(|(_, refused)| *refused).fold(0.0, f64::max);
    println!("{hints:?} {noise} {operations}: used {mean:.3}, at worst {used:.3} {refused:.3}");
    let misses = results.into_iter().filter(|result| is_miss(*result)).count();
    assert!(misses <= known_misses, "{misses} cases miss the goal");
    assert!(mean >= 0.88 && used >= 0.65 && refused < 0.2);
}

fn is_miss((used, refused): (f64, f64)) -> bool {
    used < 0.85 || refused >= 0.05
}

#[test]
fn bare_refusals_are_enough() {
    sweep(Hints::None, 0.0, 1, 3);
}

#[test]
fn with_random_refusals_on_top() {
    sweep(Hints::None, 0.03, 1, 8);
}

#[test]
fn with_one_limit_for_several_operations() {
    sweep(Hints::None, 0.0, 4, 12);
}

#[test]
fn with_retry_after() {
    sweep(Hints::RetryAfter, 0.0, 1, 9);
}

#[test]
fn with_retry_after_and_random_refusals() {
    sweep(Hints::RetryAfter, 0.03, 1, 12);
}

#[test]
fn with_a_quota() {
    sweep(Hints::Quota, 0.0, 1, 4);
}

#[test]
fn with_a_quota_that_resets_at_a_time_of_day() {
    sweep(Hints::EpochQuota, 0.0, 1, 1);
}

#[test]
fn a_short_batch_that_outruns_a_small_bucket_neither_crawls_nor_stalls() {
    for rate in [100.0, 1000.0] {
        for (seed, latency) in (0..).zip([0.0001, 0.0003, 0.001, 0.002, 0.005]) {
            let limiter = Some(Limiter::new(Shape::Bucket(0.1), Hints::None, rate));
            let service = Service { latency, limiter, ..Service::default() };
            let streams = vec![Stream::batch(8, 60 * rate as u32)];
            let took = Scenario { service, streams, seed }.run(Sharing::Governor).finished_at();
            assert!(60.0 / took >= 0.85, "{rate}/s, {latency} s: {took}");
        }
    }
}
