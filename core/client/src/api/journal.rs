//! A client's outbox.

use std::sync::Arc;

use steadycall_journal::Statement;

use super::driver::{Driver, hooks_of_many};
use crate::engine::background::BackgroundTask;
use crate::engine::outbox::Outbox;
use crate::engine::service::Service;
use crate::engine::worker::{Drained, Until};
use crate::request::Operation;
use crate::stored::Entry;
use crate::{Error, Json, Options};

/// Writes that are recorded now, and delivered by a worker.
///
/// ```no_run
/// # use steadycall::{Client, Options};
/// # async fn run(client: Client) -> Result<(), steadycall::Error> {
/// let journal = client.journal();
/// let options = Options::new().operation_id("order-1001");
/// journal.enqueue("mutation { createOrder { id } }", (), options).await?;
///
/// let drained = journal.drain(Options::new()).await?;
/// println!("{} delivered", drained.delivered);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Journal(pub(super) Arc<Service>);

type Started<T> = Result<Driver<BackgroundTask<T>>, Error>;

impl Journal {
    /// Records a write under its `operation_id`, and sends nothing.
    pub async fn enqueue(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Entry, Error> {
        self.start_enqueue(query, variables.into(), options)?.result().await
    }

    /// The SQL and parameters that enqueue a write, for you to run in your own transaction.
    pub fn insert(
        &self,
        query: &str,
        variables: impl Into<Json>,
        options: Options,
    ) -> Result<Statement, Error> {
        let operation = Operation::Graphql { query, variables: Some(variables.into()) };
        Outbox::of(&self.0)?.insert(operation, &options, None)
    }

    /// What became of a write.
    pub async fn get(&self, operation_id: &str) -> Result<Option<Entry>, Error> {
        self.start(Options::new(), |outbox, _| outbox.get(operation_id))?.result().await
    }

    /// Delivers, through any outage, until nothing is left that can be delivered.
    pub async fn drain(&self, options: Options) -> Result<Drained, Error> {
        self.start(options, |outbox, options| outbox.deliver(options, Until::Empty))?.result().await
    }

    /// As [`drain`](Self::drain), until [`stop_when`](Options::stop_when) or `stop_after` ends it.
    pub async fn work(&self, options: Options) -> Result<Drained, Error> {
        self.start(options, |outbox, options| outbox.deliver(options, Until::Stopped))?
            .result()
            .await
    }

    /// After a token was rotated, takes over all the writes of the token that made this one, and
    /// counts them.
    pub async fn adopt(&self, operation_id: &str) -> Result<u64, Error> {
        self.start(Options::new(), |outbox, _| outbox.adopt(operation_id))?.result().await
    }

    pub(super) fn start_enqueue(
        &self,
        query: &str,
        variables: Json,
        options: Options,
    ) -> Started<Entry> {
        let operation = Operation::Graphql { query, variables: Some(variables) };
        self.start(options, |outbox, options| outbox.enqueue(operation, &options))
    }

    pub(super) fn start<T: Send + Sync + 'static>(
        &self,
        options: Options,
        verb: impl FnOnce(Outbox, Options) -> Result<BackgroundTask<T>, Error>,
    ) -> Started<T> {
        let hooks = hooks_of_many(&self.0, &options)?;
        Ok(Driver::new(verb(Outbox::of(&self.0)?, options)?, hooks))
    }
}
