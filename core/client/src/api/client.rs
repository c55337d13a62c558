//! The async Rust API.

use std::fmt;
use std::sync::Arc;

use futures_core::Stream;
use serde::de::DeserializeOwned;

use super::batch::{Batch, Item};
use super::driver::Driver;
use super::journal::Journal;
use super::pages::Pages;
use crate::engine::service::Service;
use crate::request::Operation;
use crate::{Body, Error, Json, Options, Response};

/// A client for one endpoint, on the caller's tokio runtime. Clones share their connections.
///
/// Dropping a call's future cancels it: what has not left by then never will.
#[derive(Clone)]
pub struct Client(Arc<Service>);

impl Client {
    pub fn new(endpoint: &str, options: Options) -> Result<Self, Error> {
        Service::new(endpoint, options, None).map(Self)
    }

    /// Runs a GraphQL operation and returns its `data`. Pass `()` for no variables.
    pub async fn request(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Json, Error> {
        let operation = Operation::Graphql { query, variables: Some(variables.into()) };
        let mut driver = Driver::call(&self.0, operation, &options)?;
        let result = driver.result().await;
        driver.observed(result)
    }

    /// As [`request`](Self::request), with the reply's details.
    pub async fn execute(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Graphql { query, variables: Some(variables.into()) }, options).await
    }

    /// Makes a plain HTTP call. `path` is appended to the endpoint's; `query` is an object of
    /// parameters, or `()`.
    pub async fn http(
        &self,
        method: &str,
        path: &str,
        query: impl Into<Json>,
        body: Body,
        options: Options,
    ) -> Result<Response, Error> {
        self.drive(Operation::Http { method, path, query: Some(query.into()), body }, options).await
    }

    /// Runs items several at once, as they are read, and gives each one's result in order.
    ///
    /// ```no_run
    /// use futures_util::{StreamExt, stream};
    /// use serde_json::{Value, json};
    /// use steadycall::{Client, Item, Options};
    ///
    /// # async fn run(client: Client) -> Result<(), steadycall::Error> {
    /// let query = "query($id: ID!) { order(id: $id) { status } }";
    /// let items = (1..=100).map(|id| Item::new(query, json!({ "id": id }), Options::new()));
    /// let mut results = client.batch::<Value, _>(stream::iter(items), Options::new())?;
    /// while let Some(result) = results.next().await {
    ///     println!("{}", result?.data["order"]["status"]);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn batch<T: DeserializeOwned, S: Stream<Item = Item> + Unpin>(
        &self,
        items: S,
        options: Options,
    ) -> Result<Batch<S, T>, Error> {
        Batch::new(&self.0, items, options)
    }

    /// The nodes of a Relay connection.
    ///
    /// ```no_run
    /// use futures_util::StreamExt;
    /// use steadycall::{Client, Options};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Order {
    ///     id: String,
    /// }
    ///
    /// # async fn run(client: Client) -> Result<(), steadycall::Error> {
    /// let query = "query($after: String) {
    ///     orders(first: 100, after: $after) { nodes { id } pageInfo { hasNextPage endCursor } }
    /// }";
    /// let mut orders = client.paginate::<Order>(query, (), Options::new())?;
    /// while let Some(order) = orders.next().await {
    ///     println!("{}", order?.id);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn paginate<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Pages<T>, Error> {
        Pages::new(&self.0, query, variables.into(), options)
    }

    /// The outbox of this endpoint and account.
    pub fn journal(&self) -> Journal {
        Journal(self.0.clone())
    }

    /// Closes the connections that no other client is using, for this client and its clones.
    /// Without this they are kept for the next client of the same service, within a limit.
    pub fn close(&self) {
        self.0.close();
    }

    async fn drive(&self, operation: Operation<'_>, options: Options) -> Result<Response, Error> {
        let mut driver = Driver::call(&self.0, operation, &options)?;
        let result = driver.result().await;
        driver.observed(result).map(|data| driver.task.response(data))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.origin()).finish()
    }
}
