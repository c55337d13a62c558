//! The part of a call that takes time: waiting, taking a turn, and one send. It touches nothing of
//! the host's, so it may run on any thread, or with the host's lock released.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_policy::{Action, Machine, Seconds, Turn};

use crate::process::{Process, lock};
use crate::request::Request;
use crate::transport::{Departure, Exchange, Fault, Lane, exchange};
use crate::{ErrorKind, clock, verdict};

/// What a call shares with its I/O.
pub(crate) struct Flight {
    pub request: Request,
    pub progress: Mutex<Progress>,
}

pub(crate) struct Progress {
    pub machine: Machine,
    /// The attempt that has not been judged yet: when it began, and whether it left.
    pub sending: Option<(Seconds, Departure)>,
    pub result: Option<Exchange>,
    /// Whether the result looks as if no retry will follow.
    pub served: bool,
    pub abandoned: bool,
}

pub struct Io(pub(crate) Arc<Flight>);

impl Io {
    pub(crate) async fn run(self, lane: Lane) {
        let mut work = pin!(self.advance(lane));
        std::future::poll_fn(|context| {
            catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))).unwrap_or_else(|_| {
                self.fail("steadycall panicked while sending");
                Poll::Ready(())
            })
        })
        .await;
    }

    /// Ends after a send, or when the machine wants something that only the host can do.
    async fn advance(&self, lane: Lane) {
        let request = &self.0.request;
        let (timeout, departure) = loop {
            let now = clock::now();
            let action = {
                let mut progress = self.progress();
                match (!progress.abandoned).then(|| progress.machine.next(now)) {
                    Some(Action::Send { timeout }) => {
                        break (
                            timeout,
                            progress.sending.insert((now, Departure::default())).1.clone(),
                        );
                    }
                    action => action,
                }
            };
            match (action, &request.governor) {
                (Some(Action::WaitUntil(at)), _) => {
                    tokio::time::sleep(clock::duration(at - now)).await
                }
                (Some(Action::Ask), Some(governor)) => {
                    let ask = self.progress().machine.ask(now);
                    let turn = governor.ask(ask, now).await;
                    let mut rng =
                        if turn == Turn::Skip { jitter() } else { SmallRng::seed_from_u64(0) };
                    self.progress().machine.told(turn, clock::now(), &mut rng);
                }
                _ => return,
            }
        };
        let result = exchange(request, &departure, timeout, lane).await;
        let (news, now) = (verdict::news(request, &result), result.ended);
        let report = {
            let mut progress = self.progress();
            (progress.result, progress.served) = (Some(result), news.is_served());
            progress.machine.report(news, now)
        };
        if let Some(governor) = &request.governor {
            let paced = governor.report(report, now).await;
            self.progress().machine.reported(paced);
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.0.progress)
    }

    pub(crate) fn fail(&self, cause: &str) {
        let failed = || Exchange::faulty(Fault::new(ErrorKind::Internal, cause));
        self.progress().result.get_or_insert_with(failed);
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

/// Seeded for each wait, so that forked siblings do not draw the same jitter.
pub(crate) fn jitter() -> SmallRng {
    SmallRng::seed_from_u64(getrandom::u64().unwrap_or(clock::now().to_bits()))
}
