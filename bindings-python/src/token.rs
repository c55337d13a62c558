//! The duty to run the function in `api_key`.

use pyo3::prelude::*;
use steadycall::host;

/// What a step asks with one; `_calling.py` has the same number.
pub const TOKEN: u8 = 6;

#[pyclass(module = "steadycall._native")]
pub struct Asking(Option<host::Asking>);

pub fn step(py: Python, asking: host::Asking) -> PyResult<(u8, crate::call::Value)> {
    Ok((TOKEN, Some(Bound::new(py, Asking(Some(asking)))?.into_any())))
}

#[pymethods]
impl Asking {
    /// Takes what the function returned, or the exception that it raised.
    fn answer(&mut self, given: &Bound<PyAny>) {
        let Some(asking) = self.0.take() else { return };
        let kind = given.get_type().name().map(|name| name.to_string()).unwrap_or_default();
        let token: Option<String> = given.extract().ok();
        asking.answer(token.as_deref().ok_or(&format!("it gave a {kind}")));
    }

    fn release(&mut self) {
        self.0 = None;
    }
}
