//! The native half of the Python package: it converts, calls the core and converts back.

mod batch;
mod call;
mod decode;
mod encode;
mod journal;
mod pages;
mod queue;
mod service;
mod token;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::batch::Batch;
    #[pymodule_export]
    use super::call::Call;
    #[pymodule_export]
    use super::journal::Journal;
    #[pymodule_export]
    use super::pages::Pager;
    #[pymodule_export]
    use super::queue::Queue;
    #[pymodule_export]
    use super::service::{Service, prynt_environment};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// The classes are Python's own, so that they pickle and can be subclassed.
fn raise(py: Python, error: &steadycall::Error) -> PyErr {
    let build = || {
        let record = steadycall::host::error_record(&mut decode::decoder(py), error);
        let body = pyo3::types::PyBytes::new(py, &error.body);
        py.import("steadycall._errors")?.call_method1("from_record", (record, body))
    };
    build().map_or_else(|failure| failure, PyErr::from_value)
}
