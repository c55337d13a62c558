//! Does what a task's events ask. It decides nothing.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use ext_php_rs::exception::PhpResult;
use ext_php_rs::flags::ErrorType;
use ext_php_rs::types::{ZendHashTable, Zval};
use steadycall::{Error, Options};
use steadycall_host::records::ATTEMPT;
use steadycall_host::{Building, EventKind, Flags, Host, Service, Step, StopGuard, Task, Verb};

use crate::arguments::{Input, member};
use crate::classes::{self, exception_after};
use crate::decode::Values;
use crate::encode;
use crate::engine::{self, Thrown, ToZval};
use crate::tracing::{self, Span};

/// The options that stay in PHP.
#[derive(Default)]
pub struct Hooks {
    pub logger: Option<Zval>,
    pub on_attempt: Option<Zval>,
    pub reconcile: Option<Zval>,
    pub api_key: Option<Zval>,
}

impl Hooks {
    pub fn read(options: Option<&ZendHashTable>, inherited: &Self) -> Result<Self, Error> {
        let given =
            |name| options?.get(name).map(Zval::dereference).filter(|value| !value.is_null());
        let callable = |name| match given(name) {
            Some(value) if !value.is_callable() => {
                Err(Error::input(format!("{name} must be callable")))
            }
            value => Ok(value),
        };
        if given("logger").is_some_and(|logger| !logger.is_object()) {
            return Err(Error::input("logger must be a PSR-3 logger"));
        }
        Ok(Self {
            logger: given("logger").or(inherited.logger.as_ref()).map(Zval::shallow_clone),
            on_attempt: callable("on_attempt")?
                .or(inherited.on_attempt.as_ref())
                .map(Zval::shallow_clone),
            reconcile: callable("reconcile")?.map(Zval::shallow_clone),
            api_key: inherited.api_key.as_ref().map(Zval::shallow_clone),
        })
    }

    pub fn flags(&self) -> Flags {
        let (can_reconcile, has_on_attempt) = (self.reconcile.is_some(), self.on_attempt.is_some());
        Flags { can_reconcile, has_on_attempt, has_tracer: tracing::is_loaded() }
    }
}

/// One task, and the caller's functions. None of those can cost a call its result.
pub struct Driver {
    pub task: Task,
    hooks: Hooks,
    span: Option<Span>,
    found: Option<Zval>,
    /// What one of the caller's functions threw.
    cause: Option<Zval>,
}

/// The events that the driver leaves to its own caller.
pub enum Output {
    Item(Result<Zval, Error>),
    NeedItem,
    /// The task is over, or the script is exiting.
    Done,
}

/// `exit()` is unwinding, and must be let through.
struct Exit;

thread_local! {
    /// A fatal error skips the dropping of a worker, which would then outlive its page.
    static WORKERS: RefCell<Vec<Option<StopGuard>>> = const { RefCell::new(Vec::new()) };
}

pub extern "C" fn end_page(_kind: i32, _module: i32) -> i32 {
    WORKERS.take();
    0
}

impl Driver {
    pub fn new(task: Task, hooks: Hooks) -> Self {
        Self { task, hooks, span: None, found: None, cause: None }
    }

    pub fn start(
        service: &Arc<Service>,
        verb: Verb,
        input: Input,
        options: Options,
        hooks: Hooks,
    ) -> Result<Self, Error> {
        Ok(Self::new(Task::start(Host::PHP, service, verb, input, options, hooks.flags())?, hooks))
    }

    /// Gives the next result's data, or throws its error. It is null when there is none.
    pub fn data(&mut self) -> PhpResult<Zval> {
        WORKERS.with_borrow_mut(|workers| workers.push(self.task.stop_guard()));
        let output = self.run();
        WORKERS.with_borrow_mut(Vec::pop);
        match output {
            Output::Item(Ok(data)) => Ok(self.found.take().unwrap_or(data)),
            Output::Item(Err(error)) => Err(exception_after(&error, self.cause.take())),
            Output::NeedItem | Output::Done => Ok(Zval::null()),
        }
    }

    pub fn run(&mut self) -> Output {
        self.run_until_exit().unwrap_or(Output::Done)
    }

    pub fn cancel(&mut self) {
        self.task.cancel();
        let _ = self.take_reports();
    }

    /// Goes to the logger, or else to PHP's own warnings.
    pub fn warn(&self, message: &str) {
        match self.hooks.logger {
            Some(_) => drop(self.log(message, &Zval::null())),
            None => ext_php_rs::error::php_error(&ErrorType::Warning, message),
        }
    }

    fn run_until_exit(&mut self) -> Result<Output, Exit> {
        let output = loop {
            match self.task.next(&mut Building(Values::default())) {
                Step::Wait(wait) => {
                    let Ok(()) = wait.block(Duration::MAX, || Ok::<_, Infallible>(()));
                }
                Step::NeedToken(request) => {
                    // A fatal error would skip its destructor, but its client dies with the page.
                    let token = self.ask(|hooks| &hooks.api_key)?;
                    let token = token.as_ref().ok_or("it threw");
                    request.answer(token.and_then(|token| token.str().ok_or("it gave no string")));
                }
                Step::Failure(error) => break Output::Item(Err(error)),
                Step::Other(EventKind::Item, data) => {
                    break Output::Item(Ok(data.unwrap_or_default()));
                }
                Step::Other(EventKind::Done, _) => break Output::Done,
                Step::Other(EventKind::NeedItem, _) => break Output::NeedItem,
                Step::Other(EventKind::NeedLookup, _) => self.look_up()?,
                Step::Other(kind, record) => self.handle(kind, &record.unwrap_or_default())?,
            }
        };
        self.take_reports()?;
        Ok(output)
    }

    fn take_reports(&mut self) -> Result<(), Exit> {
        while let Some((kind, record)) = self.task.report(&mut Building(Values::default())) {
            self.handle(kind, &record.unwrap_or_default())?;
        }
        Ok(())
    }

    fn handle(&mut self, kind: EventKind, record: &Zval) -> Result<(), Exit> {
        let text = |name| member(record, name).and_then(Zval::str).unwrap_or_default();
        match (kind, &self.span) {
            (EventKind::Attempt, _) => return self.observe(record),
            (EventKind::Notice, _) if text("kind") == "unread_write" => self.warn(text("message")),
            // A store that has failed must be noticed even without a logger.
            (EventKind::Notice, _)
                if text("kind") == "shared_state" && self.hooks.logger.is_none() =>
            {
                let line = format!("steadycall: {}", text("message"));
                let _ = unless_exit(engine::call(&"error_log".zval(), vec![&line]))?;
            }
            (EventKind::Notice, _) => return self.log(text("message"), &Zval::null()),
            (EventKind::StartSpan, _) => self.span = Span::start(record, &mut self.task),
            (_, Some(span)) => drop(span.handle(kind, record)),
            (_, None) => {}
        }
        Ok(())
    }

    fn observe(&self, attempt: &Zval) -> Result<(), Exit> {
        if member(attempt, "kind").is_some() {
            let message = member(attempt, "message").and_then(Zval::str).unwrap_or_default();
            self.log(message, member(attempt, "request_id").unwrap_or(&Zval::null()))?;
        }
        let Some(hook) = &self.hooks.on_attempt else { return Ok(()) };
        match unless_exit(engine::call(hook, vec![&classes::plain(&ATTEMPT, attempt)]))? {
            Ok(_) => Ok(()),
            // Its text could quote variables.
            Err(_) => self.log("on_attempt threw; the call goes on", &Zval::null()),
        }
    }

    fn look_up(&mut self) -> Result<(), Exit> {
        let answer = self.ask(|hooks| &hooks.reconcile)?.unwrap_or_default();
        let (found, absent) = (member(&answer, "found"), member(&answer, "absent"));
        // A look-up that was never called has found nothing yet.
        let found = found.filter(|found| !(found.is_object() && found.is_callable()));
        let encoded = found.map(|found| encode::json("found", found));
        if self.task.reply_lookup(encoded, absent.is_some_and(Zval::is_true)) {
            self.found = found.map(Zval::shallow_clone);
        }
        Ok(())
    }

    /// Gives what the function returns, unless it throws.
    fn ask(&mut self, hook: fn(&Hooks) -> &Option<Zval>) -> Result<Option<Zval>, Exit> {
        let Some(hook) = hook(&self.hooks) else { return Ok(None) };
        Ok(unless_exit(engine::call(hook, vec![]))?
            .map_err(|thrown| self.cause = Some(thrown))
            .ok())
    }

    fn log(&self, message: &str, request_id: &Zval) -> Result<(), Exit> {
        let Some(logger) = &self.hooks.logger else { return Ok(()) };
        let mut context = ZendHashTable::new();
        let _ = context.insert("request_id", request_id.shallow_clone());
        let method = vec![logger.shallow_clone(), "warning".zval()].zval();
        unless_exit(engine::call(&method, vec![&message, &context.zval()])).map(drop)
    }
}

fn unless_exit(result: Result<Zval, Thrown>) -> Result<Result<Zval, Zval>, Exit> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Thrown::Caught(exception)) => Ok(Err(exception)),
        Err(Thrown::Exit) => Err(Exit),
    }
}
