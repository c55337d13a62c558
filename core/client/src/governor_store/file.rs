//! The machine's governors: one file, private to the user.
//!
//! It is opened anew for each update, so that neither `fork` nor its deletion matters. It is not
//! mapped into memory, where truncating it would crash the host.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fmt, io};

use steadycall_policy::Seconds;

use super::{Key, Record, table};
use crate::runtime::clock;

/// Anyone can take the file's name first. Then the user's processes meet under one of this many
/// other names.
const OTHER_NAMES: u32 = 3;
/// The lock is held for microseconds, and dies with its process. One that is held for longer than
/// this belongs to a stopped process, and is then ignored for a while.
const LOCK_TIMEOUT: Seconds = 0.05;
const LOCK_IGNORED: Seconds = 1.0;

#[derive(Clone, Hash)]
pub(super) struct StateFile(PathBuf);

impl StateFile {
    pub fn of_this_user() -> Self {
        let chosen = env::var_os("STEADYCALL_STATE_DIR").filter(|folder| !folder.is_empty());
        let folder = chosen.and_then(|folder| std::path::absolute(folder).ok());
        Self(folder.unwrap_or_else(system::folder).join(system::file_name()))
    }

    /// Changes a record, and gives it back. `warn` is told if another name has to be used.
    pub fn update<T>(
        &self,
        blank: Record,
        change: impl FnOnce(&mut Record, Seconds) -> T,
        warn: impl FnOnce(String),
    ) -> io::Result<(T, Record)> {
        let file = self.open(warn)?;
        let now = clock::machine_now();
        table::update(&file.0, blank, now, |record| change(record, now))
    }

    pub fn list(
        &self,
        is_chosen: impl Fn(Key) -> bool,
        reset: bool,
        warn: impl FnOnce(String),
    ) -> io::Result<Vec<Record>> {
        if self.0.symlink_metadata().is_err_and(|why| why.kind() == io::ErrorKind::NotFound) {
            return Ok(Vec::new());
        }
        table::list(&self.open(warn)?.0, is_chosen, reset)
    }

    fn open(&self, warn: impl FnOnce(String)) -> io::Result<Locked> {
        let why = match open(&self.0) {
            Ok(file) => return Ok(Locked::new(file)),
            Err(why) => why,
        };
        for number in 1..=OTHER_NAMES {
            let other = self.0.with_added_extension(number.to_string());
            if let Ok(file) = open(&other) {
                let other = other.display();
                warn(format!("the shared state in {self} cannot be used ({why}); using {other}"));
                return Ok(Locked::new(file));
            }
        }
        Err(why)
    }
}

fn open(path: &Path) -> io::Result<File> {
    let open =
        || system::private(OpenOptions::new().read(true).write(true).create(true)).open(path);
    let file = open().or_else(|error| match (error.kind(), path.parent()) {
        (io::ErrorKind::NotFound, Some(folder)) => {
            system::private_folder(DirBuilder::new().recursive(true)).create(folder)?;
            open()
        }
        _ => Err(error),
    })?;
    system::check(&file)?;
    Ok(file)
}

impl fmt::Display for StateFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

/// Without the lock an update may be lost, but the checksum keeps the records whole.
struct Locked(File);

impl Locked {
    fn new(file: File) -> Self {
        static IGNORED_UNTIL: AtomicU64 = AtomicU64::new(0);
        let began = clock::now();
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            let now = clock::now();
            if now < Seconds::from_bits(IGNORED_UNTIL.load(Ordering::Relaxed)) {
                break;
            } else if now - began > LOCK_TIMEOUT {
                IGNORED_UNTIL.store((now + LOCK_IGNORED).to_bits(), Ordering::Relaxed);
            }
            std::thread::sleep(Duration::from_micros(20));
        }
        Self(file)
    }
}

/// Closing is not enough: a child forked meanwhile would keep the lock.
impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

#[cfg(unix)]
mod system {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

    use super::*;

    /// The same for a shell, cron and php-fpm, whose environments and `/tmp` may differ.
    pub fn folder() -> PathBuf {
        if cfg!(target_os = "linux") { "/dev/shm" } else { "/tmp" }.into()
    }

    pub fn file_name() -> String {
        format!("steadycall-{}.state", steadycall_sys::user_id())
    }

    pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
        options.mode(0o600).custom_flags(steadycall_sys::OPEN_PLAIN_FILE)
    }

    pub fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder.mode(0o700)
    }

    pub fn check(file: &File) -> io::Result<()> {
        // Anyone can create a file of this name, or link it to another of ours.
        let found = file.metadata()?;
        if !found.is_file() || found.uid() != steadycall_sys::user_id() || found.nlink() != 1 {
            return Err(io::Error::other("it is not a plain file of this user's"));
        }
        // A write past `ulimit -f` would kill the host.
        if steadycall_sys::file_size_limit() < table::LARGEST_FILE {
            return Err(io::Error::other("`ulimit -f` is too low for it"));
        }
        Ok(())
    }
}

/// Windows gives each user a temporary folder that is private already.
#[cfg(not(unix))]
mod system {
    pub use std::convert::{identity as private, identity as private_folder};
    pub use std::env::temp_dir as folder;

    pub fn file_name() -> String {
        "steadycall.state".into()
    }

    pub fn check(_: &std::fs::File) -> std::io::Result<()> {
        Ok(())
    }
}
