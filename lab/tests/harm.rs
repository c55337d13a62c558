//! Situations in which a governor could hurt healthy calls, each beside the same without one.

use steadycall_lab::simulator::{
    Answer, Arrivals, Fault, Hints, Limiter, Results, Scenario, Service, Shape, Sharing, Stream,
};
use steadycall_policy::{Caller, Role};

const LATENCY: f64 = 0.02;
const SEEDS: std::ops::Range<u64> = 0..20;

fn with_faults(faults: impl IntoIterator<Item = Fault>) -> Service {
    Service { latency: LATENCY, faults: faults.into_iter().collect(), ..Service::default() }
}

/// For each seed, the results with the governor and without.
fn compare(service: Service, streams: &[Stream]) -> impl Iterator<Item = (Results, Results)> {
    SEEDS.map(move |seed| {
        let scenario = Scenario { service: service.clone(), streams: streams.to_vec(), seed };
        (scenario.run(Sharing::Governor), scenario.run(Sharing::Off))
    })
}

fn slowed(results: &Results) -> usize {
    results.healthy.iter().filter(|call| call.wait() > 2.0 * LATENCY).count()
}

fn at_once(calls: u32) -> Stream {
    Stream::new(Arrivals::Concurrent(calls as usize), calls)
}

#[test]
fn random_refusals_slow_nobody_much_from_a_cold_start() {
    for (answer, most) in [(Answer::Status(429), 0.3), (Answer::Wait(429, 1), 0.1)] {
        for share in [0.03, 0.1, 0.3].into_iter().filter(|share| *share <= most) {
            let service = with_faults([Fault { share, ..Fault::new(answer) }]);
            for (on, off) in compare(service, &[Stream::new(Arrivals::Even(20.0), 600)]) {
                let waits = (on.mean_wait(), off.mean_wait());
                assert!(waits.0 <= 1.5 * waits.1 + 0.15, "{share} {answer:?}: {waits:?}");
                assert!(on.served() >= off.served());
            }
        }
    }
}

#[test]
fn one_stray_stated_wait_slows_at_most_a_second_of_calls() {
    for (at, seconds) in [(0.0, 1), (5.0, 1), (5.0, 60)] {
        let stray = Fault { during: at..at + 0.002, ..Fault::new(Answer::Wait(429, seconds)) };
        for (on, _) in compare(with_faults([stray]), &[Stream::new(Arrivals::Even(500.0), 5000)]) {
            assert!((1..=501).contains(&slowed(&on)), "{at}: {}", slowed(&on));
        }
    }
}

#[test]
fn writes_that_always_fail_in_the_outbox_do_not_bar_good_checkouts() {
    // Each is delivered again whenever its call has failed.
    let redelivered = (0..10).map(|round| {
        let caller = Caller { role: Role::Worker, ..Caller::default() };
        Stream { poison: 5, caller, ..at_once(5).starting_at(f64::from(round) * 3.0) }
    });
    for checkouts in [at_once(30), Stream::new(Arrivals::Even(3.0), 30)] {
        let mut checkouts = checkouts.starting_at(12.5);
        checkouts.limits.max_attempts = 1;
        let streams: Vec<_> = redelivered.clone().chain([checkouts]).collect();
        for (on, _) in compare(with_faults([]), &streams) {
            assert!(on.served() == 30 && on.mean_wait() < 0.15, "{}", on.mean_wait());
        }
    }
}

#[test]
fn a_batch_gets_past_items_that_always_fail() {
    for concurrency in [4, 8, 64] {
        let batch = Stream { poison: 12, ..Stream::batch(concurrency, 512) };
        for (on, off) in compare(with_faults([]), &[batch]) {
            assert_eq!(on.served(), 500);
            let ends = (on.finished_at(), off.finished_at());
            assert!(
                ends.0 <= 1.5 * ends.1 && (concurrency < 8 || ends.0 < 50.0),
                "{concurrency}: {ends:?}"
            );
        }
    }
}

#[test]
fn a_client_that_cannot_reach_the_service_bars_no_other() {
    let mut broken = Stream::new(Arrivals::Even(10.0), 300).unhealthy();
    broken.caller.client = 1;
    broken.limits.timeout = 0.001;
    let sound = Stream::new(Arrivals::Even(2.0), 24).starting_at(10.0);
    for (on, off) in compare(with_faults([]), &[broken, sound]) {
        assert_eq!((on.served(), slowed(&on)), (24, 0));
        assert!(on.requests < off.requests / 5);
    }
}

#[test]
fn pushback_on_one_path_holds_no_other() {
    for answer in [Answer::Wait(429, 30), Answer::Wait(503, 30), Answer::SpentQuota(30)] {
        let service = with_faults([Fault { operation: Some(1), ..Fault::new(answer) }]);
        let reports = Stream::new(Arrivals::Even(2.0), 20).of_operation(1).unhealthy();
        for (on, off) in compare(service, &[reports, at_once(200).starting_at(5.0)]) {
            assert_eq!((on.served(), slowed(&on)), (200, 0));
            assert!(on.requests <= off.requests);
        }
    }
}

#[test]
fn pushback_on_two_paths_costs_another_only_one_test_call() {
    let told =
        |operation| Fault { operation: Some(operation), ..Fault::new(Answer::Wait(429, 60)) };
    let path = |operation| at_once(1).of_operation(operation).unhealthy();
    let streams = [path(1), path(2), at_once(200).starting_at(5.0)];
    for (on, _) in compare(with_faults([told(1), told(2)]), &streams) {
        assert!(on.served() == 200 && on.finished_at() < 5.3, "{}", on.finished_at());
    }
    let all_told = Fault { during: 0.0..60.0, ..Fault::new(Answer::Wait(429, 60)) };
    for (on, _) in compare(with_faults([all_told]), &streams) {
        assert_eq!((on.served(), on.throttled), (200, 3));
    }
}

#[test]
fn an_operation_that_always_fails_costs_another_no_retry() {
    let broken = Fault { operation: Some(1), ..Fault::new(Answer::Status(500)) };
    let blips = (0..15).map(|number| {
        let at = 8.0 + 2.0 * f64::from(number);
        Fault { during: at..at + 0.001, ..Fault::new(Answer::Status(503)) }
    });
    let failing = Stream::new(Arrivals::Even(10.0), 400).of_operation(1).unhealthy();
    let streams = [failing, Stream::new(Arrivals::Even(0.5), 15).starting_at(8.0)];
    for (on, off) in compare(with_faults(blips.chain([broken])), &streams) {
        assert_eq!(on.served(), 15);
        assert!(on.mean_wait() > 1.0 && on.mean_wait() < off.mean_wait() + 0.01);
    }
}

#[test]
fn a_limit_on_calls_at_once_is_used_and_seldom_exceeded() {
    for (limit, concurrency, latency) in [(4, 16, 0.1), (4, 32, 0.05), (1, 8, 0.05), (20, 64, 0.2)]
    {
        let limiter = Some(Limiter::new(Shape::Concurrent(limit), Hints::None, 0.0));
        let service = Service { latency, limiter, ..Service::default() };
        // Twenty seconds of work.
        let calls = (20.0 * limit as f64 / latency) as u32;
        for (on, _) in compare(service, &[Stream::batch(concurrency, calls)]) {
            let refused = on.throttled as f64 / on.requests as f64;
            let used = 20.0 / on.finished_at();
            assert!(used >= 0.9 && refused < 0.05, "{limit} {concurrency}: {used} {refused}");
            assert_eq!(on.served(), calls as usize);
        }
    }
}

#[test]
fn a_checkout_takes_the_next_turn_and_batches_do_not_starve() {
    const GAP: f64 = 0.2;
    let declared = |mut stream: Stream| {
        stream.caller.gap = Some(GAP);
        stream
    };
    let batch = declared(Stream::batch(64, 300));
    let checkouts = declared(Stream::new(Arrivals::Even(0.7), 30).starting_at(3.0));
    let streams = [batch.clone().unhealthy(), batch.clone().unhealthy(), checkouts];
    for (on, _) in compare(with_faults([]), &streams) {
        let longest = on.healthy.iter().map(|call| call.wait()).fold(0.0, f64::max);
        assert!(on.served() == 30 && longest < 1.05 * GAP + 2.0 * LATENCY, "{longest}");
    }
    let crowd = declared(Stream::new(Arrivals::Concurrent(32), 3000)).unhealthy();
    for (on, _) in compare(with_faults([]), &[batch, crowd]) {
        assert!(on.finished_at() < 300.0 * 4.0 * 1.06 * GAP, "{}", on.finished_at());
    }
}

#[test]
fn one_request_that_is_always_throttled_slows_no_other() {
    for (answer, polls, earlier) in [
        (Answer::Status(429), 25, 12),
        (Answer::Status(429), 8, 0),
        (Answer::Wait(429, 10), 25, 12),
        (Answer::Wait(429, 20), 1, 5),
    ] {
        let locked = Caller { request: 7007, ..Caller::default() };
        let streams = [
            Stream::new(Arrivals::Even(4.0), earlier),
            Stream { caller: locked, ..Stream::new(Arrivals::Even(1.0), polls) }
                .starting_at(3.0)
                .unhealthy(),
            Stream::new(Arrivals::Even(1.0), 20).starting_at(4.3),
        ];
        let service = with_faults([Fault { request: Some(locked.request), ..Fault::new(answer) }]);
        for (on, off) in compare(service, &streams) {
            assert_eq!(on.served(), off.served(), "{answer:?}");
            assert!(on.mean_wait() < 0.2, "{answer:?}, {polls}: {}", on.mean_wait());
        }
    }
}

#[test]
fn many_broken_operations_do_not_bar_a_sound_one() {
    let broken = (1..=40).map(|operation| {
        Stream { poison: 30, ..Stream::new(Arrivals::Even(1.0), 30) }.of_operation(operation)
    });
    let sound = Stream::new(Arrivals::Even(0.125), 3).starting_at(10.5);
    for (on, _) in compare(with_faults([]), &broken.chain([sound]).collect::<Vec<_>>()) {
        assert_eq!((on.served(), slowed(&on)), (3, 0));
    }
}

#[test]
fn requests_that_always_fail_leave_others_their_first_retry() {
    let streams = [
        Stream { poison: 45, ..Stream::new(Arrivals::Even(1.5), 45) },
        Stream::new(Arrivals::Even(1.0), 30),
    ];
    let service = with_faults([Fault { share: 0.15, ..Fault::new(Answer::Status(503)) }]);
    let (on, off): (Vec<_>, Vec<_>) = compare(service, &streams).unzip();
    let wait =
        |runs: &[Results]| runs.iter().map(Results::mean_wait).sum::<f64>() / runs.len() as f64;
    assert!(wait(&on) <= 1.5 * wait(&off) + 0.15, "{} against {}", wait(&on), wait(&off));
}

#[test]
fn a_fault_on_the_call_that_tests_a_hold_does_not_hold_the_rest() {
    let told = |id| Fault { operation: Some(id), ..Fault::new(Answer::Wait(429, 20)) };
    let blip = Fault { during: 2.0..2.1, ..Fault::new(Answer::Status(503)) };
    let mut first = at_once(1).starting_at(2.0).unhealthy();
    first.limits.max_attempts = 1;
    let streams = [
        at_once(1).of_operation(1).unhealthy(),
        at_once(1).of_operation(2).starting_at(0.5).unhealthy(),
        first,
        Stream::new(Arrivals::Even(1.0), 10).starting_at(3.0),
    ];
    for (on, _) in compare(with_faults([told(1), told(2), blip]), &streams) {
        assert_eq!((on.served(), slowed(&on)), (10, 0));
    }
}
