//! Where a journal is: a file of ours, or tables in somebody's database.

use std::fmt;
use std::path::{Path, PathBuf};

use url::Url;

use crate::dialect::Dialect;
use crate::error::Kind;
use crate::{Error, Result};

/// It shows no password.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Location(pub(crate) Store);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Store {
    File { path: PathBuf, may_create: bool },
    Server(Dialect, Url),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let bad = |why: &dyn fmt::Display| Error::of(Kind::Setup, why);
        let dialect = match text.split_once("://").map(|(scheme, _)| scheme) {
            Some("postgres" | "postgresql") => Dialect::Postgres,
            Some("mysql" | "mariadb") => Dialect::Mysql,
            // Such as a `host=… password=…` string, which an error about a path would show.
            None if !text.contains("password=") && !text.trim().is_empty() => {
                return Self::file(Path::new(text));
            }
            _ => return Err(bad(&"it is not a file's path, or a postgres:// or mysql:// URL")),
        };
        Ok(Self(Store::Server(dialect, Url::parse(text).map_err(|why| bad(&why))?)))
    }

    fn file(given: &Path) -> Result<Self> {
        let path = std::path::absolute(given).map_err(|why| Error::of(Kind::Setup, why))?;
        if given.is_relative() && !path.exists() {
            let why = "does not exist, and a relative path never creates a journal: \
                       each working directory would get its own. Give an absolute path";
            return Err(Error::of(Kind::Setup, format!("{} {why}", path.display())));
        }
        Ok(Self(Store::File { path, may_create: given.is_absolute() }))
    }

    /// For those who only look or tidy, so that a misspelt path is not an empty journal.
    pub fn existing(mut self) -> Self {
        if let Store::File { may_create, .. } = &mut self.0 {
            *may_create = false;
        }
        self
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self.0 {
            Store::File { .. } => Dialect::Sqlite,
            Store::Server(dialect, _) => dialect,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Store::File { path, .. } => path.display().fmt(f),
            // A password with a bare slash in it would be read as host and path.
            Store::Server(_, url) if url[url::Position::BeforePath..].contains('@') => {
                write!(f, "{}://", url.scheme())
            }
            Store::Server(_, url) => {
                let place = &url[url::Position::BeforeHost..url::Position::AfterPath];
                write!(f, "{}://{place}", url.scheme())
            }
        }
    }
}
