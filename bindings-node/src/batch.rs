//! The engine's batches. Like calls, they are known to JavaScript by number.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::External;
use napi_derive::napi;
use steadycall::host::{Batch, BatchStep, Operation, Scope, Service};
use steadycall::{Error, Json};

use crate::decode::Parser;
use crate::text::Incoming;
use crate::{DONE, ERROR, Engine, FAILED, WAIT, read_options};

/// What only `step_batch` asks of JavaScript; `batching.js` has the same numbers.
const WANTED: u32 = 5;
const RESULT: u32 = 6;

#[napi]
impl Engine {
    #[napi(catch_unwind)]
    pub fn batch(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        options: Option<String>,
    ) -> Option<u32> {
        let (ticket, queue) = (self.next_ticket(), self.queue.clone());
        let batch = read_options(options, Scope::Batch)
            .and_then(|options| Batch::new(service, options, move || queue.ring(ticket)));
        self.batches.insert(ticket, self.or_report(env, batch)?);
        Some(ticket)
    }

    #[napi(catch_unwind)]
    pub fn step_batch(&mut self, env: &Env, ticket: u32, can_push: bool) -> Option<u32> {
        let mut parser = Parser::new(env, &self.parse);
        Some(match self.batches.get_mut(&ticket)?.step(&mut parser, can_push) {
            BatchStep::Wanted => WANTED,
            BatchStep::Failed(attempt) => parser.give(&attempt, FAILED),
            BatchStep::Result(Ok(())) => RESULT,
            BatchStep::Result(Err(error)) => {
                self.error_body = error.body.to_vec();
                parser.give(&error, ERROR)
            }
            BatchStep::Token(asking) => self.ask_for_token(ticket, asking),
            BatchStep::Wait => WAIT,
            BatchStep::Done => DONE,
        })
    }

    #[napi(catch_unwind)]
    pub fn push(
        &mut self,
        ticket: u32,
        query: String,
        variables: Option<Incoming>,
        options: Option<String>,
    ) {
        let operation = Operation::Graphql { query: &query, variables: variables.map(Json::from) };
        self.batches.entry(ticket).and_modify(|batch| {
            let options = read_options(options, Scope::Call);
            batch.push(options.and_then(|options| batch.prepare(operation, options)));
        });
    }

    #[napi(catch_unwind)]
    pub fn refuse(&mut self, ticket: u32, why: String) {
        self.batches.entry(ticket).and_modify(|batch| batch.push(Err(Error::input(why))));
    }

    #[napi(catch_unwind)]
    pub fn end(&mut self, ticket: u32) {
        self.batches.entry(ticket).and_modify(Batch::end);
    }

    #[napi(catch_unwind)]
    pub fn stop(&mut self, ticket: u32) {
        self.batches.entry(ticket).and_modify(Batch::stop);
    }

    /// Releases the batch, and gives a line about each write whose result was not read.
    #[napi(catch_unwind)]
    pub fn abandon(&mut self, ticket: u32) -> Vec<String> {
        self.batches.remove(&ticket).map(|mut batch| batch.abandon()).unwrap_or_default()
    }
}
