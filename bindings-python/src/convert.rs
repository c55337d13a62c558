//! Reads arguments, so that bad input is our own error.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use steadycall::{Error, Json, Options};
use steadycall_host::{Host, Scope};

use crate::decode::raise;
use crate::encode;

pub fn options(given: &Bound<PyDict>, scope: Scope) -> PyResult<Options> {
    let json = if given.is_empty() { None } else { Some(encode::json("options", given)?) };
    let options = Host::PYTHON.options(json.as_ref().map(Json::as_str), scope);
    options.map_err(|error| raise(given.py(), &error))
}

pub fn optional(root: &str, value: &Bound<PyAny>) -> PyResult<Option<Json>> {
    (!value.is_none()).then(|| encode::json(root, value)).transpose()
}

pub fn text<'a>(name: &str, value: &'a Bound<PyAny>) -> PyResult<Cow<'a, str>> {
    let text = value.cast::<PyString>().ok().and_then(|string| string.to_cow().ok());
    text.ok_or_else(|| {
        raise(value.py(), &Error::input(format!("{name} must be a string of valid Unicode")))
    })
}
