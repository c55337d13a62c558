//! The native half of the npm package.
//!
//! Tasks are known to JavaScript by number, and values reach it through its own `JSON.parse`:
//! wrapped objects and values built through N-API are several times slower.

mod decode;
mod text;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::{Buffer, External, Function, FunctionRef, Uint8ArraySlice};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi_derive::napi;
use steadycall::{Body, Error, Json};
use steadycall_host::{
    self as host, EventKind, Flags, Host, Operation, Queue, Running, Scope, Service, SpanContext,
    Step, Task, TokenRequest, Verb,
};

use decode::{Parse, Parser};
use text::Incoming;

/// Tickets stay within the small integers, which V8 does not allocate.
const TICKETS: u32 = 1 << 30;

/// One for each thread that loads the addon.
///
/// A method gives a value or a record by passing its text to `parse`, which keeps the result. One
/// that returns null has given an error's record.
#[napi]
pub struct Engine {
    parse: Parse,
    queue: Queue,
    tasks: HashMap<u32, (Option<Running>, Task)>,
    last_ticket: u32,
    /// What goes with the last event.
    error_body: Vec<u8>,
    token_request: Option<TokenRequest>,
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
    ) -> napi::Result<Self> {
        // Weak, so that an idle client does not keep the process alive.
        let wake = wake.build_threadsafe_function::<()>().weak::<true>().build()?;
        let queue = Queue::new(move || {
            wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        let (tasks, error_body) = Default::default();
        Ok(Self { parse, queue, tasks, last_ticket: 0, error_body, token_request: None })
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
        let service = Host::NODE.options(Some(&options), Scope::Client).and_then(|options| {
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
        let pair = host::prynt_environment(|name| variables.get(name).cloned());
        self.or_report(env, pair).map(|(endpoint, token)| vec![endpoint, token])
    }

    #[napi(catch_unwind)]
    #[allow(clippy::too_many_arguments, reason = "reading them from an object is slower")]
    pub fn start(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        verb: u8,
        text: String,
        variables: Option<Incoming>,
        options: Option<String>,
        hooks: u8,
    ) -> Option<u32> {
        let (verb, input) = (Verb::from_number(verb)?, (&*text, variables.map(Json::from)));
        let task = Host::NODE.options(options.as_deref(), verb.scope()).and_then(|options| {
            Task::start(Host::NODE, service, verb, input, options, flags(hooks))
        });
        self.keep(env, task)
    }

    #[napi(catch_unwind)]
    pub fn http(
        &mut self,
        env: &Env,
        service: &External<Arc<Service>>,
        request: HttpRequest,
        options: Option<String>,
        hooks: u8,
    ) -> Option<u32> {
        let start = || {
            let HttpRequest { method, path, query, json, body } = request;
            let body = Body::either(json.map(Json::from_host), body.map(|body| body.to_vec()))?;
            let query = query.map(Json::from_host);
            let operation = Operation::Http { method: &method, path: &path, query, body };
            let options = Host::NODE.options(options.as_deref(), Scope::Call)?;
            Task::call(service, operation, &options, flags(hooks))
        };
        self.keep(env, start())
    }

    #[napi(catch_unwind)]
    pub fn next(&mut self, env: &Env, ticket: u32) -> Option<u8> {
        let (running, task) = self.tasks.get_mut(&ticket)?;
        let mut parser = Parser::new(env, &self.parse);
        let kind = match task.next(&mut parser) {
            Step::Wait(wait) => {
                *running = self.queue.submit(wait, ticket);
                EventKind::Wait
            }
            Step::NeedToken(request) => {
                self.token_request = Some(request);
                EventKind::NeedToken
            }
            Step::Failure(error) => {
                self.error_body = error.body.to_vec();
                host::error_record(&mut parser, &error);
                EventKind::Failure
            }
            Step::Other(kind, _) => kind,
        };
        Some(kind as u8)
    }

    #[napi(catch_unwind)]
    pub fn report(&mut self, env: &Env, ticket: u32) -> Option<u8> {
        let (_, task) = self.tasks.get_mut(&ticket)?;
        Some(task.report(&mut Parser::new(env, &self.parse))?.0 as u8)
    }

    #[napi(catch_unwind)]
    pub fn take_ready(&self) -> Vec<u32> {
        self.queue.take_ready()
    }

    #[napi(catch_unwind)]
    pub fn take_error_body(&mut self) -> Buffer {
        std::mem::take(&mut self.error_body).into()
    }

    /// It outlives its task, so that aborting one call does not make the others ask again.
    #[napi(catch_unwind)]
    pub fn take_token_request(&mut self) -> External<Cell<Option<TokenRequest>>> {
        External::new(Cell::new(self.token_request.take()))
    }

    #[napi(catch_unwind)]
    pub fn reply_token(
        &self,
        request: &External<Cell<Option<TokenRequest>>>,
        token: Option<String>,
        why_not: String,
    ) {
        if let Some(request) = request.take() {
            request.answer(token.as_deref().ok_or(&why_not));
        }
    }

    /// `result` is missing if it has no JSON form.
    #[napi(catch_unwind)]
    pub fn reply_lookup(
        &mut self,
        ticket: u32,
        has_result: bool,
        result: Option<String>,
        absent: bool,
    ) -> Option<bool> {
        let result = result.map(Json::from_host).ok_or_else(|| Error::input("it is not JSON"));
        Some(self.task(ticket)?.reply_lookup(has_result.then_some(result), absent))
    }

    #[napi(catch_unwind)]
    pub fn reply_item(
        &mut self,
        ticket: u32,
        query: String,
        variables: Option<Incoming>,
        options: Option<String>,
    ) {
        let operation = Operation::Graphql { query: &query, variables: variables.map(Json::from) };
        let item = Host::NODE.options(options.as_deref(), Scope::Call).map(|it| (operation, it));
        if let Some(task) = self.task(ticket) {
            task.reply_item(Some(item));
        }
    }

    /// With a reason for an item that cannot be used, and without one after the last.
    #[napi(catch_unwind)]
    pub fn reply_no_item(&mut self, ticket: u32, why: Option<String>) {
        if let Some(task) = self.task(ticket) {
            task.reply_item(why.map(|why| Err(Error::input(why))));
        }
    }

    #[napi(catch_unwind)]
    pub fn reply_span(
        &mut self,
        ticket: u32,
        trace_id: String,
        span_id: String,
        flags: u8,
        state: String,
    ) {
        if let Some(task) = self.task(ticket) {
            task.reply_span(&SpanContext {
                trace_id: &trace_id,
                span_id: &span_id,
                flags,
                state: &state,
            });
        }
    }

    #[napi(catch_unwind)]
    pub fn stop(&mut self, ticket: u32) {
        if let Some((running, task)) = self.tasks.get_mut(&ticket) {
            task.stop();
            *running = None;
        }
    }

    #[napi(catch_unwind)]
    pub fn cancel(&mut self, ticket: u32) {
        self.task(ticket).and_then(Task::cancel);
    }

    /// Gives the response's record, and returns its body.
    #[napi(catch_unwind)]
    pub fn response(&mut self, env: &Env, ticket: u32) -> Option<Buffer> {
        let response = self.task(ticket)?.response()?;
        host::record(&mut Parser::new(env, &self.parse), &response);
        Some(Vec::from(response.body).into())
    }

    #[napi(catch_unwind)]
    pub fn cursor(&mut self, ticket: u32, left: u32) -> Option<String> {
        self.task(ticket)?.cursor(left as usize)
    }

    #[napi(catch_unwind)]
    pub fn release(&mut self, ticket: u32) {
        self.tasks.remove(&ticket);
    }
}

impl Engine {
    fn keep(&mut self, env: &Env, task: Result<Task, Error>) -> Option<u32> {
        let task = self.or_report(env, task)?;
        self.last_ticket = (self.last_ticket + 1) % TICKETS;
        self.tasks.insert(self.last_ticket, (None, task));
        Some(self.last_ticket)
    }

    fn task(&mut self, ticket: u32) -> Option<&mut Task> {
        Some(&mut self.tasks.get_mut(&ticket)?.1)
    }

    fn or_report<T>(&self, env: &Env, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| host::record(&mut Parser::new(env, &self.parse), &error)).ok()
    }
}

/// The bits say whether there is a `reconcile`, an `onAttempt` and a tracer.
fn flags(bits: u8) -> Flags {
    Flags { can_reconcile: bits & 1 != 0, has_on_attempt: bits & 2 != 0, has_tracer: bits & 4 != 0 }
}
