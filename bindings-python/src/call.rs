//! One call, or one of the journal's chores, stepped from Python.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use steadycall::Error;
use steadycall::host::{Job, LookupAnswer, Running, Step};

use crate::decode::{decoder, record};
use crate::queue::Queue;
use crate::{encode, raise, token};

pub const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// What `step` asks of Python; `_calling.py` has the same numbers.
pub const DONE: u8 = 0;
pub const WAIT: u8 = 1;
pub const FAILED: u8 = 2;
const RECONCILE: u8 = 3;

pub type Value<'py> = Option<Bound<'py, PyAny>>;

#[pyclass(module = "steadycall._native")]
pub struct Call {
    call: Job,
    running: Option<Running>,
}

impl Call {
    pub fn new(call: Job) -> Self {
        Self { call, running: None }
    }
}

#[pymethods]
impl Call {
    /// With a queue, I/O goes to the background under `ticket`. Without one it blocks here.
    #[pyo3(signature = (queue=None, ticket=0))]
    fn step<'py>(
        &mut self,
        py: Python<'py>,
        queue: Option<&Queue>,
        ticket: u32,
    ) -> PyResult<(u8, Value<'py>)> {
        loop {
            match (self.call.step(&mut decoder(py)), queue) {
                (Step::Io(io), None) => py.detach(|| io.block(SIGNAL_CHECK, check_signals))?,
                (Step::Io(io), Some(queue)) => {
                    self.running = Some(queue.ready.submit(io, ticket));
                    return Ok((WAIT, None));
                }
                (Step::Failed(attempt), _) => return Ok((FAILED, record(py, &attempt))),
                (Step::Reconcile, _) => return Ok((RECONCILE, None)),
                (Step::Token(asking), _) => return token::step(py, asking),
                (Step::Done(Ok(data)), _) => return Ok((DONE, Some(data))),
                (Step::Done(Err(error)), _) => return Err(raise(py, &error)),
            }
        }
    }

    /// Returns whether the write was found.
    fn looked_up(&mut self, found: Option<&Bound<PyAny>>, absent: bool) -> bool {
        let found = found.map(|result| {
            encode::json("result", result).map_err(|why| Error::input(why.to_string()))
        });
        self.call.call().is_some_and(|call| call.looked_up(LookupAnswer { found, absent }))
    }

    /// Gives its span's name and attributes, unless it is a chore.
    fn span<'py>(&mut self, py: Python<'py>) -> Value<'py> {
        record(py, &self.call.call()?.span())
    }

    fn trace(&mut self, traceparent: &str, tracestate: &str) {
        self.call.call().into_iter().for_each(|call| call.trace(traceparent, tracestate));
    }

    /// Gives the error's record.
    fn cancel<'py>(&mut self, py: Python<'py>) -> Value<'py> {
        let error = self.call.cancel();
        self.running = None;
        record(py, &error)
    }

    fn successful_attempt<'py>(&mut self, py: Python<'py>) -> Value<'py> {
        record(py, &self.call.call()?.successful_attempt())
    }

    /// Gives the response's record, and its body.
    fn response<'py>(&mut self, py: Python<'py>) -> Option<(Value<'py>, Bound<'py, PyBytes>)> {
        let response = self.call.call()?.response(());
        Some((record(py, &response), PyBytes::new(py, &response.body)))
    }
}

/// A daemon thread must not re-enter an interpreter that is shutting down.
fn check_signals() -> PyResult<()> {
    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))
}
