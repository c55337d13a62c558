//! The herd experiment: the model against the published rows, and steadycall against its targets.

use steadycall_lab::simulator::{Experiment, Strategy, Summary, Unstable, herd};

const PUBLISHED: Experiment =
    Experiment { clients: 10, duration: 120.0, server: Unstable::PUBLISHED, tuning: None };

/// Each published row is one run in a browser. Its authors give 85 to 90% for the third.
#[test]
fn the_model_gives_the_published_rows() {
    for (strategy, [served, calls, time]) in [
        (Strategy::NoRetry, [0.10, 1.0, 0.2]),
        (Strategy::Immediate, [0.53, 7.6, 0.8]),
        (Strategy::Exponential, [0.90, 4.4, 8.4]),
        (Strategy::ExponentialWithJitter, [1.0, 3.0, 5.3]),
    ] {
        let ours = Summary::of((0..100).map(|seed| herd(PUBLISHED, strategy, seed)));
        assert!((ours.share_served - served).abs() <= 0.05 * served, "{ours:?}");
        assert!((ours.calls_per_order - calls).abs() <= 0.08 * calls, "{ours:?}");
        // Times were published to a tenth of a second.
        assert!((ours.time_until_served - time).abs() <= 0.05 + 0.05 * time, "{ours:?}");
    }
}

#[test]
fn steadycall_meets_its_targets() {
    let five_rounds = Experiment { duration: 50.0, ..PUBLISHED };
    for (experiment, strategy, calls, time) in [
        (PUBLISHED, Strategy::Machine, 1.2, 1.9),
        (PUBLISHED, Strategy::Declared, 1.05, 1.7),
        (five_rounds, Strategy::Machine, 1.35, 2.1),
    ] {
        let all = Summary::of((0..100).map(|seed| herd(experiment, strategy, seed)));
        assert!(all.share_served >= 0.998, "{all:?}");
        assert!(all.calls_per_order <= calls && all.time_until_served <= time, "{all:?}");
    }
}

#[test]
fn a_seed_decides_the_run() {
    let run = |seed| herd(PUBLISHED, Strategy::Process, seed);
    assert_eq!(run(7), run(7));
    assert_ne!(run(7), run(8));
}
