//! Drives one call's machine, as the engine does, with every wait open to a fault.

use rand::RngExt;
use steadycall_journal::rules::{self, Acquired, Acquisition, Due};
use steadycall_journal::{LeaseRequest, NewEntry, Release, State, Text};
use steadycall_policy::*;

use crate::world::World;

const LIMITS: Limits =
    Limits { max_attempts: 4, timeout: 10.0, deadline: 200.0, settle: 15.0, ..Limits::DEFAULT };
/// A request that has left reaches the server within this, which is what `settle` stands for.
const LONGEST_TRANSIT: Seconds = 8.0;

pub struct Process {
    machine: CallMachine,
    new_entry: NewEntry,
    lease: LeaseRequest,
    can_reconcile: bool,
    key: Option<Text>,
    /// The intent that it is acting on, once it has had the entry.
    intent: Option<u32>,
}

/// A worker looks for the entry once, and delivers it if it is due.
pub fn start_worker(world: &mut World) {
    let mut process = Process::new(world, Holder::Worker, false);
    let now = world.journal_now();
    let Some(entry) = world.row.as_mut().filter(|it| it.due_at.is_some_and(|at| at <= now)) else {
        return;
    };
    let Due::Claimed(claimed) = rules::claim(entry, &process.lease, false, now).unwrap() else {
        return;
    };
    process.key.clone_from(&claimed.entry.key);
    process.intent = Some(world.intent);
    process.answer(world, JournalAnswer::Granted(claimed.grant()));
}

impl Process {
    pub fn start_caller(world: &mut World) {
        let can_reconcile = world.chance(0.5);
        Self::new(world, Holder::Caller, can_reconcile).step(world);
    }

    fn new(world: &mut World, holder: Holder, can_reconcile: bool) -> Self {
        let new_entry = world.new_entry();
        let key_lifetime = new_entry.key_lifetime;
        let protection =
            key_lifetime.map(|key_lifetime| Protection { key_lifetime, callers_key: false });
        let retry =
            RetryMachine::new(LIMITS, Safety::Write { protection, can_reconcile }, world.now);
        let machine = CallMachine::new(retry).journalled(holder, world.now);
        let holder = world.rng.random::<u64>().to_string().into();
        let lease =
            LeaseRequest { holder, duration: Lease::duration(LIMITS.timeout), key_lifetime };
        Self { machine, new_entry, lease, can_reconcile, key: None, intent: None }
    }

    /// Goes on after `delay`, unless it crashes. It may be paused for much longer.
    fn then(
        self,
        world: &mut World,
        delay: Seconds,
        go_on: impl FnOnce(Self, &mut World) + 'static,
    ) {
        if world.fault("crash", 0.03) {
            return;
        }
        let pause = if world.fault("pause", 0.08) { world.between(2.0, 500.0) } else { 0.0 };
        world.after(delay + pause, |world| go_on(self, world));
    }

    fn step(mut self, world: &mut World) {
        if world.fault("cancel", 0.02) {
            self.cancel(false, world);
        }
        match self.machine.poll(world.now) {
            CallAction::AskJournal(request) => {
                let delay = world.between(0.001, 2.0);
                self.then(world, delay, move |own, world| own.ask_journal(request, world));
            }
            CallAction::WaitUntil(at) => self.then(world, at - world.now + 1e-6, Self::step),
            CallAction::Send { timeout } => {
                let not_after = world.now + timeout;
                self.then(world, 0.001, move |own, world| own.send(not_after, world));
            }
            CallAction::Reconcile => {
                let delay = world.between(0.01, 5.0);
                self.then(world, delay, Self::look_up);
            }
            CallAction::Finish(end) => self.finish(end, world),
            action => unreachable!("{action:?}"),
        }
    }

    /// A caller that cancels may not wait for the journal, so the report must be true already.
    fn cancel(&mut self, has_left: bool, world: &mut World) {
        self.machine.abort(Abort::Cancelled, has_left, world.now, &mut world.rng);
        self.check_report(world);
    }

    fn send(mut self, not_after: Seconds, world: &mut World) {
        if world.now > not_after || world.fault("no connection", 0.1) {
            return self.receive(Err(Failure::unanswered(Class::Transient, false)), world);
        }
        let (key, intent) = (self.key.clone(), self.intent.expect("it has the entry"));
        let transit = world.between(0.01, LONGEST_TRANSIT);
        let deliver =
            move |world: &mut World| world.server.receive(key, intent, world.now, &mut world.rng);
        let is_cancelled = world.fault("cancel", 0.05);
        if !is_cancelled && !world.fault("broken connection", 0.1) {
            return world.after(transit, |world| {
                let reply = deliver(world);
                self.then(world, 0.01, move |own, world| own.receive(reply, world));
            });
        }
        // The request goes on without its sender.
        world.after(transit, |world| {
            let _ = deliver(world);
        });
        if is_cancelled {
            self.cancel(true, world);
        }
        self.receive(Err(Failure::unanswered(Class::Transient, true)), world);
    }

    fn receive(mut self, reply: Result<(), Failure>, world: &mut World) {
        match reply {
            Ok(()) => self.machine.handle_success(),
            Err(failure) => self.machine.handle_failure(&failure, false, world.now, &mut world.rng),
        }
        self.step(world);
    }

    fn look_up(self, world: &mut World) {
        let result = if world.fault("failed look-up", 0.1) {
            LookupResult::Unknown
        } else if world.server.applied.is_empty() {
            LookupResult::Absent
        } else {
            world.seen.insert("found");
            LookupResult::Found
        };
        let delay = world.between(0.01, 5.0);
        self.then(world, delay, move |mut own, world| {
            own.machine.handle_lookup(result);
            own.step(world);
        });
    }

    fn ask_journal(mut self, request: JournalRequest, world: &mut World) {
        let is_down = world.fault("journal down", 0.04);
        let is_lost = !is_down && world.fault("lost commit", 0.06);
        let failed = JournalAnswer::Failed { may_have_committed: is_lost, is_permanent: false };
        let (now, retry_in) = (world.journal_now(), world.between(0.5, 100.0));
        let answer = match request {
            JournalRequest::Acquire { .. } if is_down => failed,
            JournalRequest::Acquire { .. } => {
                self.lease.holder = world.rng.random::<u64>().to_string().into();
                let (new_entry, lease) = (self.new_entry.clone(), self.lease.clone());
                let mut acquisition = Acquisition::new(new_entry, lease, self.can_reconcile);
                let mut acquired = acquisition.run(&mut world.row, false, now).unwrap();
                if let Acquired::Claimed(claimed) = &acquired {
                    world.intent += 1;
                    self.intent = Some(world.intent);
                    self.key.clone_from(&claimed.entry.key);
                }
                if is_lost && world.chance(0.5) {
                    world.after(retry_in, move |world| {
                        let now = world.journal_now();
                        acquisition.undo(&mut world.row, now);
                    });
                    return self.answer(world, failed);
                }
                if is_lost {
                    acquired = acquisition.run(&mut world.row, false, now).unwrap();
                }
                acquired.answer()
            }
            JournalRequest::Renew { .. } if is_down => failed,
            JournalRequest::Renew { known, arms } => {
                let holder = world.presented(&self.lease.holder);
                let lease = LeaseRequest { holder, ..self.lease.clone() };
                match rules::renew(&mut world.row, &lease, known, arms, now) {
                    _ if is_lost => failed,
                    true => JournalAnswer::Renewed,
                    false => JournalAnswer::HeldElsewhere,
                }
            }
            JournalRequest::Release { known, attempts, ending } => {
                let own = self.lease.holder.clone();
                let release = move |world: &mut World| {
                    let (holder, now) = (world.presented(&own), world.journal_now());
                    let release = Release { ending, attempts, reply: None, problem: None };
                    rules::release(&mut world.row, &holder, known, release, now)
                };
                let state = if is_down { None } else { release(world) };
                if is_down || is_lost {
                    world.after(retry_in, move |world| {
                        release(world);
                    });
                    return self.answer(world, failed);
                }
                state.map_or(JournalAnswer::HeldElsewhere, |state| JournalAnswer::Released {
                    is_queued: state == State::Pending,
                })
            }
        };
        if answer == JournalAnswer::HeldElsewhere && self.intent.is_some() {
            world.seen.insert("fenced");
        }
        self.answer(world, answer);
    }

    fn answer(mut self, world: &mut World, answer: JournalAnswer) {
        if world.fault("cancel", 0.02) {
            self.cancel(false, world);
        }
        let delay = world.between(0.001, 2.0);
        self.then(world, delay, move |mut own, world| {
            own.machine.handle_journal(answer, world.now);
            own.step(world);
        });
    }

    fn finish(self, end: End, world: &mut World) {
        if end == End::Replayed {
            world.seen.insert("replayed");
        }
        if matches!(end, End::Succeeded | End::Replayed) {
            world.require(!world.server.applied.is_empty(), "a success was not applied");
        } else {
            self.check_report(world);
        }
    }

    fn check_report(&self, world: &mut World) {
        if self.machine.lease().is_some_and(|lease| lease.holder() == Holder::Worker) {
            return;
        }
        // The entry is parked, and the caller is given that entry's own doubt.
        if self.machine.lease().and_then(Lease::denial) == Some(Denial::Closed) {
            return;
        }
        match self.machine.report() {
            Report { outcome: Some(Outcome::NotApplied), doubt: None } => {
                world.seen.insert("not applied");
                world.denied_intent = world.denied_intent.max(self.intent);
            }
            Report { outcome: None, doubt: None } => world.unsent_intents.extend(self.intent),
            Report { doubt, .. } => {
                world.seen.insert("in doubt");
                world.was_promised |= doubt == Some(Doubt::StillQueued);
            }
        }
    }
}
