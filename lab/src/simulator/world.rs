//! Virtual time, in which clients drive the policy's machine just as the real client does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use http::{HeaderMap, StatusCode};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use steadycall_policy::{
    Action, Caller, Class, Cost, Failure, Feedback, Governor, Limits, Profile, Quota, RetryMachine,
    Role, Safety, Seconds, Sent, judge,
};

use super::{Ending, Fate, Tally};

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
        if self.after > timeout {
            Fate::TimedOut
        } else if self.status.is_success() {
            Fate::Served
        } else {
            Fate::Refused
        }
    }
}

pub trait Server {
    fn answer(&mut self, caller: &Caller, now: Seconds, rng: &mut SmallRng) -> Reply;
}

impl<F: FnMut(&Caller, Seconds, &mut SmallRng) -> Reply> Server for F {
    fn answer(&mut self, caller: &Caller, now: Seconds, rng: &mut SmallRng) -> Reply {
        self(caller, now, rng)
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    pub at: Seconds,
    pub limits: Limits,
    /// Its `id` and `request` are filled in, unless they are set.
    pub caller: Caller,
    /// The number of the governor that it shares, if any.
    pub governor: Option<usize>,
}

struct Running {
    client: usize,
    machine: RetryMachine,
    call: Call,
    /// The reply on its way; none within, for a timeout.
    awaited: Option<Option<Reply>>,
    /// Each call draws its own numbers, so that it has the same luck with a governor as without.
    server_rng: SmallRng,
    jitter_rng: SmallRng,
}

/// How many calls a client may have, and has.
#[derive(Clone, Copy, Default)]
struct Client {
    concurrency: usize,
    begun: u64,
    running: usize,
    stuck: usize,
}

pub struct World<S> {
    pub server: S,
    pub tally: Tally,
    governors: Vec<Governor>,
    seed: u64,
    timer_rng: SmallRng,
}

impl<S: Server> World<S> {
    pub fn new(server: S, seed: u64) -> Self {
        let timer_rng = SmallRng::seed_from_u64(seed);
        Self { server, tally: Tally::default(), governors: Vec::new(), seed, timer_rng }
    }

    /// `workload` gives a client's next call when it has finished one, or none when it is done.
    pub fn run(&mut self, clients: usize, workload: impl FnMut(usize, Seconds) -> Option<Call>) {
        self.run_concurrently(&vec![1; clients], workload);
    }

    /// As [`run`](Self::run), with the number of calls that each client makes at once.
    pub fn run_concurrently(
        &mut self,
        concurrencies: &[usize],
        mut workload: impl FnMut(usize, Seconds) -> Option<Call>,
    ) {
        let mut clients: Vec<_> = concurrencies
            .iter()
            .map(|&concurrency| Client { concurrency, ..Client::default() })
            .collect();
        let mut slots: Vec<Option<Box<Running>>> = Vec::new();
        let mut free_slots = Vec::new();
        // The bits of a float that is not negative sort as it does.
        let mut events = BinaryHeap::new();
        let mut to_fill: Vec<_> = (0..clients.len()).rev().collect();
        let mut now = 0.0;
        loop {
            while let Some(number) = to_fill.pop() {
                let client = &mut clients[number];
                while client.has_room()
                    && let Some(call) = workload(number, now)
                {
                    let slot = free_slots.pop().unwrap_or(slots.len());
                    slots.resize_with(slots.len().max(slot + 1), || None);
                    slots[slot] = Some(Box::new(self.begin(number, client, call)));
                    events.push(Reverse((call.at.max(now).to_bits(), slot)));
                }
            }
            let Some(Reverse((time, slot))) = events.pop() else { return };
            now = Seconds::from_bits(time);
            let running = slots[slot].as_mut().expect("each event is for a running call");
            let client = &mut clients[running.client];
            to_fill.push(running.client);
            client.stuck -= usize::from(running.is_stuck());
            if let Some(at) = self.advance(running, now) {
                client.stuck += usize::from(running.is_stuck());
                events.push(Reverse((at.max(now).to_bits(), slot)));
            } else {
                client.running -= 1;
                slots[slot] = None;
                free_slots.push(slot);
            }
        }
    }

    fn begin(&mut self, number: usize, client: &mut Client, mut call: Call) -> Running {
        self.tally.orders += 1;
        client.running += 1;
        client.begun += 1;
        call.caller.id = (number as u64) << 32 | client.begun;
        let mut rng = SmallRng::seed_from_u64(call.caller.id ^ self.seed.rotate_right(12));
        if call.caller.request == 0 {
            call.caller.request = rng.random();
        }
        let mut machine = RetryMachine::new(call.limits, Safety::Read, call.at);
        if let Some(governor) = call.governor {
            self.governors.resize_with(self.governors.len().max(governor + 1), Governor::default);
            machine = machine.governed(call.caller);
        }
        let server_rng = SmallRng::seed_from_u64(rng.random());
        Running { client: number, machine, call, awaited: None, server_rng, jitter_rng: rng }
    }

    /// Gives the time to wake the call next, or none when it is over.
    fn advance(&mut self, running: &mut Running, now: Seconds) -> Option<Seconds> {
        if let Some(reply) = running.awaited.take()
            && self.receive(running, reply, now)
        {
            self.tally.served.push((running.call.at, now));
            return self.end(running, Fate::Served, now);
        }
        let Running { machine, call, .. } = running;
        loop {
            match machine.next(now) {
                Action::RequestAdmission => {
                    let governor = &mut self.governors[call.governor?];
                    let admission = governor.admit(&machine.admission_request(now), now);
                    machine.handle_admission(admission, now, &mut running.jitter_rng);
                }
                Action::WaitUntil(at) => {
                    return Some(at + self.timer_rng.random_range(0.0..TIMER_ERROR));
                }
                Action::Send { timeout } => {
                    self.tally.calls += 1;
                    let reply = self.server.answer(&call.caller, now, &mut running.server_rng);
                    if let Some(timeline) = &mut self.tally.timeline {
                        timeline.push((now, running.client, reply.fate(timeout)));
                    }
                    let took = reply.after.min(timeout);
                    running.awaited = Some((reply.after <= timeout).then_some(reply));
                    return Some(now + took);
                }
                Action::Reconcile | Action::Finish(_) => {
                    return self.end(running, Fate::Refused, now);
                }
            }
        }
    }

    fn end(&mut self, running: &Running, fate: Fate, now: Seconds) -> Option<Seconds> {
        if let Some(endings) = &mut self.tally.endings {
            let Running { client, call, .. } = *running;
            let is_served = fate == Fate::Served;
            endings.push(Ending {
                client,
                caller: call.caller,
                began: call.at,
                ended: now,
                is_served,
            });
        }
        None
    }

    /// Returns whether it is a success.
    fn receive(&mut self, running: &mut Running, reply: Option<Reply>, now: Seconds) -> bool {
        let Running { machine, call, .. } = running;
        let unix_now = EPOCH + now;
        let (failure, feedback) = if let Some(Reply { status, headers, cost, .. }) = &reply {
            let reply = steadycall_policy::Reply { status: *status, headers, body: "", unix_now };
            let judged = || judge(&reply, Sent::default(), &Profile::generic());
            let failure = if status.is_success() { None } else { judged().map(|it| it.failure) };
            let waits = Default::default();
            let quota = Quota::read(headers, &waits, unix_now);
            (failure, Feedback::of_reply(failure.as_ref(), quota, *cost, &waits))
        } else {
            let failure = Failure::unanswered(Class::Transient, true);
            (Some(failure), Feedback::unanswered(&failure))
        };
        if let Some(governor) = call.governor {
            let observation = machine.observation(feedback, now);
            machine.set_paced(self.governors[governor].observe(&observation, now));
        }
        let Some(failure) = failure else { return true };
        self.tally.throttled += u64::from(failure.class == Class::Throttled);
        machine.failed(&failure, now, &mut running.jitter_rng);
        false
    }
}

impl Client {
    /// As in a real batch, another item starts when all of the running ones keep failing.
    fn has_room(&self) -> bool {
        self.running < self.concurrency || (self.concurrency > 1 && self.stuck == self.running)
    }
}

impl Running {
    fn is_stuck(&self) -> bool {
        self.call.caller.role == Role::BatchItem && self.machine.is_stuck()
    }
}
