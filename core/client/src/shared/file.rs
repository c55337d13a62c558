//! The machine's governors: a hash table of fixed size in one file, private to the user.
//!
//! It is opened anew for each update, so that neither `fork` nor its deletion matters. It is not
//! mapped into memory, where truncating it would crash the host.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fmt};

use steadycall_policy::{Governor, Seconds};

use super::record::RECORD_SIZE;
use super::{Key, Record};
use crate::clock;

const BUCKETS: u64 = 256;
const BUCKET_SIZE: usize = 4 * RECORD_SIZE;
/// The lock is held for microseconds, and dies with its process. One that is held for longer than
/// this belongs to a stopped process, and is then ignored for a while.
const LOCK_PATIENCE: Seconds = 0.05;
const LOCK_IGNORED: Seconds = 1.0;

#[derive(Clone, Hash)]
pub(super) struct StateFile(PathBuf);

impl StateFile {
    pub fn of_this_user() -> Self {
        let chosen = env::var_os("STEADYCALL_STATE_DIR").filter(|folder| !folder.is_empty());
        let folder = chosen.and_then(|folder| std::path::absolute(folder).ok());
        Self(folder.unwrap_or_else(system::folder).join(system::file_name()))
    }

    pub fn update<T>(
        &self,
        blank: Record,
        change: impl Fn(&mut Governor, Seconds) -> T,
    ) -> io::Result<T> {
        let file = self.open()?;
        let start = blank.key.number() % BUCKETS * BUCKET_SIZE as u64;
        let bucket = file.read(start)?;
        let now = clock::machine_now();
        // Its own slot, else an empty one, else the one that has been idle longest.
        let rank = |record: &Option<Record>| match record {
            Some(record) if record.key == blank.key => Seconds::INFINITY,
            _ => {
                let status = record.as_ref().and_then(|record| record.governor.status(now));
                status.map_or(Seconds::MAX, |status| status.idle_for)
            }
        };
        let slots = bucket.chunks(RECORD_SIZE).map(Record::from_bytes).enumerate();
        let (slot, found) = slots.max_by(|a, b| rank(&a.1).total_cmp(&rank(&b.1))).expect("slots");
        let mut record = found.filter(|record| record.key == blank.key).unwrap_or(blank);
        let result = change(&mut record.governor, now);
        file.write(start + (slot * RECORD_SIZE) as u64, &record.to_bytes())?;
        Ok(result)
    }

    pub fn list(&self, chosen: impl Fn(Key) -> bool, reset: bool) -> io::Result<Vec<Record>> {
        let mut records = Vec::new();
        if !self.0.try_exists()? {
            return Ok(records);
        }
        let file = self.open()?;
        for start in (0..BUCKETS).map(|bucket| bucket * BUCKET_SIZE as u64) {
            for (bytes, at) in
                file.read(start)?.chunks(RECORD_SIZE).zip((start..).step_by(RECORD_SIZE))
            {
                if let Some(record) = Record::from_bytes(bytes).filter(|record| chosen(record.key))
                {
                    records.push(record);
                    if reset {
                        file.write(at, &[0; RECORD_SIZE])?;
                    }
                }
            }
        }
        Ok(records)
    }

    fn open(&self) -> io::Result<Locked> {
        let open = || {
            let mut options = OpenOptions::new();
            system::private(options.read(true).write(true).create(true)).open(&self.0)
        };
        let file = open().or_else(|error| match (error.kind(), self.0.parent()) {
            (io::ErrorKind::NotFound, Some(folder)) => {
                system::private_folder(DirBuilder::new().recursive(true)).create(folder)?;
                open()
            }
            _ => Err(error),
        })?;
        system::check(&file)?;
        Ok(Locked::new(file))
    }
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
            } else if now - began > LOCK_PATIENCE {
                IGNORED_UNTIL.store((now + LOCK_IGNORED).to_bits(), Ordering::Relaxed);
            }
            std::thread::sleep(Duration::from_micros(20));
        }
        Self(file)
    }

    /// What lies past the end of the file reads as zeros.
    fn read(&self, at: u64) -> io::Result<Vec<u8>> {
        let mut bucket = Vec::with_capacity(BUCKET_SIZE);
        (&self.0).seek(SeekFrom::Start(at))?;
        (&self.0).take(BUCKET_SIZE as u64).read_to_end(&mut bucket)?;
        bucket.resize(BUCKET_SIZE, 0);
        Ok(bucket)
    }

    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        (&self.0).seek(SeekFrom::Start(at))?;
        (&self.0).write_all(bytes)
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
        format!("steadycall-{}.state", user())
    }

    pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
        options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
    }

    pub fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder.mode(0o700)
    }

    pub fn check(file: &File) -> io::Result<()> {
        // Anyone can create a file of this name, or link it to another of ours.
        let found = file.metadata()?;
        if !found.is_file() || found.uid() != user() || found.nlink() != 1 {
            return Err(io::Error::other("it is not a plain file of this user's"));
        }
        // A write past `ulimit -f` would kill the host.
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it only fills the struct.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        match limit.rlim_cur < BUCKETS * BUCKET_SIZE as u64 {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => Ok(()),
        }
    }

    fn user() -> u32 {
        // SAFETY: it takes nothing and cannot fail.
        unsafe { libc::geteuid() }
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
