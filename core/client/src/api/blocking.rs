//! The blocking Rust API. It needs no runtime, and cannot be used inside one.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::batch::{self, Item};
use super::driver::Driver;
use super::{journal, pages};
use crate::engine::service::Service;
use crate::engine::worker::{Drained, Until};
use crate::journal::{Entry, Statement};
use crate::request::Operation;
use crate::{Body, Error, Json, Options, Response};

/// As [`crate::Client`], with calls that block. One client serves many threads.
#[derive(Clone)]
pub struct Client(Arc<Service>);

impl Client {
    pub fn new(endpoint: &str, options: Options) -> Result<Self, Error> {
        Service::new(endpoint, options, None).map(Self)
    }

    /// Runs a GraphQL operation and returns its `data`. Pass `()` for no variables.
    pub fn request(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Json, Error> {
        let operation = Operation::Graphql { query, variables: Some(variables.into()) };
        let mut driver = Driver::call(&self.0, operation, &options)?;
        let result = driver.block_for_result();
        driver.observed(result)
    }

    /// As [`request`](Self::request), with the reply's details.
    pub fn execute(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Graphql { query, variables: Some(variables.into()) }, options)
    }

    /// Makes a plain HTTP call. `path` is appended to the endpoint's; `query` is an object of
    /// parameters, or `()`.
    pub fn http(
        &self,
        method: &str,
        path: &str,
        query: impl Into<Json>,
        body: Body,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Http { method, path, query: Some(query.into()), body }, options)
    }

    /// Runs items several at once, as they are read, and gives each one's result in order.
    ///
    /// ```no_run
    /// use serde_json::json;
    /// use steadycall::{Item, Json, Options, blocking::Client};
    ///
    /// # fn run(client: Client) -> Result<(), steadycall::Error> {
    /// let query = "query($id: ID!) { order(id: $id) { status } }";
    /// let items = (1..=100).map(|id| Item::new(query, json!({ "id": id }), Options::new()));
    /// for result in client.batch::<Json, _>(items, Options::new())? {
    ///     println!("{}", result?.data);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn batch<T: DeserializeOwned, I: IntoIterator<Item = Item>>(
        &self,
        items: I,
        options: Options,
    ) -> Result<Batch<I::IntoIter, T>, Error> {
        batch::Batch::new(&self.0, items.into_iter(), options).map(Batch)
    }

    /// The nodes of a Relay connection, as in [`crate::Client::paginate`].
    pub fn paginate<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Pages<T>, Error> {
        pages::Pages::new(&self.0, query, variables.into(), options).map(Pages)
    }

    /// The outbox of this endpoint and account.
    pub fn journal(&self) -> Journal {
        Journal(journal::Journal(self.0.clone()))
    }

    /// Closes the connections that no other client is using, for this client and its clones.
    /// Without this they are kept for the next client of the same service, within a limit.
    pub fn close(&self) {
        self.0.close();
    }

    fn drive(&self, operation: Operation, options: Options) -> Result<Response, Error> {
        let mut driver = Driver::call(&self.0, operation, &options)?;
        let result = driver.block_for_result();
        driver.observed(result).map(|data| driver.task.response(data))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.origin()).finish()
    }
}

/// As [`crate::Batch`], as an iterator.
#[must_use = "a batch sends nothing until its results are read"]
pub struct Batch<I, T>(batch::Batch<I, T>);

impl<I: Iterator<Item = Item>, T: DeserializeOwned> Iterator for Batch<I, T> {
    type Item = Result<Response<T>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.block()
    }
}

/// As [`crate::Pages`], as an iterator.
#[must_use = "no page is fetched until its nodes are read"]
pub struct Pages<T>(pages::Pages<T>);

impl<T: DeserializeOwned> Pages<T> {
    /// Where to resume, so as to miss no node.
    pub fn cursor(&self) -> Option<String> {
        self.0.cursor()
    }

    /// How many nodes can be read before the next page has to be fetched.
    pub fn buffered(&self) -> usize {
        self.0.buffered()
    }
}

impl<T: DeserializeOwned> Iterator for Pages<T> {
    type Item = Result<T, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.block()
    }
}

/// As [`crate::journal::Journal`], with methods that block.
#[derive(Clone)]
pub struct Journal(journal::Journal);

impl Journal {
    pub fn enqueue(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Entry, Error> {
        self.0.start_enqueue(query, variables.into(), options)?.block_for_result()
    }

    pub fn insert(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Statement, Error> {
        self.0.insert(query, variables, options)
    }

    pub fn get(&self, operation_id: &str) -> Result<Option<Entry>, Error> {
        self.0.start(Options::new(), |outbox, _| outbox.get(operation_id))?.block_for_result()
    }

    pub fn drain(&self, options: Options) -> Result<Drained, Error> {
        self.0
            .start(options, |outbox, options| outbox.deliver(options, Until::Empty))?
            .block_for_result()
    }

    pub fn work(&self, options: Options) -> Result<Drained, Error> {
        self.0
            .start(options, |outbox, options| outbox.deliver(options, Until::Stopped))?
            .block_for_result()
    }

    pub fn adopt(&self, operation_id: &str) -> Result<u64, Error> {
        self.0.start(Options::new(), |outbox, _| outbox.adopt(operation_id))?.block_for_result()
    }
}
