//! Many calls at once, with their results in order and in bounded memory.
//!
//! Like a call, it is cut into steps, and its driver decides nothing. Items run on the
//! background thread, so a slow source or reader delays neither a reply nor a retry.

mod bell;
mod item;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use steadycall_policy::{Limits, Role, Safety};
use tokio::sync::Semaphore;

use crate::call::{CANCEL_PATIENCE, Call, Step};
use crate::json::{Decode, KeepText};
use crate::options::Scope;
use crate::process::{lock, process_id};
use crate::queue::{Queue, Running};
use crate::request::{Operation, Request};
use crate::service::Service;
use crate::tokens::Asking;
use crate::{Attempt, Category, Error, Options};
pub use bell::Bell;
use item::{Item, Shared};

const MOST_CONCURRENCY: usize = 4096;
/// How far the batch may run ahead of an item that is slow.
const MOST_ITEMS: usize = 2 * MOST_CONCURRENCY;
const MOST_BYTES: usize = 32 << 20;
/// It starts with two items, and doubles that this often, so that a tight limit is met gently.
const RAMP: Duration = Duration::from_millis(20);
/// After this many writes in a row have ended in doubt, it sends one at a time, this far apart.
/// Otherwise a moment's outage could put every item in doubt before the breaker opened.
const MOST_DOUBTS: usize = 32;
const CAUTION: Duration = Duration::from_millis(100);
const RAMP_TICKET: u32 = u32::MAX;
const LOG_TICKET: u32 = u32::MAX - 1;
/// Items' tickets wrap around below those.
const TICKETS: u64 = 1 << 31;

pub enum BatchStep<V> {
    /// Give the next item to [`Batch::push`], or call [`Batch::end`].
    Wanted,
    /// Log this and give it to the `on_attempt` hook.
    Failed(Attempt),
    /// Run the function in `api_key`, and answer with what it gives.
    Token(Asking),
    /// The result of the next item in order.
    Result(Result<V, Error>),
    /// Step again when woken.
    Wait,
    Done,
}

struct Slot {
    item: Item,
    /// None once it has an error, or a reply that stays as bytes until it is next in order.
    running: Option<Running>,
    /// What it holds in memory.
    bytes: usize,
}

pub struct Batch {
    service: Arc<Service>,
    options: Options,
    limits: Limits,
    queue: Queue,
    slots: VecDeque<Slot>,
    /// How many results have been given, which is the number of the first slot's item.
    given: u64,
    shared: Arc<Shared>,
    /// No more requests than `concurrency` are in flight, even when more items are active.
    send_slots: Arc<Semaphore>,
    doubts: usize,
    just_pushed: bool,
    concurrency: usize,
    allowed: usize,
    ramp: Option<Running>,
    active: usize,
    bytes: usize,
    ended: bool,
    stopped: bool,
    last_success: Option<Call>,
    process: u32,
    trace: Option<(String, String)>,
}

impl Batch {
    /// `wake` is called on another thread, and must not enter the host.
    pub fn new(
        service: &Arc<Service>,
        mut options: Options,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        options.check_scope(Scope::Batch)?;
        let limits = service.limits(&options)?;
        let concurrency = take_concurrency(service, &mut options)?;
        Ok(Self {
            service: service.clone(),
            options,
            limits,
            queue: Queue::new(wake),
            slots: VecDeque::new(),
            given: 0,
            shared: Arc::default(),
            send_slots: Arc::new(Semaphore::new(concurrency)),
            doubts: 0,
            just_pushed: false,
            concurrency,
            allowed: concurrency.min(2),
            ramp: None,
            active: 0,
            bytes: 0,
            ended: false,
            stopped: false,
            last_success: None,
            process: process_id(),
            trace: None,
        })
    }

    /// Makes an item's call, which sends nothing until it is pushed.
    pub fn prepare(&self, operation: Operation, options: Options) -> Result<Call, Error> {
        let request = Request::new(&self.service, operation, &options.over(&self.options), false)?;
        let call = Call::for_caller(request, Role::BatchItem)?;
        call.progress().send_slots = Some(self.send_slots.clone());
        Ok(call)
    }

    /// An item that could not be made keeps its place, with the error as its result.
    pub fn push(&mut self, mut item: Result<Call, Error>) {
        if let (Ok(call), Some((parent, state))) = (&mut item, &self.trace) {
            call.trace(parent, state);
        }
        let bytes = item.as_ref().map_or(0, |call| call.request().body.len());
        let slot = self.start(item, bytes, self.slots.len());
        self.slots.push_back(slot);
        self.bytes += bytes;
        self.just_pushed = true;
    }

    /// As [`Call::trace`], for each item.
    pub fn trace(&mut self, traceparent: String, tracestate: String) {
        self.trace = Some((traceparent, tracestate));
    }

    /// There are no more items.
    pub fn end(&mut self) {
        self.ended = true;
    }

    /// Cancels what is under way. Each item that was pushed still has its result, at once.
    pub fn stop(&mut self) {
        (self.ended, self.stopped, self.active) = (true, true, 0);
        let running = self.slots.iter().filter(|slot| slot.running.is_some());
        // First, for each cancelling may wait for the journal.
        running.for_each(|slot| slot.item.hold_back());
        let mut patience = CANCEL_PATIENCE;
        for slot in &mut self.slots {
            if slot.running.is_some() {
                slot.item.cancel(&mut patience);
                slot.running = None;
            }
        }
    }

    /// Stops, and gives a line for the log about each write whose result nobody will read.
    pub fn abandon(&mut self) -> Vec<String> {
        // In a forked child, the calls are the parent's.
        if self.process != process_id() {
            return Vec::new();
        }
        self.stop();
        let mut lines = Vec::new();
        while !self.slots.is_empty() {
            let number = self.given;
            let (fate, key) = match (self.step(&mut KeepText, false), self.last_success()) {
                (BatchStep::Result(Ok(_)), Some(call)) if call.request().safety != Safety::Read => {
                    ("was applied", call.request().key.clone())
                }
                (BatchStep::Result(Err(error)), _) if error.category == Category::InDoubt => {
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
        self.queue.take_ready().into_iter().for_each(|ticket| self.take_in(ticket));
        if let Some(attempt) = lock(&self.shared.failures).pop_front() {
            return BatchStep::Failed(attempt);
        }
        if self.active > 0
            && let Some(asking) = Asking::claim_for_many(&self.service, self.limits)
        {
            return BatchStep::Token(asking);
        }
        let has_result = self.slots.front().is_some_and(|slot| slot.running.is_none());
        // Ready results and new items take turns, so that neither waits for a slow source or reader.
        let just_pushed = std::mem::take(&mut self.just_pushed);
        let most = match has_result {
            true if just_pushed => 0,
            true => 2 * self.concurrency,
            false => MOST_ITEMS,
        };
        let has_room = self.slots.len() < most && self.bytes < MOST_BYTES;
        if can_push && !self.ended && (self.active < self.allowed || self.is_stuck()) && has_room {
            return BatchStep::Wanted;
        }
        if has_result {
            return self.take_first(decoder);
        }
        if self.ended && self.slots.is_empty() {
            return BatchStep::Done;
        }
        let (pause, most) = self.growth();
        if self.active >= self.allowed && self.allowed < most && self.ramp.is_none() {
            self.ramp = self.queue.spawn(move || tokio::time::sleep(pause), RAMP_TICKET).ok();
        }
        BatchStep::Wait
    }

    /// Whether every active item keeps failing. They may be the only ones that do, so one more is started to find out. With one at a time, order matters more.
    fn is_stuck(&self) -> bool {
        self.allowed > 1 && self.shared.stuck.load(Ordering::Relaxed) >= self.active
    }

    /// How often more items are allowed at once, and up to how many.
    fn growth(&self) -> (Duration, usize) {
        if self.doubts < MOST_DOUBTS { (RAMP, self.concurrency) } else { (CAUTION, 1) }
    }

    fn start(&mut self, item: Result<Call, Error>, bytes: usize, place: usize) -> Slot {
        let (runs, item) = (item.is_ok(), Item::new(item));
        let ticket = ((self.given + place as u64) % TICKETS) as u32;
        let (own, shared, queue) = (item.clone(), self.shared.clone(), self.queue.clone());
        let work = move || own.run(shared, queue, LOG_TICKET);
        let running = runs.then(|| self.queue.spawn(work, ticket).ok()).flatten();
        match running {
            Some(_) => self.active += 1,
            // There is no background thread, or nothing to run.
            None => item.cancel(&mut 0.0),
        }
        Slot { item, running, bytes }
    }

    fn take_in(&mut self, ticket: u32) {
        if ticket == RAMP_TICKET {
            let (_, most) = self.growth();
            (self.allowed, self.ramp) = ((self.allowed * 2).clamp(1, most), None);
        }
        let place = (u64::from(ticket) + TICKETS - self.given % TICKETS) % TICKETS;
        let slot = self.slots.get_mut(place as usize).filter(|_| u64::from(ticket) < TICKETS);
        let Some(slot) = slot.filter(|slot| slot.running.is_some()) else { return };
        slot.running = None;
        self.active -= 1;
        let size = slot.item.reply_size();
        slot.bytes += size;
        self.bytes += size;
        if slot.item.is_unknown() {
            self.doubts += 1;
            self.allowed *= usize::from(self.doubts < MOST_DOUBTS);
        } else if slot.item.was_answered() {
            self.allowed = self.concurrency.min(self.allowed + 1);
            self.doubts = 0;
        }
    }

    fn take_first<D: Decode>(&mut self, decoder: &mut D) -> BatchStep<D::Value> {
        let Some((Some(item), bytes)) =
            self.slots.pop_front().map(|slot| (slot.item.take(), slot.bytes))
        else {
            return BatchStep::Done;
        };
        self.last_success = None;
        if let Ok(call) = &item {
            lock(&self.shared.failures).extend(call.progress().notices.drain(..));
        }
        let result = match item.map(|mut call| (call.step(decoder), call)) {
            Ok((Step::Done(result), call)) => {
                self.last_success = result.is_ok().then_some(call);
                result
            }
            Ok((_, mut call)) if self.stopped => match call.step(decoder) {
                Step::Done(result) => result,
                _ => Err(call.cancel()),
            },
            // It was a failure after all, and may even be tried again.
            Ok((step, call)) => {
                let slot = self.start(Ok(call), bytes, 0);
                self.slots.push_front(slot);
                return if let Step::Failed(attempt) = step {
                    BatchStep::Failed(attempt)
                } else {
                    BatchStep::Wait
                };
            }
            Err(error) => Err(error),
        };
        self.given += 1;
        self.bytes -= bytes;
        BatchStep::Result(result)
    }
}

/// Checks the options of work that makes many calls, and leaves those that each call shares.
pub(crate) fn take_concurrency(service: &Service, options: &mut Options) -> Result<usize, Error> {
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
    Ok(concurrency)
}
