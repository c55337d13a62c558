//! PostgreSQL and MySQL.

use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlRow};
use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Row as _, TypeInfo};
use tokio::runtime::{Builder, Runtime};
use url::Url;

use super::connection::{Access, Connection, Row, TIMEOUT, Value, run_in_turn};
use crate::dialect::Dialect;
use crate::dialect::Placeholders;
use crate::error::Kind;
use crate::{Error, Result};

/// Each setting lasts for one transaction, which suits a pooler. A paused process must not keep
/// its locks; a plan made for a small table must not be kept for a large one; and a commit must
/// reach the disk, whatever the server's habit.
const POSTGRES_BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '8s'; \
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off; \
    SELECT set_config('synchronous_commit', 'on', true) \
    WHERE current_setting('synchronous_commit') = 'off'";
const MYSQL_SESSION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; \
    SET SESSION innodb_lock_wait_timeout = 5, lock_wait_timeout = 5, wait_timeout = 8, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";

/// The connection is dropped first, while its runtime is still there.
struct Server<C>(C, Waiter);

struct Waiter(Option<Runtime>);

pub(super) fn connect(dialect: Dialect, url: &Url) -> Result<Box<dyn Connection>> {
    let runtime = Builder::new_current_thread().enable_all().build().map_err(Error::new)?;
    let waiter = Waiter(Some(runtime));
    if dialect == Dialect::Postgres {
        let options = PgConnectOptions::from_url(url)?.disable_statement_logging();
        return Ok(Box::new(Server(waiter.wait(1, options.connect())?, waiter)));
    }
    let options = MySqlConnectOptions::from_url(url)?.disable_statement_logging();
    let mut server = Server(waiter.wait(1, options.connect())?, waiter);
    server.script(MYSQL_SESSION)?;
    Ok(Box::new(server))
}

impl Waiter {
    fn wait<T>(&self, patiences: u32, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let runtime = self.0.as_ref().expect("it is taken only when dropped");
        let result =
            runtime.block_on(async { tokio::time::timeout(TIMEOUT * patiences, work).await });
        Ok(result.map_err(|_| Error::new("the database did not answer in time"))??)
    }

    /// Longer than a lock is waited for, so that the server gets to name that cause.
    fn rows<R>(
        &self,
        work: impl Future<Output = sqlx::Result<Vec<R>>>,
        read: fn(&R) -> sqlx::Result<Row>,
    ) -> Result<Vec<Row>> {
        Ok(self.wait(3, work)?.iter().map(read).collect::<sqlx::Result<_>>()?)
    }
}

impl Drop for Waiter {
    /// A name look-up that hangs must not be waited for.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// What is the same for both, but for their types.
macro_rules! statements {
    ($dialect:expr, $begin:expr, $placeholders:expr, $read:expr) => {
        fn dialect(&self) -> Dialect {
            $dialect
        }

        fn begin(&mut self, _: Access, question: &str) -> Result<Row> {
            let sql = sqlx::raw_sql(AssertSqlSafe(format!("{}; {question}", $begin)));
            let row = self.1.rows(sql.fetch_all(&mut self.0), $read)?.pop();
            row.ok_or_else(|| Error::new("the database gave no answer"))
        }

        fn script(&mut self, sql: &str) -> Result<()> {
            self.1.wait(3, sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.0)).map(drop)
        }

        fn run(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
            let query = sqlx::query(AssertSqlSafe($placeholders.spell(sql)));
            let query = parameters.iter().fold(query, |query, value| match value {
                Value::Integer(integer) => query.bind(integer),
                Value::Text(text) => query.bind(text.as_deref()),
            });
            self.1.rows(query.fetch_all(&mut self.0), $read)
        }
    };
}

impl Connection for Server<PgConnection> {
    statements!(Dialect::Postgres, POSTGRES_BEGIN, Placeholders::Numbered, postgres_row);

    fn run_for_each(&mut self, sql: &str, rows: &[Row]) -> Result<Vec<Row>> {
        let Some(first) = rows.first() else { return Ok(Vec::new()) };
        let query = sqlx::query(AssertSqlSafe(Placeholders::Numbered.spell(sql)));
        let query = first.iter().enumerate().fold(query, |query, (index, kind)| {
            let column = rows.iter().map(|row| &row[index]);
            match kind {
                Value::Integer(_) => query.bind(column.map(Value::integer).collect::<Vec<_>>()),
                Value::Text(_) => {
                    query.bind(column.map(|value| Some(&**value.text()?)).collect::<Vec<_>>())
                }
            }
        });
        self.1.rows(query.fetch_all(&mut self.0), postgres_row)
    }
}

impl Connection for Server<MySqlConnection> {
    statements!(Dialect::Mysql, "START TRANSACTION", Placeholders::Question, mysql_row);

    fn run_for_each(&mut self, sql: &str, rows: &[Row]) -> Result<Vec<Row>> {
        run_in_turn(self, sql, rows)
    }
}

fn postgres_row(row: &PgRow) -> sqlx::Result<Row> {
    let value = |column: &sqlx::postgres::PgColumn| match column.type_info().name() {
        "INT8" => row.try_get_unchecked(column.ordinal()).map(Value::Integer),
        _ => row.try_get_unchecked(column.ordinal()).map(text),
    };
    row.columns().iter().map(value).collect()
}

fn mysql_row(row: &MySqlRow) -> sqlx::Result<Row> {
    let value = |column: &sqlx::mysql::MySqlColumn| match column.type_info().name() {
        "BIGINT" | "INT" => row.try_get_unchecked(column.ordinal()).map(Value::Integer),
        _ => row.try_get_unchecked(column.ordinal()).map(text),
    };
    row.columns().iter().map(value).collect()
}

fn text(text: Option<&str>) -> Value {
    Value::Text(text.map(Into::into))
}

impl From<sqlx::Error> for Error {
    fn from(why: sqlx::Error) -> Self {
        let error = match why {
            sqlx::Error::Database(error) => error,
            sqlx::Error::Io(why) => return Self::of(Kind::Passing, why),
            sqlx::Error::Configuration(_) => return Self::of(Kind::Setup, why),
            why => return Self::new(why),
        };
        let number = error.try_downcast_ref().map(MySqlDatabaseError::number);
        let kind = match (error.code().as_deref().unwrap_or_default(), number) {
            ("42P01" | "42S02", _) => Kind::NoTable,
            // A wrong login, or a missing database or privilege.
            ("28000" | "28P01" | "3D000" | "42501", _) | (_, Some(1044 | 1049 | 1142)) => {
                Kind::Setup
            }
            // A deadlock, or a session that the server ended.
            ("40001" | "40P01" | "57P01" | "57P05" | "25P03", _) | (_, Some(1927 | 4031)) => {
                Kind::Passing
            }
            _ if error.is_unique_violation() => Kind::Passing,
            _ => Kind::Other,
        };
        // Its details would quote the row.
        Self::of(kind, error.message())
    }
}
