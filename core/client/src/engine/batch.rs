//! Many calls at once, with their results in order and in bounded memory.
//!
//! Items run on the background thread, so a slow source or reader delays neither a reply nor a retry.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use steadycall_json::{Decode, KeepText};
use steadycall_policy::{Limits, Outcome, Safety, Seconds};
use steadycall_sys::process_id;

use super::call::{CANCEL_TIMEOUT, Call, Summary};
use super::mailbox::Mailbox;
use super::service::Service;
use super::task::{Event, Reply, Task};
use crate::config::options::Scope;
use crate::config::settings::Settings;
use crate::request::Operation;
use crate::runtime::{Running, clock, lock};
use crate::{Category, Error, ErrorKind, Notice, NoticeKind, Options, TraceContext};

const MOST_CONCURRENCY: usize = 4096;
/// How far the batch may run ahead of an item that is slow.
const MOST_ITEMS: usize = 2 * MOST_CONCURRENCY;
const MOST_BYTES: usize = 32 << 20;
/// It starts with two items, and doubles that this often, so that a tight limit is met gently.
const RAMP_INTERVAL: Seconds = 0.02;
/// After this many writes in a row have ended in doubt, it sends one at a time, this far apart.
/// Otherwise a moment's outage could put every item in doubt before the breaker opened.
const MOST_DOUBTS: usize = 32;
const CAUTIOUS_INTERVAL: Seconds = 0.1;
/// With more items than this under way, several usually finish together.
const FEW_ITEMS: usize = 6;

pub struct Batch {
    service: Arc<Service>,
    options: Options,
    limits: Limits,
    trace: Option<TraceContext>,
    process: u32,
    mailbox: Arc<Mailbox>,
    /// The numbers of the items that have finished since the last look.
    finished: Arc<Mutex<Vec<u64>>>,
    /// The items whose results have not been given yet, in order.
    slots: VecDeque<Slot>,
    /// How many results have been given, which is the number of the first slot's item.
    given: u64,
    /// What the slots hold in memory.
    bytes: usize,
    window: Window,
    source: Source,
    is_waiting: bool,
    last_success: Option<Call>,
}

struct Slot {
    call: Result<Call, Error>,
    /// None once it has an error, or a reply that stays as bytes until it is next in order.
    running: Option<Running>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Ready,
    /// An item has been asked for.
    Asked,
    /// An item has just been added, so it is a result's turn.
    Answered,
    Ended,
}

/// How many items may be under way.
struct Window {
    concurrency: usize,
    allowed: usize,
    active: usize,
    doubts_in_a_row: usize,
    /// When more will be allowed, and the timer for that.
    growth: Option<(Seconds, Option<Running>)>,
}

impl Batch {
    pub fn new(service: &Arc<Service>, mut options: Options) -> Result<Self, Error> {
        service.check_open()?;
        options.check_scope(Scope::Batch)?;
        let limits = service.settings.limits(&options)?;
        let concurrency = take_concurrency(&service.settings, &mut options)?;
        let allowed = concurrency.min(2);
        Ok(Self {
            service: service.clone(),
            options,
            limits,
            trace: None,
            process: process_id(),
            mailbox: Arc::new(Mailbox::with_send_slots(concurrency)),
            finished: Arc::default(),
            slots: VecDeque::new(),
            given: 0,
            bytes: 0,
            window: Window { concurrency, allowed, active: 0, doubts_in_a_row: 0, growth: None },
            source: Source::Ready,
            is_waiting: false,
            last_success: None,
        })
    }

    /// Makes an item's call, which sends nothing by itself.
    pub fn prepare(&self, operation: Operation, options: Options) -> Result<Call, Error> {
        let (options, mailbox) = (options.over(&self.options), Some(self.mailbox.clone()));
        Call::for_caller(&self.service, operation, &options, false, mailbox)
    }

    /// As [`Call::trace`], for each item.
    pub fn trace(&mut self, context: &TraceContext) {
        self.trace = Some(context.clone());
    }

    /// The call behind the last result, if that was a success.
    pub fn last_success(&mut self) -> Option<&mut Call> {
        self.last_success.as_mut()
    }

    /// Stops, and tells of each write whose result nobody will read.
    pub fn abandon(&mut self) -> Vec<Notice> {
        // In a forked child, the calls are the parent's.
        if self.process != process_id() {
            return Vec::new();
        }
        self.stop();
        let mut notices = Vec::new();
        while !self.slots.is_empty() {
            let number = self.given;
            let (fate, key) = match (self.take_first(&mut KeepText), &self.last_success) {
                (Some(Ok(_)), Some(call)) if call.request().safety != Safety::Read => {
                    ("was applied", call.request().key.clone())
                }
                (Some(Err(error)), _) if error.category == Category::InDoubt => {
                    ("may have been applied", error.idempotency_key.clone())
                }
                _ => continue,
            };
            let key = key.map(|key| format!(" (idempotency key {key})")).unwrap_or_default();
            let message =
                format!("a batch was left unread; the write at index {number} {fate}{key}");
            notices.push(Notice { kind: NoticeKind::UnreadWrite, message });
        }
        notices
    }

    fn wants_item(&self, has_result: bool) -> bool {
        // Ready results and new items take turns, so that neither waits for a slow source or reader.
        let most = match self.source {
            Source::Asked | Source::Ended => 0,
            Source::Answered if has_result => 0,
            _ if has_result => 2 * self.window.concurrency,
            _ => MOST_ITEMS,
        };
        // If every active item keeps failing, they may be the only ones that do. So one more is
        // started to find out, unless items go one at a time, where order matters more.
        let Window { active, allowed, .. } = self.window;
        let is_stuck = allowed > 1 && self.mailbox.stuck.load(Ordering::Relaxed) >= active;
        self.slots.len() < most && self.bytes < MOST_BYTES && (active < allowed || is_stuck)
    }

    fn push(&mut self, mut call: Result<Call, Error>) {
        if let (Ok(call), Some(context)) = (&mut call, &self.trace) {
            call.trace(context);
        }
        let bytes = call.as_ref().map_or(0, |call| call.request().body.len());
        let running = self.start(&call, self.given + self.slots.len() as u64);
        self.slots.push_back(Slot { call, running, bytes });
        self.bytes += bytes;
    }

    fn start(&mut self, call: &Result<Call, Error>, number: u64) -> Option<Running> {
        let call = call.as_ref().ok()?;
        let (work, finished) = (call.run_in_background(), self.finished.clone());
        let (notifier, is_busy) = (self.mailbox.notifier.clone(), self.window.active > FEW_ITEMS);
        let running = Running::spawn(async move {
            work.await;
            let is_first = {
                let mut finished = lock(&finished);
                finished.push(number);
                finished.len() == 1
            };
            if is_first {
                let _notify = notifier.notify_on_drop();
                // Each wake costs two thread switches, so others may finish this round first.
                if is_busy {
                    tokio::task::yield_now().await;
                }
            }
        });
        match running {
            Ok(_) => self.window.active += 1,
            Err(_) => {
                call.begin_cancel();
                call.finish_cancel(0.0);
            }
        }
        running.ok()
    }

    fn collect_finished(&mut self) {
        for number in std::mem::take(&mut *lock(&self.finished)) {
            let slot =
                number.checked_sub(self.given).and_then(|it| self.slots.get_mut(it as usize));
            let Some(Slot { call: Ok(call), running: running @ Some(_), bytes }) = slot else {
                continue;
            };
            *running = None;
            let summary = call.summary();
            *bytes += summary.size;
            self.bytes += summary.size;
            self.window.item_ended(&summary);
        }
    }

    /// None if the first item turns out to have failed, and goes on.
    fn take_first<D: Decode>(&mut self, decoder: &mut D) -> Option<Result<D::Value, Error>> {
        let Slot { call, bytes, .. } = self.slots.pop_front()?;
        self.last_success = None;
        let result = match call {
            Ok(mut call) => match call.next(decoder) {
                Event::Item(result) => {
                    self.last_success = result.is_ok().then_some(call);
                    result
                }
                _ if self.mailbox.is_stopping() => Err(call.cancel()),
                _ => {
                    let call = Ok(call);
                    let running = self.start(&call, self.given);
                    self.slots.push_front(Slot { call, running, bytes });
                    return None;
                }
            },
            Err(error) => Err(error),
        };
        self.given += 1;
        self.bytes -= bytes;
        Some(result)
    }
}

impl Task for Batch {
    type Output<D: Decode> = D::Value;

    fn next<D: Decode>(&mut self, decoder: &mut D) -> Event<D::Value> {
        if std::mem::take(&mut self.is_waiting) {
            self.mailbox.notifier.reset();
        }
        self.collect_finished();
        self.window.grow_if_due();
        if let Some(log) = self.mailbox.take_log() {
            return log;
        }
        if self.window.active > 0
            && let Some(request) = self.mailbox.token_request(&self.service, self.limits)
        {
            return request;
        }
        let has_result = self.slots.front().is_some_and(|slot| slot.running.is_none());
        if self.wants_item(has_result) {
            self.source = Source::Asked;
            return Event::NeedItem;
        }
        if self.source == Source::Answered {
            self.source = Source::Ready;
        }
        if has_result {
            return self.take_first(decoder).map_or_else(|| self.next(decoder), Event::Item);
        }
        if self.source == Source::Ended && self.slots.is_empty() {
            return Event::Done;
        }
        self.window.plan_growth(&self.mailbox);
        self.is_waiting = true;
        self.mailbox.wait()
    }

    fn reply(&mut self, reply: Reply) {
        match reply {
            _ if self.source == Source::Ended => {}
            Reply::Item(item) => {
                self.push(item.and_then(|(operation, options)| self.prepare(operation, options)));
                self.source = Source::Answered;
            }
            Reply::NoMoreItems => self.source = Source::Ended,
            Reply::Lookup(_) => {}
        }
        if self.is_waiting {
            self.mailbox.notifier.notify();
        }
    }

    /// Each item that has been given still has its result, at once.
    fn stop(&mut self) {
        self.source = Source::Ended;
        self.window.active = 0;
        let running = self.slots.iter().filter(|slot| slot.running.is_some());
        let calls: Vec<_> = running.filter_map(|slot| slot.call.as_ref().ok()).collect();
        // All are stopped first, because each may then have to wait for the journal.
        calls.iter().for_each(|call| call.begin_cancel());
        self.mailbox.stop();
        let give_up_at = clock::now() + CANCEL_TIMEOUT;
        calls.iter().for_each(|call| call.finish_cancel(give_up_at));
        self.slots.iter_mut().for_each(|slot| slot.running = None);
        self.mailbox.notifier.notify();
    }

    fn cancel(&mut self) -> Error {
        self.stop();
        Error::new(Category::Unavailable, ErrorKind::Cancelled, "the batch was cancelled")
    }
}

impl Window {
    fn item_ended(&mut self, summary: &Summary) {
        self.active -= 1;
        let error = summary.error.as_ref();
        if error.is_some_and(|error| error.outcome == Some(Outcome::Unknown)) {
            self.doubts_in_a_row += 1;
            if self.doubts_in_a_row >= MOST_DOUBTS {
                self.allowed = 0;
            }
        } else if error
            .is_none_or(|it| matches!(it.category, Category::Refused | Category::InDoubt))
        {
            // The service did its job, though that may have been to refuse.
            self.allowed = self.concurrency.min(self.allowed + 1);
            self.doubts_in_a_row = 0;
        }
    }

    /// How often more items are allowed at once, and up to how many.
    fn growth_rule(&self) -> (Seconds, usize) {
        if self.doubts_in_a_row < MOST_DOUBTS {
            (RAMP_INTERVAL, self.concurrency)
        } else {
            (CAUTIOUS_INTERVAL, 1)
        }
    }

    fn plan_growth(&mut self, mailbox: &Mailbox) {
        let (interval, most) = self.growth_rule();
        if self.active >= self.allowed && self.allowed < most && self.growth.is_none() {
            let (at, notifier) = (clock::now() + interval, mailbox.notifier.clone());
            let timer = Running::spawn(async move {
                tokio::time::sleep(clock::duration(interval)).await;
                notifier.notify();
            });
            self.growth = Some((at, timer.ok()));
        }
    }

    fn grow_if_due(&mut self) {
        if self.growth.take_if(|(at, _)| clock::now() >= *at).is_some() {
            self.allowed = (self.allowed * 2).clamp(1, self.growth_rule().1);
        }
    }
}

/// Checks the options of work that makes many calls, and leaves those that each call shares.
pub(super) fn take_concurrency(settings: &Settings, options: &mut Options) -> Result<usize, Error> {
    let concurrency =
        options.concurrency.take().or(settings.options.concurrency).unwrap_or(0) as usize;
    if !(1..=MOST_CONCURRENCY).contains(&concurrency) {
        let name = options.dialect.spell("concurrency");
        return Err(Error::input(format!("{name} must be from 1 to {MOST_CONCURRENCY}")));
    }
    let mut headers = options.headers.iter().flat_map(|headers| &headers.0);
    if headers.any(|(name, _)| name.eq_ignore_ascii_case(settings.key_header.as_str())) {
        return Err(Error::input(format!(
            "{} among a batch's headers would give every write the same key",
            settings.key_header
        )));
    }
    Ok(concurrency)
}
