//! Does what each of a call's steps asks. It decides nothing.

use std::convert::Infallible;
use std::time::Duration;

use ext_php_rs::exception::PhpResult;
use ext_php_rs::types::{ZendHashTable, Zval};
use steadycall::host::{Asking, Building, Call, Job, LookupAnswer, Step};
use steadycall::{Attempt, Error};

use crate::classes::{self, exception_after};
use crate::decode::Values;
use crate::encode;
use crate::engine::{self, Thrown, ToZval};
use crate::tracing::Trace;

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

    /// Gives what the function threw, if it did.
    pub fn fetch_token(&self, asking: Asking) -> Option<Thrown> {
        // A fatal error would skip the guard, but the client that it belongs to dies with the page.
        let token = engine::call(self.api_key.as_ref()?, vec![]);
        asking.answer(match &token {
            Ok(token) => token.str().ok_or("it gave no string"),
            Err(_) => Err("it threw"),
        });
        token.err()
    }

    /// Returns false when the script is exiting. A hook that throws must not cost the caller a
    /// result, and its text could quote variables.
    pub fn report(&self, attempt: &Attempt, trace: Option<&Trace>) -> bool {
        if attempt.is_notice() {
            // A store that has failed must be noticed even without a logger.
            if self.logger.is_none() && attempt.code.as_deref() == Some("shared_state") {
                let line = format!("steadycall: {}", attempt.message);
                return !matches!(
                    engine::call(&"error_log".zval(), vec![&line]),
                    Err(Thrown::Exit)
                );
            }
            return self.warn(&attempt.message, None);
        }
        trace.and_then(|trace| trace.add(attempt));
        if attempt.kind.is_some() && !self.warn(&attempt.message, attempt.request_id.clone()) {
            return false;
        }
        match self
            .on_attempt
            .as_ref()
            .map(|hook| engine::call(hook, vec![&classes::attempt(attempt)]))
        {
            Some(Err(Thrown::Exit)) => false,
            Some(Err(Thrown::Caught(_))) => self.warn("on_attempt threw; the call goes on", None),
            _ => true,
        }
    }

    pub fn report_success(&self, call: &Call, trace: Option<&Trace>) {
        let is_wanted = self.on_attempt.is_some() || trace.is_some();
        if let Some(attempt) = is_wanted.then(|| call.successful_attempt()).flatten() {
            self.report(&attempt, trace);
        }
    }

    pub fn warn(&self, message: &str, request_id: Option<String>) -> bool {
        let Some(logger) = &self.logger else { return true };
        let mut context = ZendHashTable::new();
        let _ = context.insert("request_id", request_id);
        let method = vec![logger.shallow_clone(), "warning".zval()].zval();
        !matches!(engine::call(&method, vec![&message, &context.zval()]), Err(Thrown::Exit))
    }
}

/// Gives the data, or null when the script is exiting.
pub fn finish(job: &mut Job, hooks: &Hooks) -> PhpResult<Zval> {
    let (mut cause, mut found) = (None, None);
    let trace = job.call().and_then(Trace::of_call);
    loop {
        match job.step(&mut Building(Values::default())) {
            Step::Io(io) => {
                let Ok(()) = io.block(Duration::MAX, || Ok::<_, Infallible>(()));
            }
            Step::Failed(attempt) if hooks.report(&attempt, trace.as_ref()) => {}
            Step::Failed(_) => return Ok(Zval::null()),
            Step::Token(asking) => match hooks.fetch_token(asking) {
                Some(Thrown::Exit) => return Ok(Zval::null()),
                Some(Thrown::Caught(exception)) => cause = Some(exception),
                None => {}
            },
            Step::Reconcile => {
                let answer =
                    match hooks.reconcile.as_ref().map(|look_up| engine::call(look_up, vec![])) {
                        Some(Err(Thrown::Exit)) => return Ok(Zval::null()),
                        Some(Err(Thrown::Caught(exception))) => {
                            cause = Some(exception);
                            None
                        }
                        answer => answer.and_then(Result::ok),
                    };
                let member = |name| Some(answer.as_ref()?.array()?.get(name)?.dereference());
                let answer = LookupAnswer {
                    found: member("found").map(|found| encode::json("found", found)),
                    absent: member("absent").is_some_and(Zval::is_true),
                };
                if job.call().is_some_and(|call| call.looked_up(answer)) {
                    found = member("found").map(Zval::shallow_clone);
                }
            }
            Step::Done(Ok(data)) => {
                job.call().into_iter().for_each(|call| hooks.report_success(call, trace.as_ref()));
                trace.and_then(|trace| trace.end(None));
                return Ok(found.unwrap_or(data));
            }
            Step::Done(Err(error)) => {
                trace.and_then(|trace| trace.end(Some(&error)));
                return Err(exception_after(&error, cause));
            }
        }
    }
}
