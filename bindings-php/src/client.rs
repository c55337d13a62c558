//! `Steadycall\Client`. Arguments are taken untyped, so that bad input is our own error.

use std::sync::Arc;

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use steadycall::host::{Call, Dialect, Job, Operation, Pager, Scope, Service};
use steadycall::{Body, Error, Options};

use crate::batch::Batch;
use crate::calling::{Hooks, finish};
use crate::classes::{self, exception};
use crate::journal::Journal;
use crate::pages::Pages;
use crate::{encode, engine};

pub const CLIENT_HOOKS: [&str; 2] = ["logger", "on_attempt"];
const CLIENT_FUNCTIONS: [&str; 3] = ["logger", "on_attempt", "api_key"];
const CALL_HOOKS: [&str; 3] = ["logger", "on_attempt", "reconcile"];
const HTTP_EXTRAS: [&str; 6] = ["logger", "on_attempt", "reconcile", "query", "json", "body"];

#[php_class]
#[php(name = "Steadycall\\Client")]
pub struct Client {
    service: Arc<Service>,
    hooks: Hooks,
}

#[php_impl]
impl Client {
    pub fn __construct(endpoint: &Zval, options: Option<&Zval>) -> PhpResult<Self> {
        let build = || {
            let members = options.and_then(Zval::array);
            let mut hooks = Hooks::read(members, &Hooks::default())?;
            // A string is always a token, even if some function has that name.
            let token = members.and_then(|members| given(members.get("api_key")));
            hooks.api_key =
                token.filter(|it| !it.is_string() && it.is_callable()).map(Zval::shallow_clone);
            let asks = hooks.api_key.is_some();
            let except = if asks { &CLIENT_FUNCTIONS[..] } else { &CLIENT_HOOKS };
            let options = read_options(options, Scope::Client, except)?.api_key_from_host(asks);
            Self::new(text("endpoint", endpoint)?, options, hooks)
        };
        build().map_err(exception)
    }

    pub fn request(
        &self,
        query: &Zval,
        variables: Option<&Zval>,
        idempotencyKey: Option<&Zval>,
        options: Option<&Zval>,
    ) -> PhpResult<Zval> {
        let (mut call, hooks) =
            self.graphql(query, variables, idempotencyKey, options).map_err(exception)?;
        finish(&mut call, &hooks)
    }

    pub fn execute(
        &self,
        query: &Zval,
        variables: Option<&Zval>,
        idempotencyKey: Option<&Zval>,
        options: Option<&Zval>,
    ) -> PhpResult<Zval> {
        detailed(self.graphql(query, variables, idempotencyKey, options))
    }

    pub fn http(&self, method: &Zval, path: &Zval, options: Option<&Zval>) -> PhpResult<Zval> {
        let begin = || {
            let extra = |name| given(options?.array()?.get(name));
            let json = extra("json").map(|json| encode::json("json", json)).transpose()?;
            let bytes = extra("body")
                .map(|body| body.zend_str().ok_or_else(|| Error::input("body must be a string")));
            let operation = Operation::Http {
                method: text("method", method)?,
                path: text("path", path)?,
                query: extra("query").map(|query| encode::map("query", query, &[])).transpose()?,
                body: Body::either(
                    json,
                    bytes.transpose()?.map(|bytes| bytes.as_bytes().to_vec()),
                )?,
            };
            self.begin(operation, &read_options(options, Scope::Call, &HTTP_EXTRAS)?, options)
        };
        detailed(begin())
    }

    pub fn batch(&self, items: &Zval, options: Option<&Zval>) -> PhpResult<Batch> {
        let begin = || {
            let hooks = Hooks::read(options.and_then(Zval::array), &self.hooks)?;
            let options = read_options(options, Scope::Batch, &CLIENT_HOOKS)?;
            Batch::new(&self.service, items, options, hooks)
        };
        begin().map_err(exception)
    }

    pub fn paginate(
        &self,
        query: &Zval,
        variables: Option<&Zval>,
        options: Option<&Zval>,
    ) -> PhpResult<Pages> {
        let begin = || {
            let hooks = Hooks::read(options.and_then(Zval::array), &self.hooks)?;
            let options = read_options(options, Scope::Pages, &CLIENT_HOOKS)?;
            Ok(Pages::new(Pager::new(&self.service, operation(query, variables)?, options)?, hooks))
        };
        begin().map_err(exception)
    }

    pub fn close(&self) {
        self.service.close();
    }

    pub fn journal(&self) -> PhpResult<Journal> {
        let hooks = Hooks::read(None, &self.hooks).map_err(exception)?;
        Ok(Journal { service: self.service.clone(), hooks })
    }
}

impl Client {
    pub fn new(endpoint: &str, options: Options, hooks: Hooks) -> Result<Self, Error> {
        let bundle = ["curl.cainfo", "openssl.cafile"]
            .into_iter()
            .filter_map(engine::ini)
            .find(|path| !path.is_empty());
        Ok(Self { service: Service::new(endpoint, options, bundle.as_deref())?, hooks })
    }

    fn graphql(
        &self,
        query: &Zval,
        variables: Option<&Zval>,
        key: Option<&Zval>,
        given_options: Option<&Zval>,
    ) -> Result<(Job, Hooks), Error> {
        let mut options = read_options(given_options, Scope::Call, &CALL_HOOKS)?;
        if let Some(key) = given(key) {
            if given_options
                .and_then(|options| given(options.array()?.get("idempotency_key")))
                .is_some()
            {
                return Err(Error::input("idempotency_key is given twice"));
            }
            options = options.idempotency_key(text("idempotency_key", key)?);
        }
        self.begin(operation(query, variables)?, &options, given_options)
    }

    fn begin(
        &self,
        operation: Operation,
        options: &Options,
        given: Option<&Zval>,
    ) -> Result<(Job, Hooks), Error> {
        let hooks = Hooks::read(given.and_then(Zval::array), &self.hooks)?;
        let call = Call::new(&self.service, operation, options, hooks.reconcile.is_some())?;
        Ok((Job::Call(call), hooks))
    }
}

fn detailed(begun: Result<(Job, Hooks), Error>) -> PhpResult<Zval> {
    let (mut call, hooks) = begun.map_err(exception)?;
    let data = finish(&mut call, &hooks)?;
    Ok(call.call().map_or_else(Zval::null, |call| classes::response(&call.response(()), &data)))
}

pub fn operation<'a>(query: &'a Zval, variables: Option<&Zval>) -> Result<Operation<'a>, Error> {
    let variables = given(variables).map(|variables| encode::map("variables", variables, &[]));
    Ok(Operation::Graphql { query: text("query", query)?, variables: variables.transpose()? })
}

pub fn given(value: Option<&Zval>) -> Option<&Zval> {
    value.map(Zval::dereference).filter(|value| !value.is_null())
}

pub fn read_options(
    options: Option<&Zval>,
    scope: Scope,
    except: &[&str],
) -> Result<Options, Error> {
    match given(options) {
        Some(options) if !options.is_array() => Err(Error::input("options must be an array")),
        Some(options) => Options::from_json(
            encode::map("options", options, except)?.as_str(),
            scope,
            Dialect::Snake,
        ),
        None => Ok(Options::new()),
    }
}

pub fn text<'a>(name: &str, value: &'a Zval) -> Result<&'a str, Error> {
    value.str().ok_or_else(|| Error::input(format!("{name} must be a string of valid UTF-8")))
}
