//! The nodes of a Relay connection, as a stream or an iterator.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use serde::de::DeserializeOwned;

use super::driver::{Driver, Output, hooks_of_many};
use super::typed::Typed;
use crate::engine::pages::Pager;
use crate::engine::service::Service;
use crate::request::Operation;
use crate::{Error, Json, Options};

/// The nodes of a connection. Each page is fetched when it is needed.
///
/// It ends after an error. Pass [`cursor`](Self::cursor) as an option to go on from there.
#[must_use = "no page is fetched until its nodes are read"]
pub struct Pages<T> {
    driver: Driver<Pager>,
    nodes: std::vec::IntoIter<T>,
    /// Where to resume after an error.
    failed_at: Option<Option<String>>,
    page_start: Option<String>,
}

impl<T> Unpin for Pages<T> {}

impl<T: DeserializeOwned> Pages<T> {
    pub(super) fn new(
        service: &Arc<Service>,
        query: &str,
        variables: Json,
        options: Options,
    ) -> Result<Self, Error> {
        let hooks = hooks_of_many(service, &options)?;
        let pager =
            Pager::new(service, Operation::Graphql { query, variables: Some(variables) }, options)?;
        let (nodes, page_start) = (Vec::new().into_iter(), pager.cursor(0));
        Ok(Self { driver: Driver::new(pager, hooks), nodes, failed_at: None, page_start })
    }

    /// Where to resume, so as to miss no node.
    pub fn cursor(&self) -> Option<String> {
        self.failed_at.clone().unwrap_or_else(|| self.driver.task.cursor(self.nodes.len()))
    }

    /// How many nodes can be read before the next page has to be fetched.
    pub fn buffered(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn block(&mut self) -> Option<Result<T, Error>> {
        while self.needs_page() {
            let output = self.driver.block(&mut Typed(PhantomData));
            if let Err(ending) = self.take_page(output) {
                return ending.map(Err);
            }
        }
        self.nodes.next().map(Ok)
    }

    fn needs_page(&mut self) -> bool {
        if self.nodes.len() > 0 || self.failed_at.is_some() {
            return false;
        }
        if let (Some(context), Ok(Some(call))) =
            (&self.driver.hooks.trace_context, self.driver.task.next_call())
        {
            call.trace(context);
        }
        true
    }

    /// It fails with none after the last page.
    fn take_page(&mut self, output: Output<Result<Vec<T>, Error>>) -> Result<(), Option<Error>> {
        let Output::Item(result) = output else { return Err(None) };
        if let Some(call) = self.driver.task.last_success() {
            self.driver.hooks.observe_success(call);
        }
        let nodes =
            result.flatten().inspect_err(|_| self.failed_at = Some(self.page_start.clone()))?;
        self.nodes = nodes.into_iter();
        self.page_start = self.driver.task.cursor(0);
        Ok(())
    }
}

impl<T: DeserializeOwned> Stream for Pages<T> {
    type Item = Result<T, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        while self.needs_page() {
            let output = ready!(self.driver.poll_next(context, &mut Typed(PhantomData)));
            if let Err(ending) = self.take_page(output) {
                return Poll::Ready(ending.map(Err));
            }
        }
        Poll::Ready(self.nodes.next().map(Ok))
    }
}
