//! The native half of the npm package.
//!
//! Calls are known to JavaScript by number, and values reach it through its own `JSON.parse`:
//! wrapped objects and values built through N-API are several times slower.

mod batch;
mod decode;
mod journal;
mod pages;
mod text;
mod token;

use std::collections::HashMap;
use std::sync::Arc;

use napi::bindgen_prelude::{Buffer, External, Function, FunctionRef, Uint8ArraySlice};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, Result};
use napi_derive::napi;
use steadycall::host::{
    Asking, Batch, Call, Dialect, Job, LookupAnswer, Operation, Queue, Running, Scope, Service,
    Step,
};
use steadycall::{Body, Error, Json, Options};

use decode::{Parse, Parser};
use text::Incoming;

/// What `step` asks of JavaScript; `calling.js` has the same numbers.
const DONE: u32 = 0;
const WAIT: u32 = 1;
const FAILED: u32 = 2;
const RECONCILE: u32 = 3;
const ERROR: u32 = 4;

/// One for each thread that loads the addon.
///
/// A method gives a value or a record by passing its text to `parse`, which keeps the result. One
/// that returns null has given an error's record.
#[napi]
pub struct Engine {
    parse: Parse,
    queue: Queue,
    calls: HashMap<u32, (Job, Option<Running>)>,
    batches: HashMap<u32, Batch>,
    askings: HashMap<u32, Asking>,
    last_ticket: u32,
    error_body: Vec<u8>,
}

#[napi(object)]
pub struct HttpRequest<'a> {
    pub method: String,
    pub path: String,
    pub query: Option<String>,
    pub json: Option<String>,
    pub body: Option<Uint8ArraySlice<'a>>,
}

#[napi]
impl Engine {
    #[napi(constructor, catch_unwind)]
    pub fn new(
        parse: FunctionRef<decode::Arguments, bool>,
        wake: Function<(), ()>,
    ) -> Result<Self> {
        // Weak, so that an idle client does not keep the process alive.
        let wake = wake.build_threadsafe_function::<()>().weak::<true>().build()?;
        let queue = Queue::new(move || {
            wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        let (calls, batches, askings) = Default::default();
        Ok(Self { parse, queue, calls, batches, askings, last_ticket: 0, error_body: Vec::new() })
    }

    #[napi(catch_unwind)]
    pub fn service(
        &self,
        env: &Env,
        endpoint: String,
        options: String,
        extra_ca_file: Option<String>,
        asks_for_token: bool,
    ) -> Option<External<Arc<Service>>> {
        let service =
            Options::from_json(&options, Scope::Client, Dialect::Camel).and_then(|options| {
                let options = options.api_key_from_host(asks_for_token);
                Service::new(&endpoint, options, extra_ca_file.as_deref())
            });
        self.or_report(env, service).map(External::new)
    }

    #[napi(catch_unwind)]
    pub fn close_service(&self, service: &External<Arc<Service>>) {
        service.close();
    }

    #[napi(catch_unwind)]
    pub fn prynt_environment(
        &self,
        env: &Env,
        variables: HashMap<String, String>,
    ) -> Option<Vec<String>> {
        let pair = Service::prynt_environment(|name| variables.get(name).cloned());
        self.or_report(env, pair).map(|(endpoint, token)| vec![endpoint, token])
    }

    #[napi(catch_unwind)]
    pub fn graphql(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        query: String,
        variables: Option<Incoming>,
        options: Option<String>,
        can_reconcile: bool,
    ) -> Option<u32> {
        let operation = Operation::Graphql { query: &query, variables: variables.map(Json::from) };
        self.begin(env, service, operation, options, can_reconcile)
    }

    #[napi(catch_unwind)]
    pub fn http(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        request: HttpRequest,
        options: Option<String>,
        can_reconcile: bool,
    ) -> Option<u32> {
        let HttpRequest { method, path, query, json, body } = request;
        let body = self.or_report(
            env,
            Body::either(json.map(Json::from_host), body.map(|body| body.to_vec())),
        )?;
        let operation = Operation::Http {
            method: &method,
            path: &path,
            query: query.map(Json::from_host),
            body,
        };
        self.begin(env, service, operation, options, can_reconcile)
    }

    #[napi(catch_unwind)]
    pub fn step(&mut self, env: &Env, ticket: u32) -> Option<u32> {
        let (call, running) = self.calls.get_mut(&ticket)?;
        let mut parser = Parser::new(env, &self.parse);
        Some(match call.step(&mut parser) {
            Step::Io(io) => {
                *running = Some(self.queue.submit(io, ticket));
                WAIT
            }
            Step::Failed(attempt) => parser.give(&attempt, FAILED),
            Step::Reconcile => RECONCILE,
            Step::Token(asking) => self.ask_for_token(ticket, asking),
            Step::Done(Ok(())) => DONE,
            Step::Done(Err(error)) => {
                self.error_body = error.body.to_vec();
                parser.give(&error, ERROR)
            }
        })
    }

    #[napi(catch_unwind)]
    pub fn take_ready(&self) -> Vec<u32> {
        self.queue.take_ready()
    }

    /// Returns whether the write was found. `result` is missing if it has no JSON form.
    #[napi(catch_unwind)]
    pub fn looked_up(
        &mut self,
        ticket: u32,
        has_result: bool,
        result: Option<String>,
        absent: bool,
    ) -> bool {
        let result = result.map(Json::from_host).ok_or_else(|| Error::input("it is not JSON"));
        let answer = LookupAnswer { found: has_result.then_some(result), absent };
        self.call(ticket).is_some_and(|call| call.looked_up(answer))
    }

    /// The body of the reply behind the error that a step last gave.
    #[napi(catch_unwind)]
    pub fn take_error_body(&mut self) -> Buffer {
        std::mem::take(&mut self.error_body).into()
    }

    /// Gives its span's name and attributes, or null for a batch or a chore.
    #[napi(catch_unwind)]
    pub fn span(&mut self, env: &Env, ticket: u32) {
        let span = self.call(ticket).map(|call| call.span());
        Parser::new(env, &self.parse).give(&span, ());
    }

    #[napi(catch_unwind)]
    pub fn trace(&mut self, ticket: u32, traceparent: String, tracestate: String) {
        self.call(ticket).into_iter().for_each(|call| call.trace(&traceparent, &tracestate));
        self.batches.entry(ticket).and_modify(|batch| batch.trace(traceparent, tracestate));
    }

    #[napi(catch_unwind)]
    pub fn cancel(&mut self, env: &Env, ticket: u32) {
        if let Some((mut call, _running)) = self.calls.remove(&ticket) {
            Parser::new(env, &self.parse).give(&call.cancel(), ());
        }
    }

    #[napi(catch_unwind)]
    pub fn successful_attempt(&mut self, env: &Env, ticket: u32) {
        let attempt = self.call(ticket).and_then(|call| call.successful_attempt());
        let attempt =
            attempt.or_else(|| self.batches.get(&ticket)?.last_success()?.successful_attempt());
        Parser::new(env, &self.parse).give(&attempt, ());
    }

    /// Gives the response's record, and returns its body.
    #[napi(catch_unwind)]
    pub fn response(&mut self, env: &Env, ticket: u32) -> Option<Buffer> {
        let response = self.call(ticket)?.response(());
        Parser::new(env, &self.parse).give(&response, ());
        Some(Vec::from(response.body).into())
    }

    #[napi(catch_unwind)]
    pub fn release(&mut self, ticket: u32) {
        self.calls.remove(&ticket);
    }
}

impl Engine {
    fn begin(
        &mut self,
        env: &Env,
        service: &Arc<Service>,
        operation: Operation,
        options: Option<String>,
        can_reconcile: bool,
    ) -> Option<u32> {
        let call = read_options(options, Scope::Call)
            .and_then(|options| Call::new(service, operation, &options, can_reconcile));
        self.keep(env, call.map(Job::Call))
    }

    fn keep(&mut self, env: &Env, job: std::result::Result<Job, Error>) -> Option<u32> {
        let (job, ticket) = (self.or_report(env, job)?, self.next_ticket());
        self.calls.insert(ticket, (job, None));
        Some(ticket)
    }

    fn call(&mut self, ticket: u32) -> Option<&mut Call> {
        self.calls.get_mut(&ticket)?.0.call()
    }

    fn next_ticket(&mut self) -> u32 {
        // Kept within the small integers, which V8 does not allocate.
        self.last_ticket = (self.last_ticket + 1) % (1 << 30);
        self.last_ticket
    }

    fn or_report<T>(&self, env: &Env, result: std::result::Result<T, Error>) -> Option<T> {
        result.map_err(|error| Parser::new(env, &self.parse).give(&error, ())).ok()
    }
}

fn read_options(json: Option<String>, scope: Scope) -> std::result::Result<Options, Error> {
    json.map_or(Ok(Options::new()), |json| Options::from_json(&json, scope, Dialect::Camel))
}
