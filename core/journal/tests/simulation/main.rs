//! Callers and workers share one write in virtual time, on the real state machine and the real
//! entry rules. At any step a process may crash, pause or be cancelled, and a commit may be lost.
//!
//! `SCHEDULES=100000 cargo test -p steadycall-journal --test simulation -- --nocapture` runs more.

mod process;
mod server;
mod world;

use std::collections::BTreeMap;

use world::{Fence, World};

fn schedules() -> u64 {
    std::env::var("SCHEDULES").map_or(5000, |count| count.parse().unwrap())
}

#[test]
fn no_write_is_duplicated_or_lost_and_no_outcome_is_untrue() {
    let mut seen = BTreeMap::<_, u64>::new();
    for seed in 0..schedules() {
        match World::new(seed, Fence::Kept).run() {
            Ok(events) => events.into_iter().for_each(|event| *seen.entry(event).or_default() += 1),
            Err(violation) => panic!("schedule {seed}: {violation}"),
        }
    }
    println!("{seen:#?}");
    // The schedules would prove little if they did not reach these.
    for event in [
        "crash",
        "pause",
        "cancel",
        "lost commit",
        "fenced",
        "replayed",
        "found",
        "not applied",
        "in doubt",
        "parked",
        "repeat recognised",
    ] {
        assert!(seen.get(event).is_some_and(|count| *count > schedules() / 500), "{event}");
    }
}

#[test]
fn the_simulation_catches_a_missing_fence() {
    let violations: Vec<_> =
        (0..schedules()).filter_map(|seed| World::new(seed, Fence::Removed).run().err()).collect();
    println!("{} schedules fail without the fence", violations.len());
    assert!(violations.iter().any(|violation| violation.contains("applied twice")));
}
