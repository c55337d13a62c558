//! The part of a call that takes time: one send or one sleep. It touches nothing of the host's,
//! so it may run on any thread, or with the host's lock released.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use steadycall_policy::Seconds;

use crate::process::{Process, lock};
use crate::request::Request;
use crate::transport::{Departure, Exchange, Fault, Lane, exchange};
use crate::{ErrorKind, clock};

/// Where the I/O leaves its result for the call.
#[derive(Default)]
pub(crate) struct Flight {
    pub departure: Departure,
    pub result: Mutex<Option<Exchange>>,
}

pub(crate) enum Work {
    SleepUntil(Seconds),
    Send { request: Arc<Request>, timeout: Seconds },
}

pub struct Io {
    pub(crate) work: Work,
    pub(crate) flight: Arc<Flight>,
}

impl Io {
    pub(crate) async fn run(self, lane: Lane) {
        let mut work = pin!(async {
            match &self.work {
                Work::SleepUntil(at) => {
                    tokio::time::sleep(clock::duration(at - clock::now())).await
                }
                Work::Send { request, timeout } => {
                    let result = exchange(request, &self.flight.departure, *timeout, lane).await;
                    *lock(&self.flight.result) = Some(result);
                }
            }
        });
        std::future::poll_fn(|context| {
            catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))).unwrap_or_else(|_| {
                self.fail("steadycall panicked while sending");
                Poll::Ready(())
            })
        })
        .await;
    }

    pub(crate) fn fail(&self, cause: &str) {
        *lock(&self.flight.result) = Some(Exchange::faulty(Fault::new(ErrorKind::Internal, cause)));
    }

    /// Runs on this thread. Every `patience`, `keep_going` is asked outside the runtime, where a
    /// host may run its signal handlers; its error abandons the I/O.
    pub fn block<E>(
        self,
        patience: Duration,
        mut keep_going: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let process = Process::current();
        let runtime = match process.blocking() {
            _ if tokio::runtime::Handle::try_current().is_ok() => {
                self.fail(
                    "the blocking client cannot run inside a tokio runtime; use the async one",
                );
                return Ok(());
            }
            Ok(runtime) => runtime,
            Err(why) => {
                self.fail(&format!("could not start the runtime: {why}"));
                return Ok(());
            }
        };
        let mut work: Pin<Box<_>> = Box::pin(self.run(Lane::Blocking));
        while runtime.block_on(async { tokio::time::timeout(patience, &mut work).await }).is_err() {
            keep_going()?;
        }
        Ok(())
    }
}
