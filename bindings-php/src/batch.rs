//! `Steadycall\Batch`: an iterator that does what each of a batch's steps asks.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ext_php_rs::flags::ErrorType;
use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;
use steadycall::host::{self, BatchStep, Bell, Building, Call, Scope, Service};
use steadycall::{Error, Options};

use crate::calling::Hooks;
use crate::classes::{self, exception};
use crate::client::{given, operation, read_options};
use crate::decode::Values;
use crate::engine::Thrown;
use crate::source::Source;
use crate::tracing::Trace;

const ITEM_MEMBERS: [&str; 2] = ["query", "variables"];

#[php_class]
#[php(name = "Steadycall\\Batch")]
#[php(implements(ce = ce::iterator, stub = "\\Iterator"))]
pub struct Batch(RefCell<Running>);

struct Running {
    batch: host::Batch,
    bell: Bell,
    hooks: Hooks,
    source: Source,
    /// Thrown after the results of the items before it.
    source_error: Option<Zval>,
    keys: VecDeque<Zval>,
    current: Option<(Zval, Zval)>,
    started: bool,
    trace: Option<Trace>,
}

#[php_impl]
impl Batch {
    /// Results are not kept, so a second `foreach` goes on from where the first stopped.
    pub fn rewind(&self) -> PhpResult<()> {
        self.started().map(drop)
    }

    pub fn valid(&self) -> PhpResult<bool> {
        Ok(self.started()?.current.is_some())
    }

    pub fn key(&self) -> PhpResult<Zval> {
        Ok(self.started()?.current.as_ref().map_or_else(Zval::null, |(key, _)| key.shallow_clone()))
    }

    pub fn current(&self) -> PhpResult<Zval> {
        let running = self.started()?;
        Ok(running.current.as_ref().map_or_else(Zval::null, |(_, result)| result.shallow_clone()))
    }

    pub fn next(&self) -> PhpResult<()> {
        self.started()?.advance()
    }

    #[php(name = "__destruct")]
    pub fn destruct(&self) {
        let Ok(mut running) = self.0.try_borrow_mut() else { return };
        running.trace.take().and_then(|trace| trace.end(None));
        let mut lines = running.batch.abandon();
        lines.extend(
            (!running.started).then(|| "a batch was never iterated, so it sent nothing".into()),
        );
        for line in lines {
            match running.hooks.logger {
                Some(_) => drop(running.hooks.warn(&line, None)),
                None => ext_php_rs::error::php_error(&ErrorType::Warning, &line),
            }
        }
    }
}

impl Batch {
    pub fn new(
        service: &Arc<Service>,
        items: &Zval,
        options: Options,
        hooks: Hooks,
    ) -> Result<Self, Error> {
        let bell = Bell::default();
        let wake = bell.clone();
        Ok(Self(RefCell::new(Running {
            batch: host::Batch::new(service, options, move || wake.ring())?,
            bell,
            hooks,
            source: Source::new(items).ok_or_else(|| Error::input("items must be iterable"))?,
            source_error: None,
            keys: VecDeque::new(),
            current: None,
            started: false,
            trace: None,
        })))
    }

    fn started(&self) -> PhpResult<RefMut<'_, Running>> {
        let inside =
            |_| exception(Error::input("a batch cannot be read from its own hook or items"));
        let mut running = self.0.try_borrow_mut().map_err(inside)?;
        if !std::mem::replace(&mut running.started, true) {
            running.trace = Trace::of_batch(&mut running.batch);
            running.advance()?;
        }
        Ok(running)
    }
}

impl Running {
    /// Leaves no current result when the batch is over, or the script is exiting.
    fn advance(&mut self) -> PhpResult<()> {
        self.current = None;
        loop {
            match self.batch.step(&mut Building(Values::default()), true) {
                BatchStep::Wanted => match self.source.next() {
                    Ok(Some((key, item))) => {
                        self.keys.push_back(key);
                        self.batch.push(self.prepare(&item));
                    }
                    Ok(None) => self.batch.end(),
                    Err(Thrown::Caught(thrown)) => {
                        self.source_error = Some(thrown);
                        self.batch.end();
                    }
                    Err(Thrown::Exit) => return Ok(()),
                },
                BatchStep::Failed(attempt) if self.hooks.report(&attempt, self.trace.as_ref()) => {}
                BatchStep::Failed(_) => return Ok(()),
                BatchStep::Token(asking) => {
                    if let Some(Thrown::Exit) = self.hooks.fetch_token(asking) {
                        return Ok(());
                    }
                }
                BatchStep::Wait => self.bell.wait(Duration::from_secs(1)),
                BatchStep::Result(result) => {
                    let result = result.unwrap_or_else(|error| classes::error_object(&error));
                    self.current = self.keys.pop_front().map(|key| (key, result));
                    self.batch
                        .last_success()
                        .into_iter()
                        .for_each(|call| self.hooks.report_success(call, self.trace.as_ref()));
                    return Ok(());
                }
                BatchStep::Done => {
                    self.trace.take().and_then(|trace| trace.end(None));
                    let rethrow = |thrown| Err(PhpException::from("").with_object(thrown));
                    return self.source_error.take().map_or(Ok(()), rethrow);
                }
            }
        }
    }

    fn prepare(&self, item: &Zval) -> Result<Call, Error> {
        let members = item.dereference().array();
        let [query, variables] = ITEM_MEMBERS.map(|name| given(members?.get(name)));
        let query =
            query.ok_or_else(|| Error::input("an item must be an array that holds a query"))?;
        let plain =
            members.is_some_and(|members| members.len() == 1 + usize::from(variables.is_some()));
        let options = read_options(Some(item).filter(|_| !plain), Scope::Call, &ITEM_MEMBERS)?;
        self.batch.prepare(operation(query, variables)?, options)
    }
}
