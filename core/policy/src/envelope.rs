//! The top level of a reply's body, and the errors that it reports.
//!
//! Members stay as raw JSON, so that numbers reach the caller exactly as they were sent.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Profile;
use crate::paths::{at, first_items, is_empty, members, text};

/// No more errors are read. A reply with this many proves nothing about a write.
pub(crate) const MOST_ERRORS: usize = 10_000;
/// Where an error has its message, best first.
const MESSAGE_NAMES: [&str; 5] =
    ["message", "detail", "title", "error_message", "error_description"];
/// Where REST services put a code, if the profile's paths find none.
const REST_CODE_NAMES: [&str; 4] = ["error_code", "errorCode", "error", "type"];

/// A body that is not a JSON object has an empty envelope.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Envelope<'a> {
    /// Unlike the others, it is kept when it is `null`.
    #[serde(borrow, default, deserialize_with = "present")]
    data: Option<&'a RawValue>,
    #[serde(borrow)]
    errors: Option<&'a RawValue>,
    #[serde(borrow)]
    pub extensions: Option<&'a RawValue>,
    #[serde(skip)]
    body: &'a str,
    #[serde(skip)]
    is_object: bool,
}

fn present<'a, 'de: 'a, D: Deserializer<'de>>(member: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(member).map(Some)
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
    /// The first two steps of its path: the rules need no more.
    pub(crate) path: Vec<String>,
    pub(crate) has_locations: bool,
}

impl<'a> Envelope<'a> {
    pub fn parse(body: &'a str) -> Self {
        // Serde would also fill a struct from a list.
        let parsed = body.trim_start().starts_with('{').then(|| serde_json::from_str(body).ok());
        match parsed.flatten() {
            Some(envelope) => Self { body, is_object: true, ..envelope },
            None => Self { body, ..Self::default() },
        }
    }

    /// The data, if this is the body of a GraphQL success.
    pub fn success(&self) -> Option<&'a RawValue> {
        self.data().filter(|_| !self.has_errors())
    }

    /// `errors` may be absent, `null` or `[]` in a success.
    pub fn has_errors(&self) -> bool {
        self.has_error_list() || self.errors.is_some_and(|errors| !errors.get().starts_with('['))
    }

    pub(crate) fn has_error_list(&self) -> bool {
        self.errors.is_some_and(|errors| errors.get().starts_with('[') && !is_empty(errors))
    }

    /// The data, if it is an object.
    pub fn data(&self) -> Option<&'a RawValue> {
        self.data.filter(|data| data.get().starts_with('{'))
    }

    /// The data, unless it is null.
    pub fn any_data(&self) -> Option<&'a RawValue> {
        self.data.filter(|data| data.get() != "null")
    }

    pub(crate) fn lacks_data(&self) -> bool {
        self.any_data().is_none()
    }

    pub(crate) fn mentions_data(&self) -> bool {
        self.data.is_some()
    }

    /// Whether a body that cannot be read may hold signs of execution, as when PHP prints a
    /// warning before its JSON.
    pub(crate) fn is_damaged(&self) -> bool {
        !self.is_object && ["\"data\":", "\"path\":"].iter().any(|key| self.body.contains(key))
    }

    /// Whether a REST error holds a result, in one of the places that the profile names.
    pub(crate) fn has_http_result(&self, profile: &Profile) -> bool {
        let mut results = profile.replies.http_results.iter().filter_map(|path| self.at(path));
        results.any(|result| !is_empty(result) && result.get() != "{}")
    }

    /// The errors. Without any, the body itself may be one, as `{code, message}` is.
    pub fn problems(&self, profile: &Profile) -> Vec<Problem<'a>> {
        if self.has_errors() {
            let mut listed: Vec<_> =
                self.listed_errors().into_iter().map(|raw| Problem::read(raw, profile)).collect();
            // As in `{"code": ..., "message": ..., "errors": {"name": "is blank"}}`.
            if let (Some(first), Some(whole)) = (listed.first_mut(), self.whole())
                && first.codes.is_empty()
                && !self.has_error_list()
            {
                let outer = Problem::read(whole, profile);
                first.codes = outer.codes;
                first.message = first.message.take().or(outer.message);
            }
            return listed;
        }
        let Some(whole) = self.whole().filter(|whole| whole.get().starts_with(['{', '['])) else {
            return Vec::new();
        };
        let inner = at(whole, "error").filter(|error| error.get().starts_with('{'));
        let first = inner.or_else(|| first_items(whole, 1)?.first().copied()).unwrap_or(whole);
        let problem = Problem::read_rest(first, profile);
        let says_something = !problem.codes.is_empty() || problem.message.is_some();
        says_something.then_some(problem).into_iter().collect()
    }

    pub fn request_id(&self, profile: &Profile) -> Option<String> {
        profile.replies.request_id_paths.iter().find_map(|path| text(self.at(path)?))
    }

    pub fn listed_errors(&self) -> Vec<&'a RawValue> {
        let listed = |errors| first_items(errors, MOST_ERRORS).unwrap_or_else(|| vec![errors]);
        self.errors.map(listed).unwrap_or_default()
    }

    fn whole(&self) -> Option<&'a RawValue> {
        serde_json::from_str(self.body).ok()
    }

    fn at(&self, path: &str) -> Option<&'a RawValue> {
        at(self.whole()?, path)
    }
}

impl<'a> Problem<'a> {
    pub(crate) fn read(raw: &'a RawValue, profile: &Profile) -> Self {
        let top = members(raw);
        let extensions = top.get("extensions").map(|raw| members(raw)).unwrap_or_default();
        let field = |name: &str| extensions.get(name).or_else(|| top.get(name)).copied();
        let message = MESSAGE_NAMES.iter().find_map(|name| top.get(*name));
        let replies = &profile.replies;
        Self {
            raw,
            message: text(message.unwrap_or(&raw)),
            codes: replies.code_paths.iter().filter_map(|path| text(at(raw, path)?)).collect(),
            sub_code: replies.sub_code_paths.iter().find_map(|path| text(at(raw, path)?)),
            params: field("params"),
            path: top.get("path").map(|path| first_steps(path)).unwrap_or_default(),
            has_locations: top.get("locations").is_some_and(|locations| !is_empty(locations)),
        }
    }

    /// An error that is not in an `errors` member.
    fn read_rest(raw: &'a RawValue, profile: &Profile) -> Self {
        let (mut problem, top) = (Self::read(raw, profile), members(raw));
        let named = |name: &str| text(top.get(name)?);
        // `error` holds a sentence as often as a code, and `about:blank` is the type of no error.
        let is_code = |code: &String| !code.contains(char::is_whitespace) && code != "about:blank";
        if problem.codes.is_empty() {
            problem.codes.extend(REST_CODE_NAMES.into_iter().filter_map(named).find(is_code));
        }
        problem.message = problem.message.or_else(|| named("error").filter(|it| !is_code(it)));
        // Here it is the address of the request.
        problem.path.clear();
        problem
    }
}

/// A path is a list, but some servers join it with dots.
fn first_steps(path: &RawValue) -> Vec<String> {
    match first_items(path, 2) {
        Some(steps) => steps.iter().map(|step| text(step).unwrap_or_default()).collect(),
        None => {
            text(path).iter().flat_map(|path| path.split('.')).take(2).map(Into::into).collect()
        }
    }
}
