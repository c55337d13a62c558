//! One walk through a connection.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadycall::host::{self, Job, Operation, Scope};

use crate::call::Call;
use crate::raise;
use crate::service::{Service, optional, options, text};

#[pyclass(frozen, module = "steadycall._native")]
pub struct Pager(host::Pager);

#[pymethods]
impl Pager {
    #[new]
    fn new(
        service: &Service,
        query: &Bound<PyAny>,
        variables: &Bound<PyAny>,
        given: &Bound<PyDict>,
    ) -> PyResult<Self> {
        let operation = Operation::Graphql {
            query: &text("query", query)?,
            variables: optional("variables", variables)?,
        };
        let pager = host::Pager::new(&service.0, operation, options(given, Scope::Pages)?);
        pager.map(Self).map_err(|error| raise(given.py(), &error))
    }

    fn next_page(&self, py: Python) -> PyResult<Option<Call>> {
        let page = self.0.next_page().map_err(|error| raise(py, &error))?;
        Ok(page.map(|page| Call::new(Job::Page(page))))
    }

    fn cursor(&self, left: usize) -> Option<String> {
        self.0.cursor(left)
    }
}
