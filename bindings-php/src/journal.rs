//! `Steadycall\Journal`: writes that are recorded now, and delivered by a worker.

use std::sync::Arc;

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use steadycall::Error;
use steadycall_host::records::{DRAINED, ENTRY};
use steadycall_host::{Service, Verb};

use crate::arguments::{HOOKS, Input, input, member, read_options, text};
use crate::classes::{exception, plain};
use crate::driver::{Driver, Hooks};
use crate::engine::ToZval;

#[php_class]
#[php(name = "Steadycall\\Journal")]
pub struct Journal {
    pub service: Arc<Service>,
    pub hooks: Hooks,
}

#[php_impl]
impl Journal {
    pub fn enqueue(&self, query: &Zval, variables: &Zval, options: &Zval) -> PhpResult<Zval> {
        Ok(plain(&ENTRY, &self.run(Verb::Enqueue, input(query, Some(variables)), Some(options))?))
    }

    pub fn insert(&self, query: &Zval, variables: &Zval, options: &Zval) -> PhpResult<Zval> {
        let statement = self.run(Verb::Insert, input(query, Some(variables)), Some(options))?;
        let parts = ["sql", "params"].map(|name| member(&statement, name).map(Zval::shallow_clone));
        Ok(Vec::from(parts).zval())
    }

    pub fn get(&self, operationId: &Zval) -> PhpResult<Zval> {
        let id = text("operation_id", operationId).map(|id| (id, None));
        Ok(plain(&ENTRY, &self.run(Verb::Get, id, None)?))
    }

    pub fn drain(&self, options: Option<&Zval>) -> PhpResult<Zval> {
        Ok(plain(&DRAINED, &self.run(Verb::Drain, Ok(("", None)), options)?))
    }
}

impl Journal {
    fn run(
        &self,
        verb: Verb,
        input: Result<Input, Error>,
        given: Option<&Zval>,
    ) -> PhpResult<Zval> {
        let start = || {
            let hooks = Hooks::read(given.and_then(Zval::array), &self.hooks)?;
            let options = read_options(given, verb.scope(), &HOOKS)?;
            Driver::start(&self.service, verb, input?, options, hooks)
        };
        start().map_err(exception)?.data()
    }
}
