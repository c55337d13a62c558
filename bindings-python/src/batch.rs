//! One batch, stepped from Python.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadycall::Error;
use steadycall::host::{self, BatchStep, Bell, Scope};

use crate::call::{DONE, FAILED, SIGNAL_CHECK, Value, WAIT};
use crate::decode::{decoder, record};
use crate::{raise, service, token};

/// What only a batch's `step` asks of Python; `_batching.py` has the same numbers.
const WANTED: u8 = 4;
const RESULT: u8 = 5;

#[pyclass(module = "steadycall._native")]
pub struct Batch {
    pub batch: host::Batch,
    /// None when an event loop does the waiting.
    pub bell: Option<Bell>,
}

#[pymethods]
impl Batch {
    fn step<'py>(&mut self, py: Python<'py>, can_push: bool) -> PyResult<(u8, Value<'py>)> {
        loop {
            return Ok(match (self.batch.step(&mut decoder(py), can_push), &self.bell) {
                (BatchStep::Wait, Some(bell)) => {
                    py.detach(|| bell.wait(SIGNAL_CHECK));
                    py.check_signals()?;
                    continue;
                }
                (BatchStep::Wait, None) => (WAIT, None),
                (BatchStep::Wanted, _) => (WANTED, None),
                (BatchStep::Failed(attempt), _) => (FAILED, record(py, &attempt)),
                (BatchStep::Result(Ok(data)), _) => (RESULT, Some(data)),
                (BatchStep::Result(Err(error)), _) => {
                    (RESULT, Some(raise(py, &error).into_value(py).into_bound(py).into_any()))
                }
                (BatchStep::Token(asking), _) => token::step(py, asking)?,
                (BatchStep::Done, _) => (DONE, None),
            });
        }
    }

    fn push(
        &mut self,
        query: &Bound<PyAny>,
        variables: &Bound<PyAny>,
        given: &Bound<PyDict>,
    ) -> PyResult<()> {
        let operation = host::Operation::Graphql {
            query: &service::text("query", query)?,
            variables: service::optional("variables", variables)?,
        };
        self.batch.push(self.batch.prepare(operation, service::options(given, Scope::Call)?));
        Ok(())
    }

    fn refuse(&mut self, why: String) {
        self.batch.push(Err(Error::input(why)));
    }

    fn trace(&mut self, traceparent: String, tracestate: String) {
        self.batch.trace(traceparent, tracestate);
    }

    fn end(&mut self) {
        self.batch.end();
    }

    fn abandon(&mut self) -> Vec<String> {
        self.batch.abandon()
    }

    fn successful_attempt<'py>(&self, py: Python<'py>) -> Value<'py> {
        record(py, &self.batch.last_success()?.successful_attempt())
    }
}
