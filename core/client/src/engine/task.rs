//! The one protocol between the engine and whoever drives it.
//!
//! A host language may build values, log and run its user's functions only on its own thread,
//! outside any runtime. So a task hands control back at each of those points, as an [`Event`]. A
//! driver does what the event asks, and decides nothing.

use steadycall_json::Decode;

use super::tokens::TokenRequest;
use super::wait::Wait;
use crate::request::Operation;
use crate::{Attempt, Error, Lookup, Notice, Options};

pub trait Task {
    type Output<D: Decode>;

    /// `decoder` builds the driver's own values from a reply's JSON.
    fn next<D: Decode>(&mut self, decoder: &mut D) -> Event<Self::Output<D>>;

    /// Answers [`Event::NeedLookup`] or [`Event::NeedItem`].
    fn reply(&mut self, _reply: Reply) {}

    /// Starts nothing more. What has not left by now never will. The driver goes on with `next`
    /// to get the results.
    fn stop(&mut self);

    /// As `stop`, for a driver that will not go on. The error tells the key and the outcome.
    fn cancel(&mut self) -> Error;
}

pub enum Event<V> {
    /// A result. A call has one, a batch has one for each item, and a list one for each page.
    Item(Result<V, Error>),
    /// There are no more results.
    Done,
    /// Run this to its end. Until then there is nothing else to do.
    Wait(Wait),
    /// Log this failed attempt, and give it to the `on_attempt` hook.
    Attempt(Attempt),
    /// Log this.
    Notice(Notice),
    /// Run the function in `api_key`. The answer may come later, even after the task has ended.
    NeedToken(TokenRequest),
    /// Run the function in `reconcile`, and reply before going on.
    NeedLookup,
    /// Reply with a batch's next item. That may come later, while other events are handled.
    NeedItem,
}

#[expect(clippy::large_enum_variant, reason = "it is passed once, and never kept")]
pub enum Reply<'a> {
    Lookup(Lookup),
    /// An item that cannot be read keeps its place, with the error as its result.
    Item(Result<(Operation<'a>, Options), Error>),
    NoMoreItems,
}

impl<V> Event<V> {
    /// Converts a result, and leaves any other event as it is.
    pub fn and_then<W>(self, convert: impl FnOnce(V) -> Result<W, Error>) -> Event<W> {
        match self {
            Self::Item(result) => Event::Item(result.and_then(convert)),
            Self::Done => Event::Done,
            Self::Wait(wait) => Event::Wait(wait),
            Self::Attempt(attempt) => Event::Attempt(attempt),
            Self::Notice(notice) => Event::Notice(notice),
            Self::NeedToken(request) => Event::NeedToken(request),
            Self::NeedLookup => Event::NeedLookup,
            Self::NeedItem => Event::NeedItem,
        }
    }
}

/// An event that only has to be logged.
pub(crate) enum Log {
    Attempt(Attempt),
    Notice(Notice),
}

impl<V> From<Log> for Event<V> {
    fn from(log: Log) -> Self {
        match log {
            Log::Attempt(attempt) => Self::Attempt(attempt),
            Log::Notice(notice) => Self::Notice(notice),
        }
    }
}
