//! Long batches of mixed costs against a bucket of points, such as Shopify's.

use http::StatusCode;
use rand::RngExt;
use rand::rngs::SmallRng;
use steadycall_lab::simulator::{Call, Reply, World};
use steadycall_policy::{Caller, Cost, Limits, Role, Seconds};

/// Long, because the first calls leave before the bucket is known, and a few may be throttled.
const DURATION: Seconds = 1800.0;
/// Four processes, with eight calls under way in each.
const CALLERS: usize = 32;

/// Gives the share of the allowance that was used, and the share of calls that were throttled.
fn batch(
    maximum: f64,
    restore_rate: f64,
    costs: &[f64],
    latency: Seconds,
    seed: u64,
) -> (f64, f64) {
    let (mut level, mut at, mut used) = (maximum, 0.0, 0.0);
    let mut refunds: Vec<(Seconds, f64)> = Vec::new();
    let server = |_: &Caller, now: Seconds, rng: &mut SmallRng| {
        let due: f64 = refunds.extract_if(.., |(at, _)| *at <= now).map(|(_, points)| points).sum();
        (level, at) = (maximum.min(level + due + (now - at) * restore_rate), now);
        let requested = costs[rng.random_range(0..costs.len())];
        let mut reply = Reply::new(StatusCode::OK, latency * rng.random_range(0.5..1.5));
        let mut refund = 0.0;
        if requested > level {
            // The simulator reads no bodies, so the wait that the profile would work out is stated.
            let wait = ((requested - level) / restore_rate).ceil() as u64;
            reply.headers.insert("retry-after", wait.into());
            reply.status = StatusCode::TOO_MANY_REQUESTS;
        } else {
            // What was asked for is taken at once, and what was not needed comes back at the end.
            refund = requested * rng.random_range(0.0..0.6);
            refunds.push((now + reply.after, refund));
            level -= requested;
            used += if now < DURATION { requested - refund } else { 0.0 };
        }
        reply.cost = Some(Cost { requested, available: level + refund, maximum, restore_rate });
        reply
    };
    let mut world = World::new(server, seed);
    world.run(CALLERS, |client, now| {
        // A batch starts with two calls, and soon has all.
        let at = now.max((client / 8) as f64 * latency);
        let caller = Caller { role: Role::BatchItem, ..Caller::default() };
        (at < DURATION).then_some(Call { at, limits: Limits::DEFAULT, caller, governor: Some(0) })
    });
    let tally = world.tally;
    assert_eq!(tally.served.len() as u64, tally.orders);
    (used / (maximum + restore_rate * DURATION), tally.throttled as f64 / tally.calls as f64)
}

#[test]
fn nine_tenths_of_the_allowance_with_under_a_hundredth_throttled() {
    let mixes: [&[f64]; 4] = [
        &[10.0, 50.0, 200.0],
        &[12.0; 1],
        &[2.0, 2.0, 10.0, 10.0, 10.0, 10.0, 30.0, 30.0, 100.0, 750.0],
        &[100.0, 300.0, 500.0],
    ];
    let (mut seed, mut misses) = (0, 0);
    for (maximum, restore_rate) in [(1000.0, 50.0), (2000.0, 100.0), (10_000.0, 500.0)] {
        for (costs, latency) in mixes.iter().flat_map(|costs| [(costs, 0.05), (costs, 0.3)]) {
            seed += 1;
            let (used, throttled) = batch(maximum, restore_rate, costs, latency, seed);
            println!(
                "{maximum} at {restore_rate}/s, {costs:?}, {latency} s: {used:.3} {throttled:.4}"
            );
            misses += u32::from(used < 0.9 || throttled >= 0.01);
        }
    }
    assert_eq!(misses, 0);
}
