//! Wakes an event loop through one socket, so that no Rust thread ever enters Python.

use std::io::Write;

use pyo3::prelude::*;
use steadycall_host as host;

#[pyclass(frozen, module = "steadycall._native")]
pub struct Queue {
    pub ready: host::Queue,
}

#[pymethods]
impl Queue {
    /// Takes over one end of a socket pair, which must not block.
    #[new]
    fn new(socket: u64) -> Self {
        // SAFETY: Python has detached the socket, so it is ours alone.
        #[cfg(unix)]
        let socket: std::os::unix::net::UnixStream =
            unsafe { std::os::fd::FromRawFd::from_raw_fd(socket as _) };
        #[cfg(windows)]
        let socket: std::net::TcpStream =
            unsafe { std::os::windows::io::FromRawSocket::from_raw_socket(socket) };
        // A full or closed socket needs no further byte.
        Self { ready: host::Queue::new(move || drop((&socket).write(&[0]))) }
    }

    fn take_ready(&self) -> Vec<u32> {
        self.ready.take_ready()
    }
}
