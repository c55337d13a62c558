//! Generated mixtures of traffic and faults, each run with the governor and without.
//!
//! `SEEDS=5000..5500 cargo test -p steadycall-lab --test mixes -- --nocapture` tries others, and
//! prints the worst five.

use steadycall_lab::simulator::{Sharing, mix};

/// Healthy calls may be served this much less often than without a governor.
const SERVED_TOLERANCE: f64 = 0.005;
/// The seeds below 500 that do not meet that goal yet.
const KNOWN_MISSES: [u64; 6] = [11, 42, 150, 390, 455, 483];

struct Comparison {
    seed: u64,
    /// With the governor, and without.
    served: [f64; 2],
    wait: [f64; 2],
    is_limited: bool,
}

impl Comparison {
    fn of(seed: u64) -> Self {
        let scenario = mix(seed);
        let runs = [Sharing::Governor, Sharing::Off].map(|sharing| scenario.run(sharing));
        let served = runs.each_ref().map(|run| run.share_served());
        let wait = runs.each_ref().map(|run| run.mean_wait());
        Self { seed, served, wait, is_limited: runs[1].over_limit > 0 }
    }

    /// How much of its tolerance the worse of the two measures uses. More than 1 is a miss.
    fn harm(&self) -> f64 {
        let lost = (self.served[1] - self.served[0]) / SERVED_TOLERANCE;
        let delayed = (self.wait[0] - self.wait[1]) / (0.5 * self.wait[1] + 0.15);
        if self.is_limited { lost } else { lost.max(delayed) }
    }
}

#[test]
fn healthy_calls_do_no_worse_than_without_a_governor() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..500".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut all: Vec<_> = seeds.map(Comparison::of).collect();
    all.sort_by(|a, b| b.harm().total_cmp(&a.harm()));
    let misses = all.iter().filter(|it| it.harm() > 1.0).count();
    for it @ Comparison { seed, served, wait, is_limited } in all.iter().take(misses.max(5)) {
        let harm = it.harm();
        println!("{seed}: {harm:.2}, served {served:.4?}, wait {wait:.2?}, limited {is_limited}");
        println!("    {:?}", mix(*seed).service);
    }
    let new = all[..misses].iter().map(|it| it.seed).filter(|seed| !KNOWN_MISSES.contains(seed));
    assert_eq!(new.collect::<Vec<_>>(), [0; 0]);
}
