//! Prynt's sample client, under its own name.

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use steadycall::Options;
use steadycall_host::prynt_environment;

use crate::classes::exception;
use crate::client::Client;
use crate::driver::Hooks;

#[php_class]
#[php(name = "Steadycall\\Prynt\\PryntClient")]
pub struct PryntClient(Client);

#[php_impl]
impl PryntClient {
    pub fn __construct() -> PhpResult<Self> {
        // PHP's own, because it also sees what the web server passed to this request.
        let getenv = |name: &str| {
            ZendCallable::try_from_name("getenv").ok()?.try_call(vec![&name]).ok()?.string()
        };
        let (endpoint, token) = prynt_environment(getenv).map_err(exception)?;
        let options = Options::new().api_key(token).profile("prynt");
        Client::new(&endpoint, options, Hooks::default()).map(Self).map_err(exception)
    }

    pub fn request(
        &self,
        query: &Zval,
        variables: Option<&Zval>,
        idempotencyKey: Option<&Zval>,
    ) -> PhpResult<Zval> {
        self.0.request(query, variables, idempotencyKey, None)
    }
}
