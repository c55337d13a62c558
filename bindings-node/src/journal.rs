//! The verbs of `client.journal`. All but `insert` give a ticket, which is stepped like a call's.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::External;
use napi_derive::napi;
use steadycall::Json;
use steadycall::host::{Job, Operation, Outbox, Scope, Service};

use crate::decode::Parser;
use crate::text::Incoming;
use crate::{Engine, read_options};

#[napi]
impl Engine {
    #[napi(catch_unwind)]
    pub fn enqueue(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        query: String,
        variables: Option<Incoming>,
        options: Option<String>,
    ) -> Option<u32> {
        let operation = Operation::Graphql { query: &query, variables: variables.map(Json::from) };
        let start =
            || Outbox::of(service)?.enqueue(operation, read_options(options, Scope::Enqueue)?);
        self.keep(env, start().map(Job::Chore))
    }

    /// Gives the statement's record.
    #[napi(catch_unwind)]
    pub fn insert(
        &self,
        env: &Env,
        service: &External<Arc<Service>>,
        query: String,
        variables: Option<Incoming>,
        options: Option<String>,
    ) -> Option<bool> {
        let operation = Operation::Graphql { query: &query, variables: variables.map(Json::from) };
        let make =
            || Outbox::of(service)?.insert(operation, read_options(options, Scope::Enqueue)?, None);
        Some(Parser::new(env, &self.parse).give(&self.or_report(env, make())?, true))
    }

    #[napi(catch_unwind)]
    pub fn entry(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        id: String,
    ) -> Option<u32> {
        self.keep(env, Outbox::of(service).and_then(|outbox| outbox.get(&id)).map(Job::Chore))
    }

    #[napi(catch_unwind)]
    pub fn drain(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        options: Option<String>,
    ) -> Option<u32> {
        let start = || Outbox::of(service)?.drain(read_options(options, Scope::Drain)?, false);
        self.keep(env, start().map(Job::Chore))
    }

    /// Has a drain start nothing more.
    #[napi(catch_unwind)]
    pub fn wind_down(&self, ticket: u32) {
        if let Some((Job::Chore(chore), _)) = self.calls.get(&ticket) {
            chore.stop();
        }
    }
}
