//! A client's settings, and the tasks that start from them.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use steadycall::Body;
use steadycall_host::{self as host, Flags, Host, Operation, Scope, Verb};

use crate::convert::{optional, options, text};
use crate::decode::raise;
use crate::task::Task;

/// Whether there is a `reconcile`, an `on_attempt` and a tracer.
type Given = (bool, bool, bool);

#[pyclass(frozen, module = "steadycall._native")]
pub struct Service(Arc<host::Service>);

#[pymethods]
impl Service {
    #[new]
    fn new(endpoint: &Bound<PyAny>, given: &Bound<PyDict>, asks_for_token: bool) -> PyResult<Self> {
        let bundle = std::env::var("REQUESTS_CA_BUNDLE").ok();
        let options = options(given, Scope::Client)?.api_key_from_host(asks_for_token);
        let service = host::Service::new(&text("endpoint", endpoint)?, options, bundle.as_deref());
        service.map(Self).map_err(|error| raise(given.py(), &error))
    }

    #[getter]
    fn origin(&self) -> &str {
        self.0.origin()
    }

    fn close(&self, py: Python) {
        py.detach(|| self.0.close());
    }

    fn start(
        &self,
        verb: u8,
        subject: &Bound<PyAny>,
        variables: &Bound<PyAny>,
        given: &Bound<PyDict>,
        hooks: Given,
    ) -> PyResult<Task> {
        let verb = Verb::from_number(verb).expect("the numbers are generated");
        let subject = text(if verb == Verb::Get { "operation_id" } else { "query" }, subject)?;
        let (input, options) =
            ((&*subject, optional("variables", variables)?), options(given, verb.scope())?);
        let task = host::Task::start(Host::PYTHON, &self.0, verb, input, options, flags(hooks));
        task.map(Task::new).map_err(|error| raise(given.py(), &error))
    }

    fn http(
        &self,
        target: (Bound<PyAny>, Bound<PyAny>, Bound<PyAny>),
        content: (Bound<PyAny>, Bound<PyAny>),
        given: &Bound<PyDict>,
        hooks: Given,
    ) -> PyResult<Task> {
        let ((method, path, query), (json, body)) = (target, content);
        let bytes = match body.cast::<PyBytes>() {
            Ok(bytes) => Some(bytes.as_bytes().to_vec()),
            Err(_) if body.is_none() => None,
            Err(_) => Some(text("body", &body)?.as_bytes().to_vec()),
        };
        let raise = |error| raise(given.py(), &error);
        let operation = Operation::Http {
            method: &text("method", &method)?,
            path: &text("path", &path)?,
            query: optional("query", &query)?,
            body: Body::either(optional("json", &json)?, bytes).map_err(raise)?,
        };
        let task =
            host::Task::call(&self.0, operation, &options(given, Scope::Call)?, flags(hooks));
        task.map(Task::new).map_err(raise)
    }
}

fn flags((can_reconcile, has_on_attempt, has_tracer): Given) -> Flags {
    Flags { can_reconcile, has_on_attempt, has_tracer }
}

/// The endpoint and token of Prynt's recipe.
#[pyfunction]
pub fn prynt_environment(py: Python) -> PyResult<(String, String)> {
    host::prynt_environment(|name| std::env::var(name).ok()).map_err(|error| raise(py, &error))
}
