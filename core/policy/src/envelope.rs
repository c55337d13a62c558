//! The top level of a reply's body, and the rule that says when it is a success.
//!
//! Members stay as raw JSON, so that numbers reach the caller exactly as they were sent.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Profile;
use crate::paths::{at, members, text};

/// A body that is not a JSON object has an empty envelope.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Envelope<'a> {
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(borrow)]
    errors: Option<&'a RawValue>,
    #[serde(borrow)]
    pub extensions: Option<&'a RawValue>,
    #[serde(skip)]
    body: &'a str,
}

/// One error that the service reported, whichever shape it came in.
#[derive(Debug)]
pub struct Problem<'a> {
    pub raw: &'a RawValue,
    pub message: Option<String>,
    /// From each of the profile's paths that it has; the first is the one shown.
    pub codes: Vec<String>,
    pub sub_code: Option<String>,
    pub params: Option<&'a RawValue>,
    /// A path means that execution had begun.
    pub has_path: bool,
}

impl<'a> Envelope<'a> {
    pub fn parse(body: &'a str) -> Self {
        // Serde would also fill a struct from a list.
        let parsed = body.trim_start().starts_with('{').then(|| serde_json::from_str(body).ok());
        parsed.flatten().map(|envelope| Self { body, ..envelope }).unwrap_or_default()
    }

    /// The data, if this is the body of a GraphQL success.
    pub fn success(&self) -> Option<&'a RawValue> {
        self.data().filter(|_| !self.has_errors())
    }

    pub fn has_errors(&self) -> bool {
        !self.listed_errors().is_empty()
    }

    /// The data, if it is an object.
    pub fn data(&self) -> Option<&'a RawValue> {
        self.data.filter(|data| data.get().starts_with('{'))
    }

    /// Whether some root field is not null.
    pub fn has_result(&self) -> bool {
        self.data().is_some_and(|data| !members(data).is_empty())
    }

    /// The errors; failing those, a short `{code, message}` body stands for one.
    pub fn problems(&self, profile: &Profile) -> Vec<Problem<'a>> {
        let (listed, read) = (self.listed_errors(), |raw| Problem::read(raw, profile));
        if !listed.is_empty() || self.data().is_some() {
            return listed.into_iter().map(read).collect();
        }
        let whole = serde_json::from_str(self.body).ok().map(read);
        whole
            .filter(|whole| !whole.codes.is_empty() || whole.message.is_some())
            .into_iter()
            .collect()
    }

    pub fn request_id(&self, profile: &Profile) -> Option<String> {
        let mut paths = profile.replies.request_id_paths.iter();
        paths.find_map(|path| text(at(serde_json::from_str(self.body).ok()?, path)?))
    }

    pub fn listed_errors(&self) -> Vec<&'a RawValue> {
        self.errors
            .map(|errors| serde_json::from_str(errors.get()).unwrap_or_else(|_| vec![errors]))
            .unwrap_or_default()
    }
}

impl<'a> Problem<'a> {
    pub(crate) fn read(raw: &'a RawValue, profile: &Profile) -> Self {
        let top = members(raw);
        let extensions = top.get("extensions").map(|raw| members(raw)).unwrap_or_default();
        let field = |name: &str| extensions.get(name).or_else(|| top.get(name)).copied();
        let message =
            ["message", "detail", "title", "error_message"].iter().find_map(|name| top.get(*name));
        Self {
            raw,
            message: text(message.unwrap_or(&raw)),
            codes: profile
                .replies
                .code_paths
                .iter()
                .filter_map(|path| text(at(raw, path)?))
                .collect(),
            sub_code: field("subCode").and_then(text),
            params: field("params"),
            has_path: top.contains_key("path"),
        }
    }
}
