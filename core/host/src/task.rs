//! Any of the engine's tasks, as a host sees it.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;
use steadycall::task::{
    BackgroundTask, Batch, Call, Event, Operation, Outbox, Pager, Reply, Service, StopGuard,
    Task as _, TokenRequest, Until, Wait,
};
use steadycall::{Attempt, Error, Json, Lookup, Options, Response};
use steadycall_json::{Decode, MAX_DEPTH};

use crate::protocol::{EventKind, Flags, Host, Verb};
use crate::spans::{Span, SpanContext};

pub struct Task {
    work: Work,
    flags: Flags,
    has_open_span: bool,
    /// Events that only tell the host something, with their records as JSON.
    reports: VecDeque<(EventKind, String)>,
}

enum Work {
    Call(Call),
    Batch(Box<Batch>),
    Pages(Box<Pager>),
    /// Its result is one of our records, as JSON.
    Journal(BackgroundTask<String>),
    Ready(Option<String>),
}

/// An event. Only three kinds carry something that a decoder cannot build.
pub enum Step<V> {
    Wait(Wait),
    NeedToken(TokenRequest),
    Failure(Error),
    Other(EventKind, Option<V>),
}

impl Task {
    /// `text` is the query, or for `Get` the operation id.
    pub fn start(
        host: Host,
        service: &Arc<Service>,
        verb: Verb,
        (text, variables): (&str, Option<Json>),
        options: Options,
        flags: Flags,
    ) -> Result<Self, Error> {
        if flags.can_reconcile && verb != Verb::Request {
            return Err(Error::input(
                "reconcile is an option of a call, not of a batch, a drain or paginate",
            ));
        }
        let (operation, outbox) =
            (Operation::Graphql { query: text, variables }, || Outbox::of(service));
        let work = match verb {
            Verb::Request => return Self::call(service, operation, &options, flags),
            Verb::Batch => Work::Batch(Box::new(Batch::new(service, options)?)),
            Verb::Paginate => Work::Pages(Box::new(Pager::new(service, operation, options)?)),
            Verb::Enqueue => Work::Journal(outbox()?.enqueue(operation, &options)?.map(json)),
            Verb::Insert => {
                Work::Ready(Some(json(outbox()?.insert(operation, &options, host.placeholders)?)))
            }
            Verb::Get => Work::Journal(outbox()?.get(text)?.map(json)),
            Verb::Drain => Work::Journal(outbox()?.deliver(options, Until::Empty)?.map(json)),
        };
        Ok(Self::of(work, flags))
    }

    pub fn call(
        service: &Arc<Service>,
        operation: Operation,
        options: &Options,
        flags: Flags,
    ) -> Result<Self, Error> {
        Ok(Self::of(
            Work::Call(Call::new(service, operation, options, flags.can_reconcile)?),
            flags,
        ))
    }

    fn of(work: Work, flags: Flags) -> Self {
        Self { work, flags, has_open_span: false, reports: VecDeque::new() }
    }

    /// After a result, the host takes the [reports](Self::report) that go with it.
    pub fn next<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        if self.flags.has_tracer && !self.has_open_span {
            self.start_span();
        }
        if let Some((kind, record)) = self.report(decoder) {
            return Step::Other(kind, record);
        }
        let event = match &mut self.work {
            Work::Call(call) => call.next(decoder),
            Work::Batch(batch) => batch.next(decoder),
            Work::Pages(pager) => pager.next(decoder),
            Work::Journal(task) => task.next(decoder).and_then(|json| decode(decoder, &json)),
            Work::Ready(json) => {
                json.take().map_or(Event::Done, |it| Event::Item(decode(decoder, &it)))
            }
        };
        match event {
            Event::Item(result) => {
                self.report_result(result.as_ref().err());
                result.map_or_else(Step::Failure, |data| Step::Other(EventKind::Item, Some(data)))
            }
            Event::Done => {
                self.end_span(None);
                Step::Other(EventKind::Done, None)
            }
            Event::Wait(wait) => Step::Wait(wait),
            Event::NeedToken(request) => Step::NeedToken(request),
            Event::NeedLookup => Step::Other(EventKind::NeedLookup, None),
            Event::NeedItem => Step::Other(EventKind::NeedItem, None),
            Event::Attempt(attempt) => {
                self.report_attempt(&attempt);
                self.next(decoder)
            }
            Event::Notice(notice) => {
                self.reports.push_back((EventKind::Notice, json(notice)));
                self.next(decoder)
            }
        }
    }

    /// The next of the events that only tell the host something.
    pub fn report<D: Decode>(&mut self, decoder: &mut D) -> Option<(EventKind, Option<D::Value>)> {
        let (kind, record) = self.reports.pop_front()?;
        Some((kind, decode(decoder, &record).ok()))
    }

    /// Answers `NeedLookup`. Returns whether the write was found: the host then keeps its own value
    /// as the result.
    pub fn reply_lookup(&mut self, found: Option<Result<Json, Error>>, absent: bool) -> bool {
        let Work::Call(call) = &mut self.work else { return false };
        call.reply(Reply::Lookup(Lookup::read(found, absent)));
        call.was_found()
    }

    /// Answers `NeedItem`, with none after the last.
    pub fn reply_item(&mut self, item: Option<Result<(Operation, Options), Error>>) {
        if let Work::Batch(batch) = &mut self.work {
            batch.reply(item.map_or(Reply::NoMoreItems, Reply::Item));
        }
    }

    /// Answers `StartSpan`.
    pub fn reply_span(&mut self, span: &SpanContext) {
        match (&mut self.work, span.headers()) {
            (Work::Batch(batch), Some(context)) => batch.trace(&context),
            (work, Some(context)) => {
                if let Some(call) = work.next_call() {
                    call.trace(&context);
                }
            }
            (_, None) => {}
        }
    }

    /// Starts nothing more. The host goes on with `next` to get the results.
    pub fn stop(&mut self) {
        match &mut self.work {
            Work::Call(call) => call.stop(),
            Work::Batch(batch) => batch.stop(),
            Work::Pages(pager) => pager.stop(),
            Work::Journal(task) => task.stop(),
            Work::Ready(_) => {}
        }
    }

    /// For a host that will not go on. Gives the error that tells a call's key and outcome. A batch
    /// reports its unread writes instead.
    pub fn cancel(&mut self) -> Option<Error> {
        let error = match &mut self.work {
            Work::Call(call) => Some(call.cancel()),
            Work::Pages(pager) => Some(pager.cancel()),
            Work::Journal(task) => Some(task.cancel()),
            Work::Ready(_) => None,
            Work::Batch(batch) => {
                let notices = batch.abandon().into_iter();
                self.reports.extend(notices.map(|notice| (EventKind::Notice, json(notice))));
                None
            }
        };
        self.end_span(error.as_ref());
        error
    }

    /// The details of the last result, if that was a call's success.
    pub fn response(&mut self) -> Option<Response<()>> {
        Some(self.work.last_success()?.response(()))
    }

    /// Where to resume a list, so as to miss none of the `left` nodes that its last page still has.
    pub fn cursor(&self, left: usize) -> Option<String> {
        if let Work::Pages(pager) = &self.work { pager.cursor(left) } else { None }
    }

    pub fn stop_guard(&self) -> Option<StopGuard> {
        if let Work::Journal(task) = &self.work { Some(task.stop_guard()) } else { None }
    }

    fn report_result(&mut self, error: Option<&Error>) {
        if !self.flags.has_on_attempt && !self.has_open_span {
            return;
        }
        if let Some(attempt) = self.work.last_success().and_then(|call| call.successful_attempt()) {
            self.report_attempt(&attempt);
        }
        if !matches!(self.work, Work::Batch(_)) {
            self.end_span(error);
        }
    }

    fn report_attempt(&mut self, attempt: &Attempt) {
        if self.has_open_span {
            self.reports.push_back((EventKind::AttemptSpan, json(Span::of_attempt(attempt))));
        }
        self.reports.push_back((EventKind::Attempt, json(attempt)));
    }

    fn start_span(&mut self) {
        let span = match &mut self.work {
            Work::Batch(_) => Some(Span::of_batch()),
            work => work.next_call().map(|call| Span::of_call(&call.description())),
        };
        self.has_open_span = span.is_some();
        self.reports.extend(span.map(|span| (EventKind::StartSpan, json(span))));
    }

    fn end_span(&mut self, error: Option<&Error>) {
        if std::mem::take(&mut self.has_open_span) {
            self.reports.push_back((EventKind::EndSpan, json(Span::ending(error))));
        }
    }
}

impl Work {
    fn next_call(&mut self) -> Option<&mut Call> {
        match self {
            Self::Call(call) => Some(call),
            Self::Pages(pager) => pager.next_call().ok()?,
            _ => None,
        }
    }

    fn last_success(&mut self) -> Option<&mut Call> {
        match self {
            Self::Call(call) => Some(call),
            Self::Batch(batch) => batch.last_success(),
            Self::Pages(pager) => pager.last_success(),
            Self::Journal(_) | Self::Ready(_) => None,
        }
    }
}

fn json(record: impl Serialize) -> String {
    serde_json::to_string(&record).expect("records are JSON")
}

fn decode<D: Decode>(decoder: &mut D, record: &str) -> Result<D::Value, Error> {
    let value = decoder.decode(record, MAX_DEPTH + 2);
    value.ok_or_else(|| Error::input("the journal holds a value that this language cannot build"))
}
