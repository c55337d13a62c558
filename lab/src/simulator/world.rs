//! Virtual time, in which clients drive the policy's machine just as the real client does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use http::{HeaderMap, StatusCode};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use steadycall_policy::{
    Action, Caller, Class, Cost, Failure, Governor, Limits, Machine, News, Profile, Quota, Safety,
    Seconds, Sent, judge,
};

use super::{Fate, Tally};

/// What the servers' clocks show when a run begins.
pub const EPOCH: Seconds = 1_800_000_000.0;
/// Real timers wake up to this much late.
const TIMER_ERROR: Seconds = 0.002;

pub struct Reply {
    /// How long after the request left it comes back.
    pub after: Seconds,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub cost: Option<Cost>,
}

impl Reply {
    pub fn new(status: StatusCode, after: Seconds) -> Self {
        Self { after, status, headers: HeaderMap::new(), cost: None }
    }

    pub fn fate(&self, timeout: Seconds) -> Fate {
        match self.status.is_success() {
            _ if self.after > timeout => Fate::TimedOut,
            true => Fate::Served,
            false => Fate::Refused,
        }
    }
}

pub trait Server {
    fn answer(&mut self, operation: u64, now: Seconds, rng: &mut SmallRng) -> Reply;
}

impl<F: FnMut(u64, Seconds, &mut SmallRng) -> Reply> Server for F {
    fn answer(&mut self, operation: u64, now: Seconds, rng: &mut SmallRng) -> Reply {
        self(operation, now, rng)
    }
}

pub struct Call {
    pub at: Seconds,
    pub limits: Limits,
    pub caller: Caller,
    /// The number of the governor that it shares, if any.
    pub governor: Option<usize>,
}

struct Running {
    machine: Machine,
    call: Call,
    /// The reply on its way; none within, for a timeout.
    awaited: Option<Option<Reply>>,
}

pub struct World<S> {
    pub server: S,
    pub tally: Tally,
    governors: Vec<Governor>,
    rng: SmallRng,
}

impl<S: Server> World<S> {
    pub fn new(server: S, seed: u64) -> Self {
        let rng = SmallRng::seed_from_u64(seed);
        Self { server, tally: Tally::default(), governors: Vec::new(), rng }
    }

    /// `workload` gives a client's next call when it has finished one, or none when it is done.
    pub fn run(
        &mut self,
        clients: usize,
        mut workload: impl FnMut(usize, Seconds) -> Option<Call>,
    ) {
        let mut running: Vec<Option<Running>> = (0..clients).map(|_| None).collect();
        // The bits of a float that is not negative sort as it does.
        let mut events: BinaryHeap<_> = (0..clients).map(|client| Reverse((0, client))).collect();
        while let Some(Reverse((time, client))) = events.pop() {
            let now = Seconds::from_bits(time);
            let wake =
                running[client].as_mut().and_then(|running| self.advance(client, running, now));
            let wake = wake.or_else(|| {
                running[client] = workload(client, now).map(|call| self.begin(call));
                Some(running[client].as_ref()?.call.at)
            });
            events.extend(wake.map(|at| Reverse((at.max(now).to_bits(), client))));
        }
    }

    fn begin(&mut self, call: Call) -> Running {
        self.tally.orders += 1;
        let mut machine = Machine::new(call.limits, Safety::Read, call.at);
        if let Some(governor) = call.governor {
            self.governors.resize_with(self.governors.len().max(governor + 1), Governor::default);
            machine = machine.governed(Caller { id: self.tally.orders, ..call.caller });
        }
        Running { machine, call, awaited: None }
    }

    /// Gives the time to wake the call next, or none when it is over.
    fn advance(&mut self, client: usize, running: &mut Running, now: Seconds) -> Option<Seconds> {
        if let Some(reply) = running.awaited.take()
            && self.receive(running, reply, now)
        {
            return None;
        }
        let Running { machine, call, awaited } = running;
        loop {
            match machine.next(now) {
                Action::Ask => {
                    let turn = self.governors[call.governor?].ask(&machine.ask(now), now);
                    machine.told(turn, now, &mut self.rng);
                }
                Action::WaitUntil(at) => return Some(at + self.rng.random_range(0.0..TIMER_ERROR)),
                Action::Send { timeout } => {
                    self.tally.calls += 1;
                    let reply = self.server.answer(call.caller.operation, now, &mut self.rng);
                    self.tally
                        .timeline
                        .iter_mut()
                        .for_each(|calls| calls.push((now, client, reply.fate(timeout))));
                    let took = reply.after.min(timeout);
                    *awaited = Some((reply.after <= timeout).then_some(reply));
                    return Some(now + took);
                }
                Action::Reconcile | Action::Finish(_) => return None,
            }
        }
    }

    /// Returns whether it is a success.
    fn receive(&mut self, running: &mut Running, reply: Option<Reply>, now: Seconds) -> bool {
        let Running { machine, call, .. } = running;
        let failure = match &reply {
            Some(reply) if reply.status.is_success() => None,
            Some(Reply { status, headers, .. }) => {
                let unix_now = EPOCH + now;
                let reply =
                    steadycall_policy::Reply { status: *status, headers, body: "", unix_now };
                judge(&reply, Sent::default(), &Profile::generic()).map(|judged| judged.failure)
            }
            None => Some(Failure::unanswered(Class::Transient, true)),
        };
        if let Some(governor) = call.governor {
            let quota = reply
                .as_ref()
                .and_then(|reply| Quota::read(&reply.headers, &Default::default(), EPOCH + now));
            let news = News::of(failure.as_ref(), reply.is_some(), quota);
            let report = machine.report(news.with_cost(reply.and_then(|reply| reply.cost)), now);
            machine.reported(self.governors[governor].report(&report, now));
        }
        let Some(failure) = failure else {
            self.tally.served.push((call.at, now));
            return true;
        };
        self.tally.throttled += u64::from(failure.class == Class::Throttled);
        machine.failed(&failure, now, &mut self.rng);
        false
    }
}
