//! The breaker, the retry budget and stated waits, against services in trouble.

use std::cell::RefCell;
use std::collections::HashSet;

use http::StatusCode;
use rand::RngExt;
use rand::rngs::SmallRng;
use steadycall_lab::simulator::{
    Answer, Call, Fault, Reply, Scenario, Service, Sharing, Stream, Tally, World,
};
use steadycall_policy::{Caller, Limits, Seconds};

fn reply(status: u16) -> Reply {
    Reply::new(StatusCode::from_u16(status).unwrap(), 0.02)
}

fn asking_for(wait: u32) -> Reply {
    let mut reply = reply(429);
    reply.headers.insert("retry-after", wait.into());
    reply
}

fn call(at: Seconds) -> Call {
    Call { at, limits: Limits::DEFAULT, caller: Caller::default(), governor: Some(0) }
}

fn each_second(rate: u32, seconds: u32) -> impl Iterator<Item = Call> {
    (0..rate * seconds).map(move |number| call(f64::from(number) / f64::from(rate)))
}

/// Each call is a process of its own. Gives the times at which requests arrived, too.
fn run(
    calls: impl IntoIterator<Item = Call>,
    mut server: impl FnMut(u64, Seconds, &mut SmallRng) -> Reply,
) -> (Tally, Vec<Seconds>) {
    let arrivals = RefCell::new(Vec::new());
    let noting = |caller: &Caller, now, rng: &mut SmallRng| {
        arrivals.borrow_mut().push(now);
        server(caller.operation, now, rng)
    };
    let mut world = World::new(noting, 1);
    let mut calls: Vec<_> = calls.into_iter().map(Some).collect();
    world.run(calls.len(), |client, _| calls[client].take());
    (world.tally, arrivals.take())
}

fn down_until(end: Seconds) -> impl Fn(u64, Seconds, &mut SmallRng) -> Reply {
    move |_, now, _| reply(if now < end { 503 } else { 200 })
}

#[test]
fn an_outage_gets_few_requests_and_its_end_is_found() {
    let during = |arrivals: &[Seconds]| arrivals.iter().filter(|at| **at < 25.0).count();
    let alone = each_second(4, 45).map(|call| Call { governor: None, ..call });
    assert!(during(&run(alone, down_until(25.0)).1) > 330);

    let (tally, arrivals) = run(each_second(4, 45), down_until(25.0));
    assert!(during(&arrivals) <= 60, "{}", during(&arrivals));
    assert!(arrivals.iter().any(|at| (25.0..26.1).contains(at)));
    assert_eq!(tally.served.iter().filter(|(began, _)| *began >= 10.0).count(), 4 * 35);
}

#[test]
fn an_outage_of_several_operations_gets_no_more_probes() {
    let calls = each_second(12, 60).zip(0..).map(|(mut call, number)| {
        call.caller.operation = number % 3;
        call
    });
    let (_, arrivals) = run(calls, down_until(1e9));
    let probes = arrivals.iter().filter(|at| (10.0..60.0).contains(*at)).count();
    assert!((40..90).contains(&probes), "{probes}");
}

#[test]
fn in_a_long_outage_calls_give_up_early() {
    let mut world = World::new(|_: &Caller, _, _: &mut SmallRng| reply(503), 1);
    world.tally.endings = Some(Vec::new());
    let mut calls: Vec<_> = each_second(4, 120).map(Some).collect();
    world.run(calls.len(), |client, _| calls[client].take());
    let late = world.tally.endings.unwrap().into_iter().filter(|call| call.began > 70.0);
    let waits: Vec<_> = late.map(|call| call.wait()).collect();
    assert!(waits.iter().sum::<f64>() / (waits.len() as f64) < 4.0);
}

#[test]
fn a_batch_waits_for_an_outage_to_end() {
    let outage = Fault { during: 1.0..100.0, ..Fault::new(Answer::Status(503)) };
    let service = Service { latency: 0.05, faults: vec![outage], ..Service::default() };
    let scenario = Scenario { service, streams: vec![Stream::batch(8, 1000)], seed: 1 };
    let results = scenario.run(Sharing::Governor);
    assert_eq!(results.served(), 1000);
    assert!(results.requests < 1150 && results.finished_at() < 110.0, "{}", results.requests);
}

#[test]
fn a_service_that_fails_every_first_attempt_still_gets_the_retries() {
    let mut seen = HashSet::new();
    let once = |caller: &Caller, _, _: &mut SmallRng| {
        reply(if seen.insert(caller.id) { 503 } else { 200 })
    };
    let mut world = World::new(once, 1);
    let mut calls: Vec<_> = each_second(20, 30).map(Some).collect();
    world.run(calls.len(), |client, _| calls[client].take());
    assert!(world.tally.served.iter().all(|(began, ended)| ended - began < 2.1));
    assert_eq!(world.tally.served.len(), 600);
}

#[test]
fn a_short_stall_fails_nobody() {
    for rate in [1, 4, 50] {
        let (tally, _) = run(each_second(rate, 20), down_until(4.0));
        assert_eq!(tally.served.len() as u64, tally.orders, "{rate}");
    }
}

#[test]
fn refusals_and_throttles_do_not_open_the_breaker() {
    let (tally, _) = run(each_second(4, 30), |_, _, _| reply(400));
    assert_eq!(tally.calls, tally.orders);
    let (tally, _) = run(each_second(1, 30), |_, now, _| reply(if now < 15.0 { 429 } else { 200 }));
    assert_eq!(tally.served.len() as u64, tally.orders);
}

#[test]
fn one_broken_operation_bars_no_other() {
    for healthy_one_in in [2, 40] {
        let calls = each_second(4, 60).zip(1..).map(|(mut call, number)| {
            call.caller.operation = u64::from(number % healthy_one_in == 0);
            call
        });
        let (tally, _) = run(calls, |healthy, _, _| reply(if healthy == 1 { 200 } else { 500 }));
        assert_eq!(tally.served.len(), 240 / healthy_one_in);
    }
}

#[test]
fn a_lone_call_gets_its_five_attempts_even_after_an_outage() {
    let lone = [140.0, 180.0, 220.0, 260.0, 300.0].map(call);
    let (_, arrivals) = run(each_second(20, 50).chain(lone), down_until(1e9));
    assert_eq!(arrivals.iter().filter(|at| **at >= 140.0).count(), 25);
}

#[test]
fn the_budget_takes_no_attempt_from_calls_made_one_after_another() {
    let calls = each_second(4, 5).map(|mut call| {
        call.limits.backoff.base_delay = 0.001;
        call
    });
    assert_eq!(run(calls, down_until(1e9)).0.calls, 5 * 20);
}

#[test]
fn a_lone_call_waits_only_its_own_backoff() {
    let mut quick = call(0.0);
    quick.limits.backoff.base_delay = 0.01;
    let (_, arrivals) = run([quick], |_, _, _| reply(429));
    assert_eq!(arrivals.len(), 5);
    for (pair, wait) in arrivals.windows(2).zip([0.01, 0.02, 0.04, 0.08]) {
        assert!((wait..2.0 * wait + 0.003).contains(&(pair[1] - pair[0] - 0.02)), "{arrivals:?}");
    }
}

#[test]
fn a_half_broken_service_gets_about_twice_its_traffic_at_most() {
    for (failing, most_calls, least_served) in
        [(0.3, 1.5, 0.99), (0.55, 2.1, 0.85), (0.9, 1.3, 0.1)]
    {
        let flaky =
            |_, _, rng: &mut SmallRng| reply(if rng.random_bool(failing) { 500 } else { 200 });
        let (tally, _) = run(each_second(50, 60), flaky);
        assert!(tally.calls as f64 <= most_calls * 3000.0, "{failing}: {}", tally.calls);
        assert!(tally.served.len() as f64 >= least_served * 3000.0, "{failing}");
    }
}

#[test]
fn throttles_are_not_charged_to_the_budget() {
    let calls = (0..500).map(|_| call(0.0));
    let (tally, _) = run(calls, |_, now, _| reply(if now < 0.01 { 429 } else { 200 }));
    assert_eq!((tally.calls, tally.served.len()), (1000, 500));
}

#[test]
fn a_stated_wait_holds_everyone_and_they_return_spread_out_in_order() {
    let (tally, arrivals) =
        run(each_second(4, 5), |_, now, _| if now == 0.0 { asking_for(10) } else { reply(200) });
    assert!(arrivals[1] >= 10.02 && arrivals[1] < 10.1, "{arrivals:?}");
    assert!((10.5..14.0).contains(&arrivals[20]), "{arrivals:?}");
    let others: Vec<_> =
        tally.served.iter().map(|served| served.0).filter(|at| *at > 0.0).collect();
    assert!(others.len() == 19 && others.is_sorted(), "{others:?}");
}

#[test]
fn a_long_wait_holds_others_five_minutes_and_then_one_probes() {
    let patient = |call: Call| Call { limits: Limits { deadline: 4000.0, ..call.limits }, ..call };
    let slow_refusal = |_, now, _: &mut SmallRng| match now < 500.0 {
        true => Reply { after: 0.5, ..asking_for(3600) },
        false => reply(200),
    };
    let (tally, arrivals) = run(each_second(1, 10).map(patient), slow_refusal);
    let minutes: Vec<_> = arrivals.iter().map(|at| (at / 60.0) as u32).collect();
    assert_eq!(minutes, [0, 5, 10, 10, 10, 10, 10, 10, 10, 10, 60, 65]);
    assert_eq!(tally.served.len(), 10);
}

#[test]
fn a_declared_rate_is_even_and_those_it_cannot_serve_in_time_are_not_sent() {
    let calls = (0..30).map(|_| {
        let mut call = call(0.0);
        (call.caller.gap, call.limits.deadline, call.limits.max_attempts) = (Some(1.0), 10.0, 1);
        call
    });
    let (tally, arrivals) = run(calls, |_, _, _| reply(200));
    assert_eq!((tally.calls, tally.served.len()), (9, 9));
    assert!(arrivals.windows(2).all(|pair| (1.0..1.06).contains(&(pair[1] - pair[0]))));
}
