//! Looks into JSON without building it, so that numbers stay exactly as they were sent.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// An object's members that are not null. Anything but an object has none.
pub(crate) fn members(raw: &RawValue) -> BTreeMap<String, &RawValue> {
    let mut members: BTreeMap<String, &RawValue> =
        serde_json::from_str(raw.get()).unwrap_or_default();
    members.retain(|_, value| value.get() != "null");
    members
}

/// `path` is names parted by dots.
pub(crate) fn at<'a>(raw: &'a RawValue, path: &str) -> Option<&'a RawValue> {
    path.split('.').try_fold(raw, |raw, name| members(raw).get(name).copied())
}

/// A string's content, or a number's digits.
pub(crate) fn text(raw: &RawValue) -> Option<String> {
    let is_number = raw.get().starts_with(|first: char| first == '-' || first.is_ascii_digit());
    if is_number { Some(raw.get().to_owned()) } else { serde_json::from_str(raw.get()).ok() }
}

pub(crate) fn number_at(raw: &RawValue, path: &str) -> Option<f64> {
    crate::headers::number(&text(at(raw, path)?)?)
}
