//! JSON on its way between a host's values and the wire.

#![forbid(unsafe_code)]

mod build;
mod edit;
mod encode;
mod names;
mod scan;
mod split;
mod text;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

pub use build::{Builder, Building};
pub use edit::{members_in_order, skip};
pub use encode::{Encoder, InvalidValue, Unencodable};
pub use scan::scan;
pub use simdutf8::basic::from_utf8;
pub use split::split_data;
pub use text::clean;

/// How many levels of arrays and objects a reply or a variable may have.
pub const MAX_DEPTH: usize = 512;

/// Turns JSON text into a host's own value.
pub trait Decode {
    type Value;

    /// Must give `None` unless `text` is exactly one JSON value, at most `max_depth` deep: the
    /// core takes a value as proof of that, and so reads a large reply only once.
    fn decode(&mut self, text: &str, max_depth: usize) -> Option<Self::Value>;
}

/// JSON text, kept as it was written so that every number stays exact.
#[derive(Clone, PartialEq, Eq)]
pub struct Json(String);

impl Json {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into_bytes()
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.0)
    }

    /// Takes JSON from a file, refusing what could not be a host's value. `root` is what an error
    /// calls the whole.
    pub fn checked(raw: &RawValue, root: &str) -> Result<Self, InvalidValue> {
        let fault = |raw: &RawValue, max_depth| match clean(raw.get().as_bytes()) {
            Cow::Owned(_) => Some(Unencodable::invalid_text()),
            Cow::Borrowed(text) => scan(text, max_depth).too_deep.then(Unencodable::too_deep),
        };
        let Some(whole) = fault(raw, MAX_DEPTH) else { return Ok(raw.into()) };
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(raw.get()).unwrap_or_default();
        let named = members
            .iter()
            .find_map(|(name, raw)| Some(fault(raw, MAX_DEPTH - 1)?.within(format!(".{name}"))));
        Err(named.unwrap_or(whole).into_error(root))
    }

    /// For a binding whose host has just produced `text` as JSON. It is not checked again.
    pub fn from_host(text: String) -> Self {
        Self(text)
    }
}

impl From<&RawValue> for Json {
    fn from(raw: &RawValue) -> Self {
        Self(raw.get().to_owned())
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self(value.to_string())
    }
}

/// No variables.
impl From<()> for Json {
    fn from((): ()) -> Self {
        Self("null".to_owned())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse::<&RawValue>().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self(Box::<str>::from(raw).into()))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The decoder of Rust's own API: it checks the text and keeps it.
pub struct KeepText;

impl Decode for KeepText {
    type Value = Json;

    fn decode(&mut self, text: &str, max_depth: usize) -> Option<Json> {
        checked(text, max_depth).map(Into::into)
    }
}

/// None unless it is one JSON value, at most `max_depth` deep.
pub fn checked(text: &str, max_depth: usize) -> Option<&RawValue> {
    serde_json::from_str(text).ok().filter(|_| !scan(text, max_depth).too_deep)
}
