//! `Steadycall\Journal`: writes that are recorded now, and delivered by a worker.

use std::cell::RefCell;
use std::sync::Arc;

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use steadycall::Error;
use steadycall::host::journal::Placeholders;
use steadycall::host::{Chore, Job, Outbox, Scope, Service};

use crate::calling::{Hooks, finish};
use crate::classes::{self, exception};
use crate::client::{CLIENT_HOOKS, operation, read_options, text};
use crate::decode;

#[php_class]
#[php(name = "Steadycall\\Journal")]
pub struct Journal {
    pub service: Arc<Service>,
    pub hooks: Hooks,
}

#[php_impl]
impl Journal {
    pub fn enqueue(&self, query: &Zval, variables: &Zval, options: &Zval) -> PhpResult<Zval> {
        let record = self.run(&self.hooks, |outbox| {
            outbox.enqueue(
                operation(query, Some(variables))?,
                read_options(Some(options), Scope::Enqueue, &[])?,
            )
        });
        Ok(classes::plain(classes::ENTRY, &record?))
    }

    pub fn insert(&self, query: &Zval, variables: &Zval, options: &Zval) -> PhpResult<Zval> {
        let make = || {
            let options = read_options(Some(options), Scope::Enqueue, &[])?;
            Outbox::of(&self.service)?.insert(
                operation(query, Some(variables))?,
                options,
                Some(Placeholders::Question),
            )
        };
        make()
            .map(|statement| decode::record(&(statement.sql, statement.params)))
            .map_err(exception)
    }

    pub fn get(&self, operationId: &Zval) -> PhpResult<Zval> {
        let record = self.run(&self.hooks, |outbox| outbox.get(text("operation_id", operationId)?));
        Ok(classes::plain(classes::ENTRY, &record?))
    }

    pub fn drain(&self, options: Option<&Zval>) -> PhpResult<Zval> {
        let hooks = Hooks::read(options.and_then(Zval::array), &self.hooks).map_err(exception)?;
        let record = self.run(&hooks, |outbox| {
            outbox.drain(read_options(options, Scope::Drain, &CLIENT_HOOKS)?, false)
        });
        Ok(classes::plain(classes::DRAINED, &record?))
    }
}

impl Journal {
    fn run(
        &self,
        hooks: &Hooks,
        verb: impl FnOnce(Outbox) -> Result<Chore, Error>,
    ) -> PhpResult<Zval> {
        let chore = Outbox::of(&self.service).and_then(verb).map_err(exception)?;
        RUNNING.with_borrow_mut(|running| running.push(chore.clone()));
        let result = finish(&mut Job::Chore(chore), hooks);
        RUNNING.with_borrow_mut(Vec::pop);
        result
    }
}

thread_local! {
    /// A fatal error skips the dropping of a chore, which would then outlive its page.
    static RUNNING: RefCell<Vec<Chore>> = const { RefCell::new(Vec::new()) };
}

pub extern "C" fn end_page(_kind: i32, _module: i32) -> i32 {
    RUNNING.take();
    0
}
