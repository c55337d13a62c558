//! The verbs of `client.journal`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadycall::Error;
use steadycall::host::journal::Placeholders;
use steadycall::host::{self, Chore, Job, Operation, Outbox, Scope};

use crate::call::{Call, Value};
use crate::decode::record;
use crate::raise;
use crate::service::{Service, optional, options, text};

#[pyclass(frozen, module = "steadycall._native")]
pub struct Journal(Arc<host::Service>);

#[pymethods]
impl Journal {
    #[new]
    fn new(service: &Service) -> Self {
        Self(service.0.clone())
    }

    fn enqueue(
        &self,
        query: &Bound<PyAny>,
        variables: &Bound<PyAny>,
        given: &Bound<PyDict>,
    ) -> PyResult<Call> {
        let (query, variables) = (&text("query", query)?, optional("variables", variables)?);
        let options = options(given, Scope::Enqueue)?;
        self.start(given.py(), |outbox| {
            outbox.enqueue(Operation::Graphql { query, variables }, options)
        })
    }

    fn insert<'py>(
        &self,
        query: &Bound<PyAny>,
        variables: &Bound<PyAny>,
        given: &Bound<'py, PyDict>,
    ) -> PyResult<Value<'py>> {
        let (query, variables) = (&text("query", query)?, optional("variables", variables)?);
        let (operation, options) =
            (Operation::Graphql { query, variables }, options(given, Scope::Enqueue)?);
        let statement = Outbox::of(&self.0)
            .and_then(|outbox| outbox.insert(operation, options, Some(Placeholders::Format)));
        Ok(record(given.py(), &statement.map_err(|error| raise(given.py(), &error))?))
    }

    fn get(&self, operation_id: &Bound<PyAny>) -> PyResult<Call> {
        let id = text("operation_id", operation_id)?;
        self.start(operation_id.py(), |outbox| outbox.get(&id))
    }

    fn drain(&self, given: &Bound<PyDict>) -> PyResult<Call> {
        let options = options(given, Scope::Drain)?;
        self.start(given.py(), |outbox| outbox.drain(options, false))
    }
}

impl Journal {
    fn start(
        &self,
        py: Python,
        verb: impl FnOnce(Outbox) -> Result<Chore, Error>,
    ) -> PyResult<Call> {
        let chore = Outbox::of(&self.0).and_then(verb).map_err(|error| raise(py, &error))?;
        Ok(Call::new(Job::Chore(chore)))
    }
}
