//! A batch, as a stream or an iterator of results.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use serde::de::DeserializeOwned;

use super::driver::{Driver, Output, hooks_of_many};
use super::typed::Typed;
use crate::engine::batch;
use crate::engine::service::Service;
use crate::engine::task::{Reply, Task};
use crate::request::Operation;
use crate::{Error, Json, Options, Response};

/// One call of a batch.
#[derive(Clone)]
pub struct Item(Result<Box<(String, Json, Options)>, Error>);

/// The results of a batch, in the order of its items. It sends nothing until it is polled.
///
/// Dropping it cancels what is under way, and logs each write whose result was not read.
#[must_use = "a batch sends nothing until its results are read"]
pub struct Batch<S, T> {
    driver: Driver<batch::Batch>,
    items: S,
    wants_item: bool,
    data: PhantomData<fn() -> T>,
}

impl Item {
    /// Pass `()` for no variables. `options` are those of a call.
    pub fn new(query: impl Into<String>, variables: impl Into<Json>, options: Options) -> Self {
        Self(Ok(Box::new((query.into(), variables.into(), options))))
    }

    /// Keeps the place of an item that could not be made. The error is its result.
    pub fn failed(error: Error) -> Self {
        Self(Err(error))
    }

    fn with_parts<V>(self, act: impl FnOnce(Result<(Operation, Options), Error>) -> V) -> V {
        match self.0.map(|parts| *parts) {
            Ok((_, _, options)) if options.hooks.has_function() => {
                act(Err(Error::input("an item takes no function, such as reconcile or on_attempt")))
            }
            Ok((query, variables, options)) => {
                act(Ok((Operation::Graphql { query: &query, variables: Some(variables) }, options)))
            }
            Err(error) => act(Err(error)),
        }
    }
}

impl<S, T: DeserializeOwned> Batch<S, T> {
    pub(super) fn new(service: &Arc<Service>, items: S, options: Options) -> Result<Self, Error> {
        let hooks = hooks_of_many(service, &options)?;
        let mut task = batch::Batch::new(service, options)?;
        if let Some(context) = &hooks.trace_context {
            task.trace(context);
        }
        Ok(Self { driver: Driver::new(task, hooks), items, wants_item: false, data: PhantomData })
    }

    /// Gives the input error that this item would have, without sending it.
    pub fn check(&self, item: Item) -> Result<(), Error> {
        item.with_parts(|parts| {
            parts.and_then(|(operation, options)| self.driver.task.prepare(operation, options))
        })
        .map(drop)
    }

    pub(super) fn block(&mut self) -> Option<Result<Response<T>, Error>>
    where
        S: Iterator<Item = Item>,
    {
        loop {
            match self.driver.block(&mut Typed(PhantomData)) {
                Output::Item(result) => return Some(self.response(result)),
                Output::NeedItem => {
                    let item = self.items.next();
                    self.give(item);
                }
                Output::Done => return None,
            }
        }
    }

    fn give(&mut self, item: Option<Item>) {
        match item {
            Some(item) => item.with_parts(|parts| self.driver.task.reply(Reply::Item(parts))),
            None => self.driver.task.reply(Reply::NoMoreItems),
        }
    }

    fn response(&mut self, result: Result<Result<T, Error>, Error>) -> Result<Response<T>, Error> {
        let data = result?;
        let call = self.driver.task.last_success().expect("its result was a success");
        self.driver.hooks.observe_success(call);
        match data {
            Ok(data) => Ok(call.response(data)),
            Err(mut mismatch) => {
                mismatch.0.idempotency_key = call.response(()).idempotency_key;
                Err(mismatch)
            }
        }
    }
}

impl<S: Stream<Item = Item> + Unpin, T: DeserializeOwned> Stream for Batch<S, T> {
    type Item = Result<Response<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let batch = self.get_mut();
        loop {
            // Results must not wait for a source that is silent.
            if batch.wants_item
                && let Poll::Ready(item) = Pin::new(&mut batch.items).poll_next(context)
            {
                batch.wants_item = false;
                batch.give(item);
            }
            match ready!(batch.driver.poll_next(context, &mut Typed(PhantomData))) {
                Output::Item(result) => return Poll::Ready(Some(batch.response(result))),
                Output::NeedItem => batch.wants_item = true,
                Output::Done => return Poll::Ready(None),
            }
        }
    }
}

impl<S, T> Drop for Batch<S, T> {
    fn drop(&mut self) {
        for notice in self.driver.task.abandon() {
            self.driver.hooks.notify(&notice);
        }
    }
}
