//! Reads arguments. They are taken untyped, so that bad input is our own error.

use ext_php_rs::types::Zval;
use steadycall::{Error, Json, Options};
use steadycall_host::{Host, Scope};

use crate::encode;

/// The options that stay in PHP.
pub const HOOKS: [&str; 3] = ["logger", "on_attempt", "reconcile"];

/// A query and its variables.
pub type Input<'a> = (&'a str, Option<Json>);

pub fn input<'a>(query: &'a Zval, variables: Option<&Zval>) -> Result<Input<'a>, Error> {
    let variables = given(variables).map(|variables| encode::map("variables", variables, &[]));
    Ok((text("query", query)?, variables.transpose()?))
}

pub fn given(value: Option<&Zval>) -> Option<&Zval> {
    value.map(Zval::dereference).filter(|value| !value.is_null())
}

pub fn member<'a>(array: &'a Zval, name: &str) -> Option<&'a Zval> {
    given(array.dereference().array()?.get(name))
}

pub fn read_options(
    options: Option<&Zval>,
    scope: Scope,
    except: &[&str],
) -> Result<Options, Error> {
    let json = match given(options) {
        Some(options) if !options.is_array() => {
            return Err(Error::input("options must be an array"));
        }
        options => options.map(|options| encode::map("options", options, except)).transpose()?,
    };
    Host::PHP.options(json.as_ref().map(Json::as_str), scope)
}

pub fn text<'a>(name: &str, value: &'a Zval) -> Result<&'a str, Error> {
    value.str().ok_or_else(|| Error::input(format!("{name} must be a string of valid UTF-8")))
}
