//! The thread that owns a journal's connection. Whatever was asked of it during one commit shares
//! the next, so many writers cost one sync to disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::database::{Access, Connection, TIMEOUT, connect};
use crate::error::Kind;
use crate::transaction::Transaction;
use crate::{Error, Id, Location, Result, schema};

/// After this the thread ends and the connection closes.
const IDLE: Duration = Duration::from_secs(60);
/// How long `close` waits for work that is under way.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(250);
const MOST_JOBS: usize = 1024;
/// Tries of a transaction that another got in the way of.
const TRIES: usize = 6;
/// The pause between tries to learn the fate of a commit whose answer was lost.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// An ending that could not be recorded is tried this often, this many times.
const RETRIES: (Duration, u32) = (Duration::from_millis(500), 1200);

/// It opens nothing until it is used. It must not be used after a `fork`.
#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    location: Location,
    inbox: Mutex<Inbox>,
    wakeup: Condvar,
    closed: Condvar,
}

#[derive(Default)]
struct Inbox {
    tasks: Vec<Box<dyn Task>>,
    has_writer: bool,
    is_closing: bool,
    /// Writers whose connections have not been closed yet.
    open_writers: usize,
}

/// An answer to come. The work goes on if this is dropped.
pub struct Pending<T>(oneshot::Receiver<Result<T>>);

/// What a task needs of its transaction.
pub(crate) enum Needs {
    Reading,
    Writing,
    Entry(Id),
    /// As `Entry`, and after a failure it is tried again for minutes.
    EntryWithRetries(Id),
    /// As `EntryWithRetries`, but only if it may have been committed, so that it can undo that.
    EntryOrUndo(Id),
}

trait Task: Send {
    fn needs(&self) -> &Needs;
    /// It may be run again, after a rollback or after a commit whose answer was lost.
    fn run(&mut self, transaction: &mut Transaction) -> Result<()>;
    /// Notes that its last run may have been committed.
    fn lost_commit(&mut self);
    /// Returns whether to try again later.
    fn answer(&mut self, committed: Result<()>) -> bool;
}

struct PendingTask<T, F> {
    needs: Needs,
    work: F,
    result: Option<T>,
    sender: Option<oneshot::Sender<Result<T>>>,
    failures: u32,
    may_have_committed: bool,
}

impl<T: Send, F: FnMut(&mut Transaction, u32) -> Result<T> + Send> Task for PendingTask<T, F> {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn run(&mut self, transaction: &mut Transaction) -> Result<()> {
        self.result = Some((self.work)(transaction, self.failures)?);
        Ok(())
    }

    fn lost_commit(&mut self) {
        self.may_have_committed = true;
    }

    fn answer(&mut self, mut committed: Result<()>) -> bool {
        self.failures += 1;
        if let Err(error) = &mut committed {
            error.may_have_committed = self.may_have_committed;
        }
        let again = committed.is_err()
            && match self.needs {
                Needs::EntryWithRetries(_) => true,
                Needs::EntryOrUndo(_) => self.may_have_committed,
                _ => false,
            };
        let result = committed.and_then(|()| self.result.take().ok_or_else(lost));
        self.sender.take().map(|sender| sender.send(result));
        again && self.failures < RETRIES.1
    }
}

impl Journal {
    pub fn at(location: Location) -> Self {
        let (inbox, wakeup, closed) = Default::default();
        Self(Arc::new(Shared { location, inbox, wakeup, closed }))
    }

    /// Has the connection closed as soon as it is idle. The journal can still be used.
    pub fn close_when_idle(&self) {
        self.0.inbox().is_closing = true;
        self.0.wakeup.notify_one();
    }

    /// As [`close_when_idle`](Self::close_when_idle), and waits briefly for the connection to close.
    pub fn close(&self) {
        self.close_when_idle();
        let is_open = |inbox: &mut Inbox| inbox.open_writers > 0;
        drop(self.0.closed.wait_timeout_while(self.0.inbox(), CLOSE_TIMEOUT, is_open));
    }

    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// Brings the schema up to date, on this thread. Gives the version before and after.
    pub fn migrate(&self) -> Result<(i64, i64)> {
        let mut connection = connect(self.location())?;
        Ok((schema::migrate(&mut *connection)?, schema::VERSION))
    }

    /// `work` is also told how often it has failed.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        needs: Needs,
        work: impl FnMut(&mut Transaction, u32) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (sender, answer) = oneshot::channel();
        let mut inbox = self.0.inbox();
        if !inbox.has_writer {
            let shared = self.0.clone();
            let thread = std::thread::Builder::new().name("steadycall-journal".into());
            if let Err(why) = thread.spawn(move || JournalWriter { shared, connection: None }.run())
            {
                let _ = sender.send(Err(Error::new(format!("could not start its thread: {why}"))));
                return Pending(answer);
            }
            inbox.has_writer = true;
            inbox.open_writers += 1;
        }
        inbox.tasks.push(Box::new(PendingTask {
            needs,
            work,
            result: None,
            sender: Some(sender),
            failures: 0,
            may_have_committed: false,
        }));
        drop(inbox);
        self.0.wakeup.notify_one();
        Pending(answer)
    }
}

impl Shared {
    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct JournalWriter {
    shared: Arc<Shared>,
    connection: Option<Box<dyn Connection>>,
}

impl JournalWriter {
    fn run(mut self) {
        let (mut retries, mut retried_at): (Vec<Box<dyn Task>>, _) = (Vec::new(), Instant::now());
        loop {
            let timeout = if retries.is_empty() { IDLE } else { RETRIES.0 };
            let waited =
                self.shared.wakeup.wait_timeout_while(self.shared.inbox(), timeout, |inbox| {
                    inbox.tasks.is_empty() && !(inbox.is_closing && retries.is_empty())
                });
            let mut inbox = waited.unwrap_or_else(PoisonError::into_inner).0;
            if inbox.tasks.is_empty() && retries.is_empty() {
                inbox.has_writer = false;
                drop(inbox);
                self.connection = None;
                self.shared.inbox().open_writers -= 1;
                return self.shared.closed.notify_all();
            }
            let count = inbox.tasks.len().min(MOST_JOBS);
            let asked: Vec<_> = inbox.tasks.drain(..count).collect();
            drop(inbox);
            let mut tasks = Vec::new();
            if retried_at.elapsed() >= RETRIES.0 {
                (tasks, retried_at) = (std::mem::take(&mut retries), Instant::now());
            }
            tasks.extend(asked);
            // Those with entries first, so that one statement loads them all and one saves them.
            tasks.sort_by_key(|task| matches!(task.needs(), Needs::Reading | Needs::Writing));
            self.serve(tasks, &mut retries);
        }
    }

    fn serve(&mut self, mut tasks: Vec<Box<dyn Task>>, retries: &mut Vec<Box<dyn Task>>) {
        if tasks.is_empty() {
            return;
        }
        let (mut result, mut began) = (Ok(()), false);
        let mut commit_lost_at = None;
        for tries in 1.. {
            let was_connected = self.connection.is_some();
            began = false;
            result = catch_unwind(AssertUnwindSafe(|| self.transact(&mut tasks, &mut began)))
                .unwrap_or_else(|_| Err(lost()));
            let Err(error) = &result else { break };
            self.connection = None;
            if error.may_have_committed {
                commit_lost_at.get_or_insert_with(Instant::now);
                tasks.iter_mut().for_each(|task| task.lost_commit());
            }
            if error.kind == Kind::Passing && (began || was_connected) && tries < TRIES {
                continue;
            }
            // Only the database can say what became of that commit, so it is worth a wait.
            if commit_lost_at.is_none_or(|at| at.elapsed() > TIMEOUT) {
                break;
            }
            std::thread::sleep(RECONNECT_PAUSE);
        }
        // One task's fault, such as a request too large for the database, must not fail the rest.
        if result.is_err() && began && tasks.len() > 1 && commit_lost_at.is_none() {
            let later = tasks.split_off(tasks.len() / 2);
            self.serve(tasks, retries);
            return self.serve(later, retries);
        }
        tasks.retain_mut(|task| task.answer(result.clone()));
        retries.extend(tasks);
    }

    fn transact(&mut self, tasks: &mut [Box<dyn Task>], began: &mut bool) -> Result<()> {
        let connection =
            self.connection.take().map_or_else(|| connect(&self.shared.location), Ok)?;
        let connection = &mut **self.connection.insert(connection);
        let only_reads = tasks.iter().all(|task| matches!(task.needs(), Needs::Reading));
        let now = schema::begin(connection, if only_reads { Access::Read } else { Access::Write })?;
        *began = true;
        let mut transaction = Transaction::new(connection, now);
        let ids = tasks.iter().filter_map(|task| match task.needs() {
            Needs::Entry(id) | Needs::EntryWithRetries(id) | Needs::EntryOrUndo(id) => Some(id),
            _ => None,
        });
        transaction.load(&ids.collect::<Vec<_>>())?;
        tasks.iter_mut().try_for_each(|task| task.run(&mut transaction))?;
        transaction.save()?;
        connection.commit()
    }
}

impl<T> Pending<T> {
    /// Not inside an async runtime.
    pub fn wait(self) -> Result<T> {
        self.0.blocking_recv().unwrap_or_else(|_| Err(lost()))
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        Pin::new(&mut self.0)
            .poll(context)
            .map(|answer| answer.unwrap_or_else(|_| Err(lost().in_commit())))
    }
}

fn lost() -> Error {
    Error::new("its thread panicked")
}
