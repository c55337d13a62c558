//! Keeps a SQLite journal's leases and waits true when the system's clock is stepped.
//!
//! Times are stored as the wall clock's. The file also notes when, by that clock, the machine
//! started. If that instant seems to have moved, the clock was stepped, and the times of unfinished
//! entries are moved with it.

use std::sync::OnceLock;
use std::time::SystemTime;

use steadycall_policy::Seconds;

use crate::database::{Access, Connection, Value};
use crate::error::Kind;
use crate::rows::time;
use crate::{Result, Text};

/// A smaller difference may be only the error of reading two clocks in turn.
const SMALLEST_STEP: Seconds = 0.25;
const UNFINISHED: &str = "state NOT IN ('done', 'discarded')";

struct Reading {
    boot_id: Text,
    now: Seconds,
    booted_at: Seconds,
}

/// The time for a transaction that has just begun. `now` is for a system without a boot id.
pub(crate) fn corrected(
    connection: &mut dyn Connection,
    access: Access,
    now: Seconds,
) -> Result<Seconds> {
    let Some(Reading { boot_id, now, booted_at }) = read_clocks() else { return Ok(now) };
    let sql = "SELECT booted_at FROM steadycall_clock WHERE boot_id = ?";
    let noted = match connection.run(sql, &[(&boot_id).into()]) {
        Err(error) if error.kind == Kind::NoTable => Vec::new(),
        rows => rows?,
    };
    let step = noted.first().map(|row| row[0].required_integer()).transpose()?;
    let step = match (step.map(|noted| booted_at - seconds(noted)), access) {
        (Some(step), _) if step.abs() < SMALLEST_STEP => return Ok(now),
        (step, Access::Read) => return Ok(now - step.unwrap_or(0.0)),
        (Some(step), Access::Write) => step,
        (None, Access::Write) => step_during_restart(connection, now)?,
    };
    if step != 0.0 {
        // A key's age is never reduced: the service may count by a clock that was right.
        let sql = format!(
            "UPDATE steadycall_operations SET due_at = due_at + ?1, doubt_until = doubt_until + ?1, \
             first_sent_at = first_sent_at + MIN(?1, 0) WHERE {UNFINISHED}"
        );
        connection.run(&sql, &[time(Some(step))])?;
    }
    connection.script(
        "CREATE TABLE IF NOT EXISTS steadycall_clock (boot_id TEXT, booted_at BIGINT); \
         DELETE FROM steadycall_clock",
    )?;
    let row = [Value::from(&boot_id), time(Some(booted_at))];
    connection.run("INSERT INTO steadycall_clock VALUES (?, ?)", &row)?;
    Ok(now)
}

/// A machine that starts with its clock far behind is stepped forward later. Unless the entries go
/// back with the clock now, that step would put them far into the future.
fn step_during_restart(connection: &mut dyn Connection, now: Seconds) -> Result<Seconds> {
    let sql = format!("SELECT MAX(updated_at) FROM steadycall_operations WHERE {UNFINISHED}");
    let latest = connection.run(&sql, &[])?[0][0].integer();
    Ok(latest.map_or(0.0, |latest| (now - seconds(latest)).min(0.0)))
}

fn read_clocks() -> Option<Reading> {
    static BOOT_ID: OnceLock<Option<Text>> = OnceLock::new();
    let read = || std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(Text::from);
    let boot_id = BOOT_ID.get_or_init(read).clone()?;
    loop {
        let before = uptime()?;
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs_f64();
        // A pause between the two readings would look like a step.
        if uptime()? - before < SMALLEST_STEP / 10.0 {
            return Some(Reading { boot_id, now, booted_at: now - before });
        }
    }
}

#[cfg(target_os = "linux")]
fn uptime() -> Option<Seconds> {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    Some(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

#[cfg(not(target_os = "linux"))]
fn uptime() -> Option<Seconds> {
    None
}

fn seconds(milliseconds: i64) -> Seconds {
    milliseconds as f64 / 1000.0
}
