//! How a blocking host waits for a batch.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::process::lock;

/// Wakes whoever drives a batch.
#[derive(Clone, Default)]
pub struct Bell(Arc<(Mutex<bool>, Condvar)>);

impl Bell {
    pub fn ring(&self) {
        *lock(&self.0.0) = true;
        self.0.1.notify_one();
    }

    pub fn wait(&self, patience: Duration) {
        if let Ok((mut rung, _)) =
            self.0.1.wait_timeout_while(lock(&self.0.0), patience, |rung| !*rung)
        {
            *rung = false;
        }
    }
}
