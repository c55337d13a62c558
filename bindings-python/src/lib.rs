//! The native half of the Python package: it converts, calls the core and converts back.

mod convert;
mod decode;
mod encode;
mod queue;
mod service;
mod task;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::queue::Queue;
    #[pymodule_export]
    use super::service::{Service, prynt_environment};
    #[pymodule_export]
    use super::task::Task;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
