//! Many calls at once, with their results in order and in bounded memory.
//!
//! Like a call, it is cut into steps, and its driver decides nothing. The I/O runs on the
//! background thread, so a slow reader of results cannot make a request time out.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use steadycall_policy::Safety;

use crate::call::{Call, Step};
use crate::json::{Decode, KeepText};
use crate::options::Scope;
use crate::process::lock;
use crate::queue::{Queue, Running};
use crate::request::{Operation, Request};
use crate::service::Service;
use crate::{Attempt, Category, Error, Options};

const MOST_CONCURRENCY: usize = 4096;
/// How far the batch may run ahead of an item that is slow.
const MOST_ITEMS: usize = 2 * MOST_CONCURRENCY;
const MOST_BYTES: usize = 32 << 20;
/// It starts with two items, and doubles that this often, so that a tight limit is met gently.
const RAMP: Duration = Duration::from_millis(20);
const RAMP_TICKET: u32 = u32::MAX;
/// Items' tickets wrap around below it.
const TICKETS: u64 = 1 << 31;

pub enum BatchStep<V> {
    /// Give the next item to [`Batch::push`], or call [`Batch::end`].
    Wanted,
    /// Log this and give it to the `on_attempt` hook.
    Failed(Attempt),
    /// The result of the next item in order.
    Result(Result<V, Error>),
    /// Step again when woken.
    Wait,
    Done,
}

struct Slot {
    item: Result<Call, Error>,
    /// Once it is not, its reply stays as bytes until it is next in order.
    active: bool,
    running: Option<Running>,
    /// What it holds in memory.
    bytes: usize,
}

/// Wakes whoever drives a batch.
#[derive(Clone, Default)]
pub struct Bell(Arc<(Mutex<bool>, Condvar)>);

impl Bell {
    pub fn ring(&self) {
        *lock(&self.0.0) = true;
        self.0.1.notify_one();
    }

    pub fn wait(&self, patience: Duration) {
        if let Ok((mut rung, _)) =
            self.0.1.wait_timeout_while(lock(&self.0.0), patience, |rung| !*rung)
        {
            *rung = false;
        }
    }
}

pub struct Batch {
    service: Arc<Service>,
    options: Options,
    queue: Queue,
    slots: VecDeque<Slot>,
    /// How many results have been given, which is the number of the first slot's item.
    given: u64,
    to_step: VecDeque<u32>,
    concurrency: usize,
    allowed: usize,
    ramp: Option<Running>,
    active: usize,
    bytes: usize,
    ended: bool,
    stopped: bool,
    last_success: Option<Call>,
    process: u32,
}

impl Batch {
    /// `wake` is called on another thread, and must not enter the host.
    pub fn new(
        service: &Arc<Service>,
        mut options: Options,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        options.check_scope(Scope::Batch)?;
        service.limits(&options)?;
        let concurrency =
            options.concurrency.take().or(service.options.concurrency).unwrap_or(0) as usize;
        if !(1..=MOST_CONCURRENCY).contains(&concurrency) {
            let name = options.dialect.spell("concurrency");
            return Err(Error::input(format!("{name} must be from 1 to {MOST_CONCURRENCY}")));
        }
        let mut headers = options.headers.iter().flat_map(|headers| &headers.0);
        if headers.any(|(name, _)| name.eq_ignore_ascii_case(service.key_header.as_str())) {
            return Err(Error::input(format!(
                "{} among a batch's headers would give every write the same key",
                service.key_header
            )));
        }
        Ok(Self {
            service: service.clone(),
            options,
            queue: Queue::new(wake),
            slots: VecDeque::new(),
            given: 0,
            to_step: VecDeque::new(),
            concurrency,
            allowed: concurrency.min(2),
            ramp: None,
            active: 0,
            bytes: 0,
            ended: false,
            stopped: false,
            last_success: None,
            process: std::process::id(),
        })
    }

    /// Makes an item's call, which sends nothing until it is pushed. Its deadline starts now.
    pub fn prepare(&self, operation: Operation, options: Options) -> Result<Call, Error> {
        let request = Request::new(&self.service, operation, &options.over(&self.options), false)?;
        Ok(Call::of(request, true))
    }

    /// An item that could not be made keeps its place, with the error as its result.
    pub fn push(&mut self, item: Result<Call, Error>) {
        let bytes = item.as_ref().map_or(0, |call| call.request().body.len());
        let active = item.is_ok();
        if active {
            self.active += 1;
            self.to_step.push_back(self.ticket(self.slots.len()));
        }
        self.bytes += bytes;
        self.slots.push_back(Slot { item, active, running: None, bytes });
    }

    /// There are no more items.
    pub fn end(&mut self) {
        self.ended = true;
    }

    /// Cancels what is under way. Each item that was pushed still has its result, at once.
    pub fn stop(&mut self) {
        (self.ended, self.stopped, self.active) = (true, true, 0);
        for slot in &mut self.slots {
            if let Ok(call) = &mut slot.item
                && slot.active
                && call.last_reply_size().is_none()
            {
                slot.item = Err(call.cancel());
            }
            (slot.active, slot.running) = (false, None);
        }
    }

    /// Stops, and gives a line for the log about each write whose result nobody will read.
    pub fn abandon(&mut self) -> Vec<String> {
        // In a forked child, the calls are the parent's.
        if self.process != std::process::id() {
            return Vec::new();
        }
        self.stop();
        let mut lines = Vec::new();
        while let Some(slot) = self.slots.front() {
            let is_write =
                slot.item.as_ref().is_ok_and(|call| call.request().safety != Safety::Read);
            let number = self.given;
            let (fate, key) = match self.step(&mut KeepText, false) {
                BatchStep::Result(Ok(_)) if is_write => {
                    ("was applied", self.last_success().and_then(|call| call.request().key.clone()))
                }
                BatchStep::Result(Err(error)) if error.category == Category::InDoubt => {
                    ("may have been applied", error.idempotency_key.clone())
                }
                _ => continue,
            };
            let key = key.map(|key| format!(" (idempotency key {key})")).unwrap_or_default();
            lines.push(format!("a batch was left unread; the write at index {number} {fate}{key}"));
        }
        lines
    }

    /// The call behind the last result, if that was a success.
    pub fn last_success(&self) -> Option<&Call> {
        self.last_success.as_ref()
    }

    /// `can_push` is false while the driver waits for its next item.
    pub fn step<D: Decode>(&mut self, decoder: &mut D, can_push: bool) -> BatchStep<D::Value> {
        loop {
            if self.to_step.is_empty() {
                self.to_step.extend(self.queue.take_ready());
            }
            if let Some(ticket) = self.to_step.pop_front() {
                match self.wake_item(ticket) {
                    Some(attempt) => return BatchStep::Failed(attempt),
                    None => continue,
                }
            }
            let has_result = self.slots.front().is_some_and(|slot| !slot.active);
            // With results waiting to be read, it stays only a little ahead of their reader.
            let most = if has_result { 2 * self.concurrency } else { MOST_ITEMS };
            let has_room = self.slots.len() < most && self.bytes < MOST_BYTES;
            if can_push && !self.ended && self.active < self.allowed && has_room {
                return BatchStep::Wanted;
            }
            if has_result {
                return self.take_first(decoder);
            }
            if self.ended && self.slots.is_empty() {
                return BatchStep::Done;
            }
            if self.active >= self.allowed && self.allowed < self.concurrency && self.ramp.is_none()
            {
                self.ramp = self.queue.spawn(|| tokio::time::sleep(RAMP), RAMP_TICKET).ok();
            }
            return BatchStep::Wait;
        }
    }

    /// Moves an item on as far as it goes without the host.
    fn wake_item(&mut self, ticket: u32) -> Option<Attempt> {
        if ticket == RAMP_TICKET {
            (self.allowed, self.ramp) = (self.concurrency.min(self.allowed * 2), None);
            return None;
        }
        let place = (u64::from(ticket) + TICKETS - self.given % TICKETS) % TICKETS;
        let slot = self.slots.get_mut(place as usize).filter(|slot| slot.active)?;
        let call = slot.item.as_mut().ok()?;
        let size = call.last_reply_size();
        match size.is_none().then(|| call.step(&mut KeepText)) {
            Some(Step::Io(io)) => {
                slot.running = Some(self.queue.submit(io, ticket));
                return None;
            }
            Some(Step::Failed(attempt)) => {
                self.to_step.push_front(ticket);
                return Some(attempt);
            }
            Some(Step::Done(Err(error))) => slot.item = Err(error),
            _ => self.allowed = self.concurrency.min(self.allowed + 1),
        }
        (slot.active, slot.running) = (false, None);
        slot.bytes += size.unwrap_or(0);
        self.bytes += size.unwrap_or(0);
        self.active -= 1;
        None
    }

    fn take_first<D: Decode>(&mut self, decoder: &mut D) -> BatchStep<D::Value> {
        let Some(mut slot) = self.slots.pop_front() else { return BatchStep::Done };
        let result = match slot.item.as_mut().map(|call| (call.step(decoder), call)) {
            Err(error) => Err(error.clone()),
            Ok((Step::Done(result), _)) => result,
            // It was a failure after all, and may even be tried again.
            Ok((Step::Failed(attempt), _)) => {
                self.slots.push_front(slot);
                return BatchStep::Failed(attempt);
            }
            Ok((_, call)) if self.stopped => Err(call.cancel()),
            Ok(_) => {
                self.slots.push_front(Slot { active: true, ..slot });
                self.active += 1;
                self.queue.ring(self.ticket(0));
                return BatchStep::Wait;
            }
        };
        self.last_success = slot.item.ok().filter(|_| result.is_ok());
        self.given += 1;
        self.bytes -= slot.bytes;
        BatchStep::Result(result)
    }

    fn ticket(&self, place: usize) -> u32 {
        ((self.given + place as u64) % TICKETS) as u32
    }
}
