//! A task, driven from Python.

use std::time::Duration;

use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use steadycall::Error;
use steadycall_host::{self as host, EventKind, Operation, Running, Scope, SpanContext, Step};

use crate::convert::{optional, options, text};
use crate::decode::{decoder, raise, record};
use crate::encode;
use crate::queue::Queue;

const SIGNAL_CHECK: Duration = Duration::from_millis(50);

type Value<'py> = Option<Bound<'py, PyAny>>;

#[pyclass(module = "steadycall._native")]
pub struct Task {
    running: Option<Running>,
    task: host::Task,
}

#[pyclass(module = "steadycall._native")]
struct TokenRequest(Option<host::TokenRequest>);

impl Task {
    pub fn new(task: host::Task) -> Self {
        Self { running: None, task }
    }
}

#[pymethods]
impl Task {
    /// With a queue, a wait goes to the background under `ticket`. Without one it blocks here.
    #[pyo3(signature = (queue, ticket=0))]
    fn next<'py>(
        &mut self,
        py: Python<'py>,
        queue: Option<&Queue>,
        ticket: u32,
    ) -> PyResult<(u8, Value<'py>)> {
        let (kind, value) = loop {
            match (self.task.next(&mut decoder(py)), queue) {
                (Step::Wait(wait), None) => {
                    py.detach(|| wait.block(SIGNAL_CHECK, check_signals))?
                }
                (Step::Wait(wait), Some(queue)) => {
                    self.running = queue.ready.submit(wait, ticket);
                    break (EventKind::Wait, None);
                }
                (Step::NeedToken(request), _) => {
                    let request = Bound::new(py, TokenRequest(Some(request)))?;
                    break (EventKind::NeedToken, Some(request.into_any()));
                }
                (Step::Failure(error), _) => break (EventKind::Failure, exception(py, &error)),
                (Step::Other(kind, value), _) => break (kind, value),
            }
        };
        Ok((kind as u8, value))
    }

    fn report<'py>(&mut self, py: Python<'py>) -> Option<(u8, Value<'py>)> {
        self.task.report(&mut decoder(py)).map(|(kind, record)| (kind as u8, record))
    }

    fn reply_lookup(&mut self, found: Option<&Bound<PyAny>>, absent: bool) -> bool {
        let encode =
            |result| encode::json("result", result).map_err(|why| Error::input(why.to_string()));
        self.task.reply_lookup(found.map(encode), absent)
    }

    fn reply_item(
        &mut self,
        query: &Bound<PyAny>,
        variables: &Bound<PyAny>,
        given: &Bound<PyDict>,
    ) -> PyResult<()> {
        let (query, variables) = (&text("query", query)?, optional("variables", variables)?);
        let item = (Operation::Graphql { query, variables }, options(given, Scope::Call)?);
        self.task.reply_item(Some(Ok(item)));
        Ok(())
    }

    /// With a reason for an item that cannot be used, and without one after the last.
    fn reply_no_item(&mut self, why: Option<String>) {
        self.task.reply_item(why.map(|why| Err(Error::input(why))));
    }

    fn reply_span(&mut self, trace_id: &str, span_id: &str, flags: u8, state: &str) {
        self.task.reply_span(&SpanContext { trace_id, span_id, flags, state });
    }

    fn cancel<'py>(&mut self, py: Python<'py>) -> Value<'py> {
        let error = self.task.cancel();
        self.running = None;
        exception(py, &error?)
    }

    /// Gives the response's record, and its body.
    fn response<'py>(&mut self, py: Python<'py>) -> Option<(Value<'py>, Bound<'py, PyBytes>)> {
        let response = self.task.response()?;
        Some((record(py, &response), PyBytes::new(py, &response.body)))
    }

    fn cursor(&self, left: usize) -> Option<String> {
        self.task.cursor(left)
    }
}

#[pymethods]
impl TokenRequest {
    /// Takes what the function returned, or the exception that it raised.
    fn answer(&mut self, given: &Bound<PyAny>) {
        let Some(request) = self.0.take() else { return };
        let kind = given.get_type().name().map(|name| name.to_string()).unwrap_or_default();
        let token: Option<String> = given.extract().ok();
        let verb = if given.is_instance_of::<PyBaseException>() { "raised" } else { "gave a" };
        request.answer(token.as_deref().ok_or(&format!("it {verb} {kind}")));
    }

    fn release(&mut self) {
        self.0 = None;
    }
}

fn exception<'py>(py: Python<'py>, error: &Error) -> Value<'py> {
    Some(raise(py, error).into_value(py).into_bound(py).into_any())
}

/// A daemon thread must not re-enter an interpreter that is shutting down.
fn check_signals() -> PyResult<()> {
    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))
}
