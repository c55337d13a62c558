//! Turns the signals that end a process into a flag, so that a write's fate is still reported.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use steadycall::Category;

use crate::report::exit_status;

/// A second Ctrl-C or SIGTERM ends the process at once, in case it is stuck on its output.
pub fn catch_signals() -> impl Fn() -> bool + Clone + Send + Sync + 'static {
    let signalled = Arc::new(AtomicBool::new(false));
    // Without a handler the signal just ends the process, as it always did.
    for signal in [SIGINT, SIGTERM] {
        let status = exit_status(Category::InDoubt).into();
        let _ = flag::register_conditional_shutdown(signal, status, signalled.clone());
    }
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup()) {
        let _ = flag::register(signal, signalled.clone());
    }
    move || signalled.load(Ordering::Relaxed)
}

/// None under `nohup`, which a handler would undo.
fn hangup() -> Option<c_int> {
    #[cfg(unix)]
    // SAFETY: with no new action this only fills the struct, for which all zeros is valid.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut present);
        (present.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
    }
    #[cfg(not(unix))]
    None
}
