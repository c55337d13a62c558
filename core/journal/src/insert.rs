//! The INSERT by which a shop enqueues a write inside its own transaction.

use serde::Serialize;

use crate::database::Value;
use crate::dialect::{Dialect, Placeholders};
use crate::error::Kind;
use crate::{Entry, Error, Location, NewEntry, Result, Text, rows};

/// Every parameter is a string, so that no driver can mistake its type.
#[derive(Serialize)]
pub struct Statement {
    pub sql: String,
    pub params: Vec<String>,
}

impl Location {
    /// Run again for the same content it does nothing; for other content it fails. Without
    /// `placeholders`, they are the database's own.
    pub fn insert(
        &self,
        new_entry: &NewEntry,
        placeholders: Option<Placeholders>,
    ) -> Result<Statement> {
        let (dialect, mut params) = (self.dialect(), Vec::new());
        let mut entry = Entry::new(new_entry, 0.0);
        entry.queued = true;
        let mut mark = |text: &Text| {
            params.push(text.to_string());
            "?"
        };
        let mut spell = |name: &str, value: Value| match value {
            _ if name.ends_with("_at") && value.integer().is_some() => dialect.now().to_owned(),
            // On MySQL this look-up would lock a range of ids, and shops' transactions would
            // deadlock. There a worker removes the repeat before it sends anything.
            _ if name == "scope" && dialect == Dialect::Postgres => scope(new_entry, &mut mark),
            Value::Integer(Some(integer)) => integer.to_string(),
            Value::Text(Some(text)) => mark(&text).to_owned(),
            _ => "NULL".to_owned(),
        };
        let (names, values): (Vec<_>, Vec<_>) =
            rows::columns().map(|(name, value)| (*name, spell(name, value(&entry)))).unzip();
        let (names, values) = (names.join(", "), values.join(", "));

        let mut same = format!("steadycall_operations.content = {}", mark(&new_entry.content));
        if !new_entry.owner.current.any_token {
            let tokens: Vec<_> =
                new_entry.owner.identities().map(|it| mark(&it.credential)).collect();
            same += &format!(" AND steadycall_operations.credential IN ({})", tokens.join(", "));
        }
        // An empty hash breaks a constraint whose name says what is wrong.
        let (on_conflict, own_marks) = match dialect {
            Dialect::Postgres => (
                format!(
                    "CONFLICT (operation_id, scope) DO UPDATE SET content = '' WHERE NOT ({same})"
                ),
                Placeholders::Numbered,
            ),
            Dialect::Mysql => (
                format!("DUPLICATE KEY UPDATE content = IF({same}, content, '')"),
                Placeholders::Question,
            ),
            Dialect::Sqlite => {
                let why = "only steadycall may open its SQLite file; use enqueue, \
                           or keep the journal in your PostgreSQL or MySQL database";
                return Err(Error::of(Kind::Setup, why));
            }
        };
        let sql = format!(
            "INSERT INTO steadycall_operations ({names}) VALUES ({values}) ON {on_conflict}"
        );
        Ok(Statement { sql: placeholders.unwrap_or(own_marks).spell(&sql), params })
    }
}

/// SQL for the scope of the entry that the new_entry's id already has, or else the current scope.
fn scope(new_entry: &NewEntry, mark: &mut impl FnMut(&Text) -> &'static str) -> String {
    let mut choices = Vec::new();
    for former in new_entry.owner.elsewhere() {
        let mut wanted = vec![("operation_id", &new_entry.id.operation), ("scope", &former.scope)];
        if former.predates_account {
            wanted.extend([("credential", &former.credential), ("content", &new_entry.content)]);
        }
        let wanted: Vec<_> =
            wanted.iter().map(|(name, text)| format!("{name} = {}", mark(text))).collect();
        let wanted = wanted.join(" AND ");
        choices.push(format!("(SELECT scope FROM steadycall_operations WHERE {wanted})"));
    }
    choices.push(mark(&new_entry.id.scope).to_owned());
    format!("COALESCE({})", choices.join(", "))
}
