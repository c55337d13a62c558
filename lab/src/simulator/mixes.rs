//! Makes up scenarios from a seed, to look for one in which the governor does harm.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use steadycall_policy::{Caller, Seconds};

use super::{Answer, Arrivals, Fault, Hints, Limiter, Scenario, Service, Shape, Stream};

/// The operation and the client that the generator may break. Others are numbered from zero.
const BROKEN_OPERATION: u64 = 100;
const BROKEN_CLIENT: u32 = 100;

struct Generator {
    rng: SmallRng,
    duration: Seconds,
    scenario: Scenario,
}

pub fn mix(seed: u64) -> Scenario {
    let scenario = Scenario { service: Service::default(), streams: Vec::new(), seed };
    let mut generator = Generator { rng: SmallRng::seed_from_u64(seed), duration: 0.0, scenario };
    generator.duration = generator.rng.random_range(60.0..120.0);
    generator.scenario.service.latency = generator.between(0.005, 0.4);
    let (operations, rate) = generator.add_traffic();
    generator.sometimes(0.5, |it| it.add_limiter(operations, rate));
    generator.sometimes(0.5, Generator::add_random_refusals);
    generator.sometimes(0.35, Generator::add_outage);
    generator.sometimes(0.3, |it| it.add_poison(operations));
    generator.sometimes(0.3, Generator::add_broken_operation);
    generator.sometimes(0.15, Generator::add_broken_client);
    generator.scenario
}

impl Generator {
    /// Gives the number of operations, and the single calls a second.
    fn add_traffic(&mut self) -> (u64, f64) {
        let operations = self.pick(&[1, 1, 2, 3, 5]);
        let mut total = 0.0;
        for operation in 0..operations {
            let rate = self.between(2.0, 60.0) / operations as f64;
            total += rate;
            let stream = self.single_calls(rate).of_operation(operation);
            self.scenario.streams.push(stream);
        }
        self.sometimes(0.4, |it| {
            let batch = Stream::batch(it.pick(&[2, 8, 8, 32]), it.between(100.0, 2000.0) as u32);
            let batch = batch.of_operation(it.rng.random_range(0..=operations));
            it.scenario
                .streams
                .push(batch.starting_at(it.rng.random_range(0.0..it.duration / 2.0)));
        });
        (operations, total)
    }

    fn add_limiter(&mut self, operations: u64, offered: f64) {
        let period = self.pick(&[1.0, 1.0, 5.0, 10.0]);
        let rate = (offered * self.between(0.6, 20.0)).max(2.0);
        let at_once = (rate * self.scenario.service.latency).ceil() as usize + 1;
        let shapes = [Shape::Bucket(period), Shape::Fixed(period), Shape::Sliding(period)];
        let limiter = if self.rng.random_bool(0.2) {
            Limiter::new(Shape::Concurrent(at_once), Hints::None, 0.0)
        } else {
            let hints = [Hints::None, Hints::RetryAfter, Hints::Quota, Hints::EpochQuota];
            Limiter::new(self.pick(&shapes), self.pick(&hints), rate)
        };
        self.scenario.service.limiter = Some(limiter);
        self.sometimes(0.3, |it| {
            it.scenario.service.limited_operation = Some(it.rng.random_range(0..operations));
        });
    }

    fn add_random_refusals(&mut self) {
        let (status, wait) = (self.pick(&[429, 429, 503]), self.pick(&[1, 1, 2, 5]));
        let answer = self.pick(&[Answer::Status(status), Answer::Wait(status, wait)]);
        let start = self.pick(&[0.0, 0.0, self.duration / 3.0]);
        let share = self.between(0.002, 0.3);
        let fault = Fault { share, during: start..Seconds::MAX, ..Fault::new(answer) };
        self.scenario.service.faults.push(fault);
    }

    fn add_outage(&mut self) {
        let answers =
            [Answer::Status(503), Answer::Status(503), Answer::Status(429), Answer::Stall];
        let start = self.rng.random_range(0.0..self.duration / 2.0);
        let during = start..start + self.between(0.5, 40.0);
        let fault = Fault { during, ..Fault::new(self.pick(&answers)) };
        self.scenario.service.faults.insert(0, fault);
    }

    /// Requests that always fail, of an operation that otherwise works.
    fn add_poison(&mut self, operations: u64) {
        let poison = self.between(3.0, 40.0) as u32;
        let stream = if self.rng.random_bool(0.5) {
            Stream::batch(8, poison + 200)
        } else {
            Stream::new(Arrivals::Random(self.between(0.3, 10.0)), poison)
        };
        let stream = Stream { poison, ..stream }.of_operation(self.rng.random_range(0..operations));
        self.scenario.streams.push(stream.starting_at(self.rng.random_range(0.0..30.0)));
    }

    fn add_broken_operation(&mut self) {
        let answer = self.pick(&[
            Answer::Status(500),
            Answer::Status(429),
            Answer::Wait(429, 30),
            Answer::Wait(503, 5),
            Answer::SpentQuota(60),
        ]);
        let fault = Fault { operation: Some(BROKEN_OPERATION), ..Fault::new(answer) };
        self.scenario.service.faults.insert(0, fault);
        let rate = self.between(0.5, 20.0);
        let stream = self.single_calls(rate).of_operation(BROKEN_OPERATION);
        self.scenario.streams.push(stream.unhealthy());
    }

    /// A process whose calls all time out.
    fn add_broken_client(&mut self) {
        let fault = Fault { client: Some(BROKEN_CLIENT), ..Fault::new(Answer::Stall) };
        self.scenario.service.faults.insert(0, fault);
        let rate = self.between(0.5, 20.0);
        let mut stream = self.single_calls(rate).unhealthy();
        stream.caller = Caller { client: BROKEN_CLIENT, ..stream.caller };
        stream.limits.timeout = 0.1;
        self.scenario.streams.push(stream);
    }

    fn single_calls(&mut self, rate: f64) -> Stream {
        let arrivals = self.pick(&[Arrivals::Even(rate), Arrivals::Random(rate)]);
        Stream::new(arrivals, (rate * self.duration) as u32)
    }

    fn sometimes(&mut self, chance: f64, add: impl FnOnce(&mut Self)) {
        if self.rng.random_bool(chance) {
            add(self);
        }
    }

    /// Each order of magnitude is as likely as any other.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.rng.random_range(low.ln()..high.ln()).exp()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("there are choices")
    }
}
