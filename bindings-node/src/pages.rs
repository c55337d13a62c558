//! Walks through connections. Each page is a ticket, which is stepped like a call's.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::External;
use napi_derive::napi;
use steadycall::Json;
use steadycall::host::{Job, Operation, Pager, Scope, Service};

use crate::text::Incoming;
use crate::{Engine, read_options};

#[napi]
impl Engine {
    #[napi(catch_unwind)]
    pub fn pager(
        &self,
        env: &Env,
        service: &External<Arc<Service>>,
        query: String,
        variables: Option<Incoming>,
        options: Option<String>,
    ) -> Option<External<Pager>> {
        let operation = Operation::Graphql { query: &query, variables: variables.map(Json::from) };
        let pager = read_options(options, Scope::Pages)
            .and_then(|options| Pager::new(service, operation, options));
        self.or_report(env, pager).map(External::new)
    }

    /// Gives -1 after the last.
    #[napi(catch_unwind)]
    pub fn next_page(&mut self, env: &Env, pager: &External<Pager>) -> Option<i64> {
        let Some(page) = pager.next_page().transpose() else { return Some(-1) };
        self.keep(env, page.map(Job::Page)).map(i64::from)
    }

    #[napi(catch_unwind)]
    pub fn cursor(&self, pager: &External<Pager>, left: u32) -> Option<String> {
        pager.cursor(left as usize)
    }
}
