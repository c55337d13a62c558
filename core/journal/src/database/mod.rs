//! Connections to SQLite, PostgreSQL and MySQL, behind one trait.

mod connection;
mod server;
mod sqlite;

use crate::location::Store;
use crate::{Location, Result};
pub(crate) use connection::{Access, Connection, Row, TIMEOUT, Value};

pub(crate) fn connect(location: &Location) -> Result<Box<dyn Connection>> {
    match &location.0 {
        Store::File { path, may_create } => Ok(Box::new(sqlite::File::new(path, *may_create))),
        Store::Server(dialect, url) => server::connect(*dialect, url),
    }
}
