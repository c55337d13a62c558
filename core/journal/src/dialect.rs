//! How SQL differs between databases and their drivers.

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

impl Dialect {
    /// The database's clock in milliseconds, so that machines' clocks need not agree.
    pub fn now(self) -> &'static str {
        match self {
            Self::Sqlite => "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
            Self::Postgres => "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
            Self::Mysql => "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000",
        }
    }
}

/// How a driver marks a statement's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Placeholders {
    #[serde(rename = "?")]
    Question,
    #[serde(rename = "$1")]
    Numbered,
    #[serde(rename = "%s")]
    Format,
}

impl Placeholders {
    pub(crate) fn spell(self, sql: &str) -> String {
        let mark = |number| match self {
            Self::Question => "?".to_owned(),
            Self::Numbered => format!("${number}"),
            Self::Format => "%s".to_owned(),
        };
        let mut parts = sql.split('?');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.zip(1..).fold(first, |all, (part, number)| all + &mark(number) + part)
    }
}
