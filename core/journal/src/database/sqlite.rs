//! SQLite, in a file of our own.
//!
//! A connection that crosses a `fork` silently loses commits. So between transactions all of them
//! lie in one place, where they are closed before a fork.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use rusqlite::ffi::SQLITE_IOERR_FSYNC;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::connection::{Access, Connection, Row, TIMEOUT, Value, run_in_turn};
use crate::dialect::Dialect;
use crate::error::Kind;
use crate::{Error, Result};

/// SQLite's own waits grow to 100 ms, in which a busy worker would always win the lock.
const BUSY_PAUSE: Duration = Duration::from_millis(1);

/// Read during each transaction, and written during a fork.
static IN_USE: RwLock<()> = RwLock::new(());
static IDLE: Mutex<BTreeMap<PathBuf, Open>> = Mutex::new(BTreeMap::new());

struct Open {
    connection: rusqlite::Connection,
    identity: (u64, u64),
}

pub(super) struct File {
    path: PathBuf,
    may_create: bool,
    taken: Option<(Open, RwLockReadGuard<'static, ()>)>,
}

impl File {
    pub fn new(path: &Path, may_create: bool) -> Self {
        #[cfg(unix)]
        fork::watch();
        Self { path: path.into(), may_create, taken: None }
    }

    fn connection(&mut self) -> Result<&rusqlite::Connection> {
        let taken = match self.taken.take() {
            Some(taken) => taken,
            None => {
                let in_use = IN_USE.read().unwrap_or_else(PoisonError::into_inner);
                // Commits to a file that was moved or deleted would be seen by nobody.
                let is_there = |open: &Open| identity(&self.path).ok() == Some(open.identity);
                let known = idle().remove(&self.path).filter(is_there);
                (known.map_or_else(|| self.open(), Ok)?, in_use)
            }
        };
        Ok(&self.taken.insert(taken).0.connection)
    }

    fn open(&self) -> Result<Open> {
        let unusable = |why: io::Error| match why.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::new(why),
            _ => Error::of(Kind::Setup, why),
        };
        if self.may_create {
            create(&self.path).map_err(unusable)?;
        }
        let identity = identity(&self.path).map_err(unusable)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = rusqlite::Connection::open_with_flags(&self.path, flags)?;
        connection.busy_handler(Some(|tries: i32| {
            std::thread::sleep(BUSY_PAUSE);
            BUSY_PAUSE * tries.unsigned_abs() < TIMEOUT
        }))?;
        // The host may have its own copy of SQLite, and two copies in a process break each
        // other's locks.
        let foreign = "SELECT COUNT(*) FROM sqlite_schema WHERE type = 'table' AND NOT EXISTS \
                       (SELECT 1 FROM sqlite_schema WHERE name = 'steadycall_schema')";
        if connection.query_row(foreign, [], |row| row.get::<_, i64>(0))? > 0 {
            let why = "it is another program's database; give the journal a file of its own";
            return Err(Error::of(Kind::Setup, why));
        }
        // Those who switch a new file to WAL at once are refused without the busy handler.
        let began = Instant::now();
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                        PRAGMA fullfsync = ON; PRAGMA secure_delete = ON";
        while let Err(why) = connection.execute_batch(settings) {
            if why.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || began.elapsed() > TIMEOUT
            {
                return Err(why.into());
            }
            std::thread::sleep(BUSY_PAUSE);
        }
        Ok(Open { connection, identity })
    }
}

impl Connection for File {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn begin(&mut self, access: Access, question: &str) -> Result<Row> {
        self.run(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])?;
        Ok(self.run(question, &[])?.remove(0))
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection()?.execute_batch(sql)?)
    }

    fn run(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.connection()?.prepare_cached(sql)?;
        let columns = statement.column_count();
        let rows = statement.query_map(params_from_iter(parameters), |row| {
            let value = |column| match row.get_ref(column)? {
                ValueRef::Integer(integer) => Ok(integer.into()),
                _ => row.get(column).map(Value::Text),
            };
            (0..columns).map(value).collect()
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn run_for_each(&mut self, sql: &str, rows: &[Row]) -> Result<Vec<Row>> {
        run_in_turn(self, sql, rows)
    }

    fn commit(&mut self) -> Result<()> {
        if !self.connection()?.is_autocommit() {
            self.run("COMMIT", &[])?;
        }
        if let Some((open, _in_use)) = self.taken.take() {
            idle().insert(self.path.clone(), open);
        }
        Ok(())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.taken = None;
        let _in_use = IN_USE.read();
        let open = idle().remove(&self.path);
        drop(open);
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(integer) => integer.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(why: rusqlite::Error) -> Self {
        match why.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                Self::of(Kind::Setup, format!("it is corrupt, or not a journal ({why})"))
            }
            Some(ErrorCode::DatabaseBusy) => Self::new("it is locked by another process"),
            // The commit is in the file, and may or may not reach the disk.
            _ if why
                .sqlite_error()
                .is_some_and(|it| it.extended_code.get() == SQLITE_IOERR_FSYNC) =>
            {
                Self::new(why).in_commit()
            }
            Some(ErrorCode::SystemIoFailure) => Self::new(format!("{why}; is the disk full?")),
            _ if why.to_string().contains("no such table") => Self::of(Kind::NoTable, why),
            _ => Self::new(why),
        }
    }
}

fn idle() -> MutexGuard<'static, BTreeMap<PathBuf, Open>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// SQLite gives its side files the same mode. An existing file is never opened here: closing it
/// would drop the process's locks on it.
fn create(path: &Path) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let _nobody_opens_it_meanwhile = idle();
    match options.write(true).create_new(true).open(path).map(drop) {
        Err(why) if why.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    let file = path.metadata()?;
    if file.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    #[cfg(unix)]
    return Ok((
        std::os::unix::fs::MetadataExt::dev(&file),
        std::os::unix::fs::MetadataExt::ino(&file),
    ));
    // There, an open file cannot be replaced.
    #[cfg(not(unix))]
    Ok((0, 0))
}

#[cfg(unix)]
mod fork {
    use std::cell::Cell;
    use std::sync::RwLockWriteGuard;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::{IN_USE, PoisonError, idle};

    thread_local! {
        static FORKING: Cell<Option<RwLockWriteGuard<'static, ()>>> = const { Cell::new(None) };
    }

    pub fn watch() {
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.swap(true, Ordering::AcqRel) {
            steadycall_sys::around_fork(before, after);
            steadycall_sys::at_exit(at_exit);
        }
    }

    extern "C" fn before() {
        let nobody_uses = IN_USE.write().unwrap_or_else(PoisonError::into_inner);
        idle().clear();
        let _ = FORKING.try_with(|forking| forking.set(Some(nobody_uses)));
    }

    extern "C" fn after() {
        let _ = FORKING.try_with(Cell::take);
    }

    /// The last to close folds the side files in, so that a journal at rest is one file.
    extern "C" fn at_exit() {
        if let Ok(_nobody_uses) = IN_USE.try_write() {
            idle().clear();
        }
    }
}
