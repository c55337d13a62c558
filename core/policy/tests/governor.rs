//! The governor under callers that die, clocks that jump and any feedback at all.

use http::HeaderMap;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_policy::*;

fn machine(id: u64, gap: Option<Seconds>, now: Seconds) -> RetryMachine {
    let caller = Caller { id, gap, ..Caller::default() };
    RetryMachine::new(Limits::DEFAULT, Safety::Read, now).governed(caller)
}

/// Gives the time at which the call is let go, if it is.
fn wait_for_turn(
    governor: &mut Governor,
    machine: &mut RetryMachine,
    mut now: Seconds,
) -> Option<Seconds> {
    for _ in 0..10_000 {
        match machine.next(now) {
            Action::RequestAdmission => {
                let admission = governor.admit(&machine.admission_request(now), now);
                machine.handle_admission(admission, now, &mut SmallRng::seed_from_u64(0));
            }
            Action::WaitUntil(at) => now = at + 1e-6,
            Action::Send { .. } => return Some(now),
            Action::Reconcile | Action::Finish(_) => return None,
        }
    }
    panic!("the call spins");
}

fn reply(class: Option<Class>, wait: Option<Seconds>, quota: Option<Quota>) -> Feedback {
    let wait = wait.map(StatedWait::Exactly);
    let failure = class.map(|class| Failure { wait, ..Failure::unanswered(class, true) });
    Feedback::of_reply(failure.as_ref(), quota, None, &Default::default())
}

fn held_for(wait: Seconds, now: Seconds) -> Governor {
    let (mut governor, mut first) = (Governor::default(), machine(1, None, now));
    wait_for_turn(&mut governor, &mut first, now);
    governor.observe(&first.observation(reply(Some(Class::Throttled), Some(wait), None), now), now);
    governor
}

#[test]
fn a_queue_of_dead_callers_delays_nobody_for_long() {
    let mut governor = Governor::default();
    for id in 0..5000 {
        governor.admit(&machine(id, Some(1.0), 0.0).admission_request(0.0), 0.0);
    }
    let went = wait_for_turn(&mut governor, &mut machine(5000, Some(1.0), 0.1), 0.1);
    assert!(went.is_some_and(|at| (1.0..2.0).contains(&at)), "{went:?}");
}

#[test]
fn state_is_dropped_when_it_is_old_or_the_clock_jumps() {
    let went = |now| wait_for_turn(&mut held_for(60.0, 5000.0), &mut machine(2, None, now), now);
    assert!(went(5001.0).is_some_and(|at| (5060.0..5060.1).contains(&at)));
    for now in [10.0, 4990.0, 6000.0, 1e9] {
        assert_eq!(went(now), Some(now));
        assert!(held_for(60.0, 5000.0).status(now).is_none());
    }
}

#[test]
fn a_hold_beyond_the_deadline_ends_the_call_at_once_with_its_wait() {
    let mut late = machine(2, None, 1.0);
    assert_eq!(wait_for_turn(&mut held_for(1e9, 0.0), &mut late, 1.0), None);
    assert_eq!((late.attempts(), late.retry_after()), (0, Some(299.05)));
}

#[test]
fn the_tightest_quota_is_read_and_a_true_clock_sharpens_its_reset() {
    let read = |lines: &'static str, now| {
        let pairs = lines.lines().map(|line| line.split_once(": ").unwrap());
        let headers: HeaderMap =
            pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Quota::read(&headers, &Default::default(), now).map(|quota| (quota.remaining, quota.reset))
    };
    assert_eq!(read("ratelimit: \"day\";r=900;t=5000, \"s\";r=3;t=1", 0.0), Some((3.0, 1.0)));
    let dated = "date: Thu, 01 Jan 2015 00:00:00 GMT\nx-ratelimit-remaining: 0\nx-ratelimit-reset: 1420070402";
    assert_eq!(read(dated, 1420070400.75), Some((0.0, 1.25)));
    assert_eq!(read(dated, 1420079999.75), Some((0.0, 2.0)));
    assert_eq!(read("x-ratelimit-remaining: -1\nx-ratelimit-reset: 5", 0.0), None);
}

fn number() -> impl Strategy<Value = f64> {
    prop_oneof![Just(0.0), 0.0..3.0, 0.0..1000.0, Just(1e-300), Just(1e300)]
}

fn feedback() -> impl Strategy<Value = Feedback> {
    let class = prop::sample::select(&[Class::Throttled, Class::Transient, Class::Final][..]);
    let quota = (number(), number()).prop_map(|(remaining, reset)| Quota { remaining, reset });
    (
        prop::option::of(class),
        prop::option::weighted(0.2, number()),
        prop::option::weighted(0.3, quota),
    )
        .prop_map(|(class, wait, quota)| reply(class, wait, quota))
}

#[test]
fn the_state_stays_small_whatever_the_number_of_operations_and_clients() {
    let (mut governor, mut largest) = (Governor::default(), 0);
    for id in 0..40_000 {
        let now = id as f64 / 500.0;
        let scattered = u64::wrapping_mul(id, 0x9e37_79b9_7f4a_7c15);
        let operation = (scattered >> 32) % 60 + (1 << 63);
        let (request, client) = (scattered as u32, (scattered >> 20) as u32 % 3);
        let caller =
            Caller { id, operation, request, client, is_proxied: true, ..Caller::default() };
        let call = RetryMachine::new(Limits::DEFAULT, Safety::Read, now).governed(caller);
        governor.admit(&call.admission_request(now), now);
        let class = if id < 20_000 { Class::Throttled } else { Class::Transient };
        let mut observation = call.observation(reply(Some(class), Some(100.0), None), now);
        observation.label = Some("x".repeat(500));
        governor.observe(&observation, now);
        largest = largest.max(governor.encode().len());
    }
    assert!((10_000..24_000).contains(&largest), "{largest}");
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_feedback_wedges_the_governor(
        events in prop::collection::vec((feedback(), 0.0..0.3f64, prop::option::of(0.001..2.0)), 1..80),
    ) {
        let (mut governor, mut now) = (Governor::default(), 0.0);
        for (id, (feedback, took, gap)) in (1..).zip(events) {
            let mut call = machine(id, gap, now);
            match wait_for_turn(&mut governor, &mut call, now) {
                Some(went) => {
                    assert!(went - now < Limits::DEFAULT.deadline);
                    now = went + took;
                    governor.observe(&call.observation(feedback, now), now);
                }
                None => now += call.retry_after().unwrap(),
            }
            let rate = governor.status(now).and_then(|status| status.learned_rate);
            assert!(rate.is_none_or(|rate| rate > 0.0), "{governor:?}");
        }
        now += 1000.0;
        assert_eq!(wait_for_turn(&mut governor, &mut machine(0, None, now), now), Some(now));
    }
}
