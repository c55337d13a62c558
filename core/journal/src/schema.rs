//! The tables, in each database's dialect, and their migrations.

use steadycall_policy::Seconds;

use crate::database::{Access, Connection};
use crate::dialect::Dialect;
use crate::error::Kind;
use crate::{Error, Result, clock};

/// Step `n` leads from version `n` to the next. A released step never changes. MySQL cannot roll
/// back a change of schema, so each statement must bear being run again.
const MIGRATIONS: [fn(Dialect) -> Vec<String>; 1] = [version_1];
pub(crate) const VERSION: i64 = MIGRATIONS.len() as i64;

fn version_1(dialect: Dialect) -> Vec<String> {
    // MySQL's text types would ignore case, and recode what a shop's connection sends.
    let (serial, short, long) = match dialect {
        Dialect::Sqlite => ("INTEGER", "TEXT", "TEXT"),
        Dialect::Postgres => ("BIGINT GENERATED ALWAYS AS IDENTITY", "TEXT COLLATE \"C\"", "TEXT"),
        Dialect::Mysql => ("BIGINT AUTO_INCREMENT", "VARBINARY(320)", "LONGBLOB"),
    };
    let table = format!(
        "CREATE TABLE IF NOT EXISTS steadycall_operations (
    seq {serial} PRIMARY KEY,
    operation_id {short} NOT NULL,
    scope {short} NOT NULL,
    origin {short} NOT NULL,
    created_at BIGINT NOT NULL,
    credential {short} NOT NULL,
    content {short} NOT NULL,
    group_name {short},
    open_group {short},
    queued BIGINT NOT NULL,
    state {short} NOT NULL,
    key_lifetime BIGINT,
    attempts BIGINT NOT NULL,
    first_sent_at BIGINT,
    doubt_until BIGINT,
    partly_applied BIGINT NOT NULL,
    holder {short},
    due_at BIGINT,
    updated_at BIGINT NOT NULL,
    idempotency_key {long},
    problem {long},
    reply {long},
    request {long},
    CONSTRAINT steadycall_one_content_for_each_id UNIQUE (operation_id, scope),
    CONSTRAINT steadycall_id_keeps_its_content CHECK (content <> '')"
    );
    // Finished rows are in neither index's way, so claiming does not slow down as they pile up.
    let indexes = [
        ("steadycall_due", "scope, due_at, seq", "due_at"),
        ("steadycall_groups", "scope, open_group, seq", "open_group"),
    ];
    if dialect == Dialect::Mysql {
        let indexes = indexes.map(|(name, columns, _)| format!(", INDEX {name} ({columns})"));
        return vec![format!("{table}{}) ENGINE = InnoDB", indexes.concat())];
    }
    let indexes = indexes.map(|(name, columns, only)| {
        format!("CREATE INDEX {name} ON steadycall_operations ({columns}) WHERE {only} IS NOT NULL")
    });
    std::iter::once(table + ")").chain(indexes).collect()
}

/// Begins a transaction on a schema that we know, and gives the time.
pub(crate) fn begin(connection: &mut dyn Connection, access: Access) -> Result<Seconds> {
    let dialect = connection.dialect();
    let question = format!("SELECT MAX(version), {} FROM steadycall_schema", dialect.now());
    let (version, now) = match connection.begin(access, &question) {
        Err(error) if error.kind == Kind::NoTable => (0, 0),
        Err(error) => return Err(error),
        // With no version recorded yet, it is NULL.
        Ok(row) => (row[0].integer().unwrap_or(0), row[1].required_integer()?),
    };
    match (check(version)?, dialect) {
        (VERSION, Dialect::Sqlite) => clock::corrected(connection, access, now as f64 / 1000.0),
        (VERSION, _) => Ok(now as f64 / 1000.0),
        // Our own file migrates itself; a shop's database, only on command.
        (_, Dialect::Sqlite) => {
            connection.script("ROLLBACK")?;
            migrate(connection)?;
            begin(connection, access)
        }
        (0, _) => Err(Error::of(Kind::Setup, "it has no tables; run `steadycall journal migrate`")),
        _ => Err(Error::of(Kind::Setup, "its schema is old; run `steadycall journal migrate`")),
    }
}

/// Returns the version that it found.
pub(crate) fn migrate(connection: &mut dyn Connection) -> Result<i64> {
    let dialect = connection.dialect();
    connection.script(match dialect {
        Dialect::Sqlite => "BEGIN IMMEDIATE",
        Dialect::Postgres => "BEGIN; SELECT pg_advisory_xact_lock(7274656164)",
        Dialect::Mysql => "DO GET_LOCK('steadycall_schema', 10)",
    })?;
    connection
        .script("CREATE TABLE IF NOT EXISTS steadycall_schema (version BIGINT PRIMARY KEY)")?;
    let rows = connection.run("SELECT MAX(version) FROM steadycall_schema", &[])?;
    let found = check(rows[0][0].integer().unwrap_or(0))?;
    for (step, version) in MIGRATIONS.iter().zip(1..).skip(found as usize) {
        step(dialect).iter().try_for_each(|statement| connection.script(statement))?;
        connection.run("INSERT INTO steadycall_schema VALUES (?)", &[version.into()])?;
    }
    connection.script(match dialect {
        Dialect::Mysql => "COMMIT; DO RELEASE_LOCK('steadycall_schema')",
        _ => "COMMIT",
    })?;
    Ok(found)
}

fn check(version: i64) -> Result<i64> {
    if (0..=VERSION).contains(&version) {
        return Ok(version);
    }
    let why = format!("its schema is version {version}, newer than {VERSION}; upgrade steadycall");
    Err(Error::of(Kind::Setup, why))
}
