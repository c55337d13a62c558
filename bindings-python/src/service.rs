//! A client's settings, and the calls that start from them.

use std::borrow::Cow;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use steadycall::host::{self, Bell, Dialect, Job, Operation, Scope};
use steadycall::{Body, Error, Json, Options};

use crate::batch::Batch;
use crate::call::Call;
use crate::queue::Queue;
use crate::{encode, raise};

#[pyclass(frozen, module = "steadycall._native")]
pub struct Service(pub Arc<host::Service>);

#[pymethods]
impl Service {
    #[new]
    fn new(endpoint: &Bound<PyAny>, given: &Bound<PyDict>, asks_for_token: bool) -> PyResult<Self> {
        let bundle = std::env::var("REQUESTS_CA_BUNDLE").ok();
        let options = options(given, Scope::Client)?.api_key_from_host(asks_for_token);
        host::Service::new(&text("endpoint", endpoint)?, options, bundle.as_deref())
            .map(Self)
            .map_err(|error| raise(given.py(), &error))
    }

    #[getter]
    fn origin(&self) -> &str {
        self.0.origin()
    }

    fn close(&self, py: Python) {
        py.detach(|| self.0.close());
    }

    fn graphql(
        &self,
        query: &Bound<PyAny>,
        variables: &Bound<PyAny>,
        given: &Bound<PyDict>,
        can_reconcile: bool,
    ) -> PyResult<Call> {
        let operation = Operation::Graphql {
            query: &text("query", query)?,
            variables: optional("variables", variables)?,
        };
        self.call(operation, given, can_reconcile)
    }

    fn http(
        &self,
        target: (Bound<PyAny>, Bound<PyAny>, Bound<PyAny>),
        json: &Bound<PyAny>,
        body: &Bound<PyAny>,
        given: &Bound<PyDict>,
        can_reconcile: bool,
    ) -> PyResult<Call> {
        let (method, path, query) = &target;
        let bytes = match body.cast::<PyBytes>() {
            Ok(bytes) => Some(bytes.as_bytes().to_vec()),
            Err(_) if body.is_none() => None,
            Err(_) => Some(text("body", body)?.as_bytes().to_vec()),
        };
        let operation = Operation::Http {
            method: &text("method", method)?,
            path: &text("path", path)?,
            query: optional("query", query)?,
            body: Body::either(optional("json", json)?, bytes)
                .map_err(|error| raise(json.py(), &error))?,
        };
        self.call(operation, given, can_reconcile)
    }

    /// With a queue, the batch rings `ticket` on it. Without one, its steps block.
    #[pyo3(signature = (given, queue=None, ticket=0))]
    fn batch(&self, given: &Bound<PyDict>, queue: Option<&Queue>, ticket: u32) -> PyResult<Batch> {
        let (bell, queue) = (Bell::default(), queue.map(|queue| queue.ready.clone()));
        let own_bell = queue.is_none().then(|| bell.clone());
        let wake = move || queue.as_ref().map_or_else(|| bell.ring(), |queue| queue.ring(ticket));
        host::Batch::new(&self.0, options(given, Scope::Batch)?, wake)
            .map(|batch| Batch { batch, bell: own_bell })
            .map_err(|error| raise(given.py(), &error))
    }
}

impl Service {
    fn call(
        &self,
        operation: Operation,
        given: &Bound<PyDict>,
        can_reconcile: bool,
    ) -> PyResult<Call> {
        host::Call::new(&self.0, operation, &options(given, Scope::Call)?, can_reconcile)
            .map(|call| Call::new(Job::Call(call)))
            .map_err(|error| raise(given.py(), &error))
    }
}

/// The endpoint and token of Prynt's recipe.
#[pyfunction]
pub fn prynt_environment(py: Python) -> PyResult<(String, String)> {
    host::Service::prynt_environment(|name| std::env::var(name).ok())
        .map_err(|error| raise(py, &error))
}

pub fn options(given: &Bound<PyDict>, scope: Scope) -> PyResult<Options> {
    if given.is_empty() {
        return Ok(Options::new());
    }
    Options::from_json(encode::json("options", given)?.as_str(), scope, Dialect::Snake)
        .map_err(|error| raise(given.py(), &error))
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
