//! The types that options have, and how each is read from JSON.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use steadycall_journal::Placeholders;
use steadycall_policy::Jitter;

use super::Dialect;
use crate::Files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Path,
    Duration,
    Count,
    Bool,
    Headers,
    Files,
    Choice(&'static [&'static str]),
}

impl Kind {
    /// Completes "must be …".
    pub fn describe(self, dialect: Dialect) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::Path => "a file's path".into(),
            Self::Duration if dialect == Dialect::Camel => {
                "a number of milliseconds, not negative".into()
            }
            Self::Duration => "a number of seconds, not negative".into(),
            Self::Count => "a whole number above zero".into(),
            Self::Bool => "true or false".into(),
            Self::Headers => "a map of header names to strings".into(),
            Self::Files => {
                "a map of variables' paths to files' paths, or to {path, name, type}".into()
            }
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
        }
    }
}

/// Text that never shows in debug output.
#[derive(Clone)]
pub struct Secret(pub(crate) String);

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("***")
    }
}

/// A journal's path or URL. A URL may hold a password, so it never shows in debug output.
#[derive(Clone, Debug)]
pub struct JournalAt(pub(crate) Secret);

impl<T: AsRef<Path>> From<T> for JournalAt {
    fn from(place: T) -> Self {
        Self(place.as_ref().to_string_lossy().into())
    }
}

/// Header names and values; any list of pairs converts into it.
#[derive(Clone, Debug, Default)]
pub struct Headers(pub(crate) Vec<(String, Secret)>);

impl<I, K, V> From<I> for Headers
where
    I: IntoIterator<Item = (K, V)>,
    K: Into<String>,
    V: Into<String>,
{
    fn from(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), Secret(value.into()))).collect())
    }
}

/// Whether the service recognises a repeated write.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Idempotency {
    /// As the profile says.
    Auto,
    /// Yes, by the key in a header.
    Header,
    /// No, whatever the profile says.
    None,
}

pub(super) trait OptionValue: Sized {
    const KIND: Kind;
    fn read(value: Value, dialect: Dialect) -> Option<Self>;
}

macro_rules! read_by_serde {
    ($($type:ty => $kind:expr),+) => {$(
        impl OptionValue for $type {
            const KIND: Kind = $kind;
            fn read(value: Value, _: Dialect) -> Option<Self> {
                serde_json::from_value(value).ok()
            }
        }
    )+};
}

read_by_serde! {
    String => Kind::Text,
    PathBuf => Kind::Path,
    u32 => Kind::Count,
    u64 => Kind::Count,
    bool => Kind::Bool,
    Jitter => Kind::Choice(&["up", "centered", "full", "none"]),
    Placeholders => Kind::Choice(&["?", "$1", "%s"]),
    Idempotency => Kind::Choice(&["auto", "header", "none"])
}

impl OptionValue for Secret {
    const KIND: Kind = Kind::Text;
    fn read(value: Value, dialect: Dialect) -> Option<Self> {
        String::read(value, dialect).map(Self)
    }
}

impl OptionValue for JournalAt {
    const KIND: Kind = Kind::Path;
    fn read(value: Value, dialect: Dialect) -> Option<Self> {
        Secret::read(value, dialect).map(Self)
    }
}

impl OptionValue for Duration {
    const KIND: Kind = Kind::Duration;
    fn read(value: Value, dialect: Dialect) -> Option<Self> {
        let unit = if dialect == Dialect::Camel { 0.001 } else { 1.0 };
        Self::try_from_secs_f64(value.as_f64()? * unit).ok()
    }
}

impl OptionValue for Headers {
    const KIND: Kind = Kind::Headers;
    fn read(value: Value, dialect: Dialect) -> Option<Self> {
        read_map(value, |value| Secret::read(value, dialect)).map(Self)
    }
}

impl OptionValue for Files {
    const KIND: Kind = Kind::Files;
    fn read(value: Value, _: Dialect) -> Option<Self> {
        let file = |value| match value {
            Value::String(path) => Some(path.into()),
            other => serde_json::from_value(other).ok(),
        };
        read_map(value, file).map(Self)
    }
}

fn read_map<T>(value: Value, read: impl Fn(Value) -> Option<T>) -> Option<Vec<(String, T)>> {
    match value {
        Value::Object(members) => {
            members.into_iter().map(|(name, value)| Some((name, read(value)?))).collect()
        }
        // PHP cannot tell an empty map from an empty list.
        Value::Array(items) if items.is_empty() => Some(Vec::new()),
        _ => None,
    }
}
