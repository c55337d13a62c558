//! Wakes an event loop through one descriptor, so that no Rust thread ever enters Python.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use pyo3::prelude::*;
use steadycall::host;

#[pyclass(frozen, module = "steadycall._native")]
pub struct Queue {
    pub ready: host::Queue,
    bell: UnixStream,
}

#[pymethods]
impl Queue {
    #[new]
    fn new() -> PyResult<Self> {
        let (bell, rope) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        rope.set_nonblocking(true)?;
        // A full or closed socket needs no more ringing.
        Ok(Self { ready: host::Queue::new(move || drop((&rope).write(&[0]))), bell })
    }

    fn fileno(&self) -> RawFd {
        self.bell.as_raw_fd()
    }

    fn take_ready(&self) -> Vec<u32> {
        let _ = (&self.bell).read(&mut [0; 16]);
        self.ready.take_ready()
    }
}
