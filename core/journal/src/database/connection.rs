//! The little that the journal needs of a database.

use std::time::Duration;

use crate::dialect::Dialect;
use crate::{Error, Result, Text};

/// How long to wait for a lock or a connection.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Integer(Option<i64>),
    Text(Option<Text>),
}

pub(crate) type Row = Vec<Value>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Dropping one rolls back its transaction. Statements mark their parameters with `?`.
pub(crate) trait Connection {
    fn dialect(&self) -> Dialect;

    /// Begins a transaction and, in the same trip, answers a question with one row.
    fn begin(&mut self, access: Access, question: &str) -> Result<Row>;

    fn script(&mut self, sql: &str) -> Result<()>;

    fn run(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>>;

    /// Runs a statement for many rows of parameters. PostgreSQL's runs once, and is given each
    /// column as an array.
    fn run_for_each(&mut self, sql: &str, rows: &[Row]) -> Result<Vec<Row>>;

    fn commit(&mut self) -> Result<()> {
        self.script("COMMIT").map_err(Error::in_commit)
    }
}

pub(super) fn run_in_turn(
    connection: &mut dyn Connection,
    sql: &str,
    rows: &[Row],
) -> Result<Vec<Row>> {
    rows.iter().try_fold(Vec::new(), |mut all, row| {
        all.extend(connection.run(sql, row)?);
        Ok(all)
    })
}

impl Value {
    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = self { *integer } else { None }
    }

    pub fn required_integer(&self) -> Result<i64> {
        self.integer().ok_or_else(|| Error::new("the database did not answer with a number"))
    }

    pub fn text(&self) -> Option<&Text> {
        if let Self::Text(text) = self { text.as_ref() } else { None }
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(Some(integer))
    }
}

impl From<&Text> for Value {
    fn from(text: &Text) -> Self {
        Self::Text(Some(text.clone()))
    }
}
