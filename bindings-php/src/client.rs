//! `Steadycall\Client`.

use std::sync::Arc;

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use steadycall::{Body, Error, Options};
use steadycall_host::{Operation, Scope, Service, Task, Verb};

use crate::arguments::{HOOKS, Input, given, input, member, read_options, text};
use crate::batch::Batch;
use crate::classes::{self, exception};
use crate::driver::{Driver, Hooks};
use crate::journal::Journal;
use crate::pages::Pages;
use crate::{encode, engine};

const CLIENT_HOOKS: [&str; 2] = ["logger", "on_attempt"];
const CLIENT_FUNCTIONS: [&str; 3] = ["logger", "on_attempt", "api_key"];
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
        self.graphql(query, variables, idempotencyKey, options).map_err(exception)?.data()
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
            let extra = |name| member(options?, name);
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
            let hooks = Hooks::read(options.and_then(Zval::array), &self.hooks)?;
            let options = read_options(options, Scope::Call, &HTTP_EXTRAS)?;
            Ok(Driver::new(Task::call(&self.service, operation, &options, hooks.flags())?, hooks))
        };
        detailed(begin())
    }

    pub fn batch(&self, items: &Zval, options: Option<&Zval>) -> PhpResult<Batch> {
        let driver = self.start(Verb::Batch, ("", None), options);
        driver.and_then(|driver| Batch::new(driver, items)).map_err(exception)
    }

    pub fn paginate(
        &self,
        query: &Zval,
        variables: Option<&Zval>,
        options: Option<&Zval>,
    ) -> PhpResult<Pages> {
        let driver = input(query, variables).and_then(|it| self.start(Verb::Paginate, it, options));
        driver.map(Pages::new).map_err(exception)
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

    fn start(&self, verb: Verb, input: Input, given: Option<&Zval>) -> Result<Driver, Error> {
        let hooks = Hooks::read(given.and_then(Zval::array), &self.hooks)?;
        Driver::start(&self.service, verb, input, read_options(given, verb.scope(), &HOOKS)?, hooks)
    }

    fn graphql(
        &self,
        query: &Zval,
        variables: Option<&Zval>,
        key: Option<&Zval>,
        given_options: Option<&Zval>,
    ) -> Result<Driver, Error> {
        let mut options = read_options(given_options, Scope::Call, &HOOKS)?;
        if let Some(key) = given(key) {
            if given_options.and_then(|options| member(options, "idempotency_key")).is_some() {
                return Err(Error::input("idempotency_key is given twice"));
            }
            options = options.idempotency_key(text("idempotency_key", key)?);
        }
        let hooks = Hooks::read(given_options.and_then(Zval::array), &self.hooks)?;
        Driver::start(&self.service, Verb::Request, input(query, variables)?, options, hooks)
    }
}

fn detailed(driver: Result<Driver, Error>) -> PhpResult<Zval> {
    let mut driver = driver.map_err(exception)?;
    let data = driver.data()?;
    Ok(driver
        .task
        .response()
        .map_or_else(Zval::null, |response| classes::response(&response, &data)))
}
