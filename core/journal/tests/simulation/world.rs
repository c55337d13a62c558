//! The schedule: one journal row, one server, and a queue of what happens next.

use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use steadycall_journal::{Entry, Id, Identity, NewEntry, Owner, State, Text, rules};
use steadycall_policy::Seconds;

use crate::process::{Process, start_worker};
use crate::server::{KEY_LIFETIME, Server};

/// The journal's clock is this far ahead of the processes'.
const JOURNAL_CLOCK: Seconds = 1e6;
/// Faults stop after this, and workers then have until the end to finish.
const CALM_FROM: Seconds = 900.0;
const END: Seconds = 3000.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Fence {
    Kept,
    /// Every holder is taken for the entry's present one.
    Removed,
}

type Step = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub now: Seconds,
    pub rng: SmallRng,
    pub server: Server,
    pub row: Option<Entry>,
    pub fence: Fence,
    /// Counts each time that the program asks for the write, by a call or by enqueuing it.
    pub intent: u32,
    /// The latest intent that a caller was told had changed nothing.
    pub denied_intent: Option<u32>,
    /// The intents of calls that were told that nothing was sent.
    pub unsent_intents: Vec<u32>,
    pub was_promised: bool,
    pub seen: BTreeSet<&'static str>,
    pub violation: Option<String>,
    steps: Vec<(Seconds, Step)>,
}

impl World {
    pub fn new(seed: u64, fence: Fence) -> Self {
        let mut world = Self {
            now: 0.0,
            rng: SmallRng::seed_from_u64(seed),
            server: Server::default(),
            row: None,
            fence,
            intent: 0,
            denied_intent: None,
            unsent_intents: Vec::new(),
            was_promised: false,
            seen: BTreeSet::new(),
            violation: None,
            steps: Vec::new(),
        };
        world.server.honours_keys = world.chance(0.5);
        for _ in 0..world.rng.random_range(1..6) {
            let delay = world.between(0.01, CALM_FROM);
            if world.chance(0.25) {
                world.after(delay, Self::enqueue);
            } else {
                world.after(delay, Process::start_caller);
            }
        }
        for _ in 0..world.rng.random_range(0..12) {
            let delay = world.between(0.1, CALM_FROM);
            world.after(delay, start_worker);
        }
        world.after(CALM_FROM, Self::drain);
        world
    }

    /// Gives the kinds of event that the schedule reached, or the promise that it broke.
    pub fn run(mut self) -> Result<BTreeSet<&'static str>, String> {
        while let Some(next) =
            (0..self.steps.len()).min_by(|a, b| self.steps[*a].0.total_cmp(&self.steps[*b].0))
        {
            let (time, step) = self.steps.remove(next);
            self.now = time;
            step(&mut self);
        }
        if self.server.has_recognised_repeat {
            self.seen.insert("repeat recognised");
        }
        self.check_ending();
        self.violation.map_or(Ok(self.seen), Err)
    }

    pub fn after(&mut self, delay: Seconds, step: impl FnOnce(&mut Self) + 'static) {
        self.steps.push((self.now + delay, Box::new(step)));
    }

    pub fn journal_now(&self) -> Seconds {
        self.now + JOURNAL_CLOCK
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.rng.random_bool(chance)
    }

    /// Whether this fault strikes now.
    pub fn fault(&mut self, name: &'static str, chance: f64) -> bool {
        let strikes = self.now < CALM_FROM && self.chance(chance);
        if strikes {
            self.seen.insert(name);
        }
        strikes
    }

    /// Each order of magnitude is as likely as any other.
    pub fn between(&mut self, low: Seconds, high: Seconds) -> Seconds {
        self.rng.random_range(low.ln()..high.ln()).exp()
    }

    pub fn require(&mut self, holds: bool, otherwise: &str) {
        if !holds {
            self.violation.get_or_insert(otherwise.into());
        }
    }

    /// The holder token that reaches the journal.
    pub fn presented(&self, own: &Text) -> Text {
        let present = self.row.as_ref().and_then(Entry::holder);
        present.filter(|_| self.fence == Fence::Removed).unwrap_or(own).clone()
    }

    pub fn new_entry(&mut self) -> NewEntry {
        let current = Identity {
            scope: "shop".into(),
            credential: "token".into(),
            any_token: false,
            predates_account: false,
        };
        let is_protected = self.server.honours_keys && self.chance(0.9);
        NewEntry {
            id: Id { operation: "order".into(), scope: current.scope.clone() },
            owner: Owner { current, former: Vec::new(), under_old_token: None },
            origin: "origin".into(),
            content: "content".into(),
            former_content: None,
            request: "request".into(),
            key: is_protected.then(|| self.rng.random::<u64>().to_string().into()),
            key_lifetime: is_protected.then_some(KEY_LIFETIME),
            group: None,
        }
    }

    fn enqueue(&mut self) {
        let (new_entry, now) = (self.new_entry(), self.journal_now());
        let entry = rules::enqueue(&mut self.row, &new_entry, now).unwrap();
        self.intent += 1;
        self.was_promised |= matches!(entry.state(now), State::Pending | State::Sending);
    }

    fn drain(&mut self) {
        self.server.is_healthy = true;
        start_worker(self);
        if self.now < END {
            self.after(100.0, Self::drain);
        }
    }

    fn check_ending(&mut self) {
        let applied = self.server.applied.clone();
        if applied.len() > 1 {
            self.violation = Some("the write was applied twice".into());
        }
        for intent in &applied {
            let is_true = self.denied_intent.is_none_or(|denied| denied < *intent);
            self.require(is_true, "a write that was reported as not applied was applied");
            let is_true = !self.unsent_intents.contains(intent);
            self.require(is_true, "a write that was reported as not sent was applied");
        }
        let state = self.row.as_ref().map(|entry| entry.state(self.journal_now()));
        match state {
            Some(State::Done) => self.require(!applied.is_empty(), "it is done but not applied"),
            Some(State::InDoubt) => drop(self.seen.insert("parked")),
            Some(State::Failed) | None => {
                self.require(applied.is_empty(), "it was applied, but the journal says not");
                let may_fail = !self.was_promised || self.server.has_refused;
                self.require(may_fail, "an enqueued write was lost");
            }
            Some(_) => self.require(false, "the workers did not finish it"),
        }
    }
}
