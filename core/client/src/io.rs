//! The part of a call that takes time: waiting, taking a turn, and one send. It touches nothing of
//! the host's, so it may run on any thread, or with the host's lock released.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_policy::{Action, Admission, Machine, Safety, Seconds};
use tokio::sync::{Semaphore, watch};

use crate::chore::Mailbox;
use crate::governor_store::Link;
use crate::journalled::{Lease, Tending};
use crate::json::Validate;
use crate::process::{blocking_runtime, lock};
use crate::request::Request;
use crate::service::Service;
use crate::tokens::Tokens;
use crate::transport::{Exchange, Fault, SendGate, exchange};
use crate::{Attempt, ErrorKind, clock, verdict};

/// A call's log says why it is held if the wait is at least this long.
const WAIT_WORTH_LOGGING: Seconds = 1.0;

/// What a call shares with its I/O.
pub(crate) struct Progress {
    /// A journal may replace it with the request that an earlier call began.
    pub request: Arc<Request>,
    pub machine: Machine,
    pub lease: Option<Box<Lease>>,
    /// The attempt that has not been judged yet: when it began, and whether it left.
    pub sending: Option<(Seconds, SendGate)>,
    /// With no attempt under way, it is a fault of ours, or a result that is known already.
    pub result: Option<Exchange>,
    /// Whether the result looks like a success.
    pub served: bool,
    /// It is stepped on the background thread, where no host's function can run.
    pub in_batch: bool,
    pub abandoned: bool,
    /// A batch's bound on its requests at once.
    pub send_slots: Option<Arc<Semaphore>>,
    /// Lines for the log.
    pub notices: Vec<Attempt>,
    pub has_failed: bool,
    pub needs_new_connection: bool,
}

impl Progress {
    /// After a second failure or a 421, the open connections may lead somewhere bad. But if no new
    /// one could be opened, they are tried again.
    fn choose_next_connection(&mut self, failed: &Exchange, has_left: bool) {
        let is_misdirected = failed.head.as_ref().is_some_and(|head| head.status == 421);
        self.needs_new_connection = has_left && (self.has_failed || is_misdirected);
        self.has_failed = true;
    }
}

#[derive(Clone)]
pub(crate) struct Flight(pub Arc<Mutex<Progress>>);

#[derive(Clone)]
pub struct Io(Work);

#[derive(Clone)]
enum Work {
    Flight(Flight),
    Mail(Mailbox),
    /// Until the client's token changes hands, or until this instant.
    Token(Arc<Service>, watch::Receiver<()>, Seconds),
}

impl Flight {
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.0)
    }

    /// Ends after a send, or when the machine wants something that only the host can do.
    async fn advance(&self) {
        let (is_journalled, slots) = {
            let progress = self.progress();
            (progress.lease.is_some(), progress.send_slots.clone())
        };
        let mut slot = None;
        let (request, began, timeout, gate) = loop {
            if let Some(slots) = slots.as_ref().filter(|_| slot.is_none()) {
                slot = slots.acquire().await.ok();
            }
            let now = match is_journalled {
                true => self.hold_lease().await,
                false => Some(clock::now()),
            };
            let Some(now) = now else { return };
            let (request, action) = {
                let mut progress = self.progress();
                let request = progress.request.clone();
                match (!progress.abandoned).then(|| progress.machine.next(now)) {
                    Some(Action::Send { timeout }) => {
                        let (_, gate) = progress.sending.insert((now, SendGate::default()));
                        break (request, now, timeout, gate.clone());
                    }
                    action => (request, action),
                }
            };
            match (action, &request.governor) {
                (Some(Action::WaitUntil(at)), _) => {
                    slot = None;
                    tokio::time::sleep(clock::duration(at - now)).await
                }
                (Some(Action::RequestAdmission), Some(governor)) => {
                    if self.request_admission(governor, now).await {
                        return;
                    }
                }
                _ => return,
            }
        };
        let outgoing = request.outgoing(self.progress().needs_new_connection);
        let result = exchange(&request.service.route, &outgoing, &gate, began, timeout).await;
        drop(slot);
        let ((feedback, looks_served), now) = (verdict::feedback(&request, &result), result.ended);
        if feedback.is_failure() {
            self.progress().choose_next_connection(&result, gate.close());
        }
        // A journal or a batch must know a write's fate now, however long the host takes to read it.
        let must_be_sure =
            (is_journalled || self.progress().in_batch) && request.safety != Safety::Read;
        let served = looks_served
            && (!must_be_sure || verdict::verdict(&request, &result, true, &mut Validate).is_ok());
        let mut observation = {
            let Progress { machine, lease, result: kept, served: is_served, .. } =
                &mut *self.progress();
            if let (true, Some(lease), Some(head), Ok(body)) =
                (served, lease, &result.head, &result.body)
            {
                lease.succeeded(&request, head, body, machine);
            }
            (*kept, *is_served) = (Some(result), served);
            machine.observation(feedback, now)
        };
        if let Some(governor) = &request.governor {
            if !feedback.is_routine() {
                observation.label = Some(request.name().into());
            }
            let answer = governor.observe(observation, now).await;
            let mut progress = self.progress();
            progress.machine.set_paced(answer.value);
            progress.notices.extend(answer.warning.map(Attempt::of_shared_state));
        }
        // A worker moves on, so that this record and its next claim share a commit.
        if self.progress().lease.as_ref().is_some_and(|lease| lease.is_callers()) {
            self.hear_journal().await;
        }
    }

    /// Returns whether there is something that the host or the batch must be told.
    async fn request_admission(&self, governor: &Link, now: Seconds) -> bool {
        let request = self.progress().machine.admission_request(now);
        let answer = governor.admit(request, now).await;
        // Only a skip draws a random number, and seeding costs a system call.
        let is_skip = matches!(answer.value, Admission::Skip { .. });
        let mut rng = if is_skip { jitter() } else { SmallRng::seed_from_u64(0) };
        let Progress { machine, request: own, notices, .. } = &mut *self.progress();
        let was_stuck = machine.is_stuck();
        machine.handle_admission(answer.value, clock::now(), &mut rng);
        notices.extend(answer.warning.map(Attempt::of_shared_state));
        let held = match answer.value {
            Admission::Wait(wait) if request.waited() + wait.expected >= WAIT_WORTH_LOGGING => {
                Some((format!("is held for about {:.0} s", wait.expected.ceil()), wait.reason))
            }
            Admission::Skip { reason, .. } => Some(("skips an attempt".into(), reason)),
            _ => None,
        };
        if let Some((what, reason)) = held.filter(|(_, reason)| governor.should_log(*reason)) {
            let (name, origin) = (own.name(), own.service.origin());
            notices.push(Attempt::of_hold(format!("{name} to {origin} {what}, because {reason}")));
        }
        !notices.is_empty() || (machine.is_stuck() && !was_stuck)
    }

    /// Gives the instant at which the lease allows the machine's next move, unless that is the
    /// host's.
    async fn hold_lease(&self) -> Option<Seconds> {
        loop {
            self.hear_journal().await;
            let now = clock::now();
            let tending = self.progress().tend(now);
            match tending {
                Tending::Go => return Some(now),
                Tending::Await => {}
                Tending::SleepUntil(at) => tokio::time::sleep(clock::duration(at - now)).await,
                Tending::Return => return None,
            }
        }
    }

    async fn hear_journal(&self) {
        std::future::poll_fn(|context| self.progress().hear_journal(context)).await;
    }
}

impl Io {
    pub(crate) fn flight(flight: &Flight) -> Self {
        Self(Work::Flight(flight.clone()))
    }

    pub(crate) fn mail(mailbox: Mailbox) -> Self {
        Self(Work::Mail(mailbox))
    }

    pub(crate) fn token(
        service: &Arc<Service>,
        changes: watch::Receiver<()>,
        until: Seconds,
    ) -> Self {
        Self(Work::Token(service.clone(), changes, until))
    }

    /// On the background thread, the host must then be woken to fetch one.
    pub(crate) fn awaits_token(&self) -> bool {
        matches!(self.0, Work::Token(..))
    }

    pub(crate) async fn run(self) {
        let mut work = match &self.0 {
            Work::Flight(flight) => pin!(flight.advance()),
            Work::Mail(mailbox) => return mailbox.wait().await,
            Work::Token(_, changes, until) => {
                let (mut changes, patience) =
                    (changes.clone(), clock::duration(until - clock::now()));
                return drop(tokio::time::timeout(patience, changes.changed()).await);
            }
        };
        std::future::poll_fn(|context| {
            catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))).unwrap_or_else(|_| {
                self.fail("steadycall panicked while sending");
                Poll::Ready(())
            })
        })
        .await;
    }

    pub(crate) fn fail(&self, cause: &str) {
        match &self.0 {
            Work::Flight(flight) => {
                let failed = || Exchange::faulty(Fault::new(ErrorKind::Internal, cause));
                flight.progress().result.get_or_insert_with(failed);
            }
            Work::Mail(mailbox) => mailbox.fail(cause),
            Work::Token(service, ..) => service.tokens.iter().for_each(|tokens| tokens.fail(cause)),
        }
    }

    /// Runs on this thread. Every `patience`, `keep_going` is asked outside the runtime, where a
    /// host may run its signal handlers; its error abandons the I/O.
    pub fn block<E>(
        self,
        patience: Duration,
        mut keep_going: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        if let Work::Token(service, ..) = &self.0 {
            service.tokens.iter().for_each(Tokens::refuse_own_asker);
        }
        let runtime = match blocking_runtime() {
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
        let mut work: Pin<Box<_>> = Box::pin(self.run());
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
