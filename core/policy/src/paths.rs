//! Looks into JSON without building it, so that numbers stay exactly as they were sent.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// An object's members. Anything but an object has none.
pub(crate) fn all_members(raw: &RawValue) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(raw.get()).unwrap_or_default()
}

/// An object's members that are not null.
pub(crate) fn members(raw: &RawValue) -> BTreeMap<String, &RawValue> {
    let mut members = all_members(raw);
    members.retain(|_, value| value.get() != "null");
    members
}

/// Calls `visit` with each item, and keeps none. Returns false for anything but a list.
pub(crate) fn for_each_item<'a>(raw: &'a RawValue, visit: impl FnMut(&'a RawValue)) -> bool {
    struct Each<F>(F);
    impl<'de, F: FnMut(&'de RawValue)> Visitor<'de> for Each<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
            while let Some(item) = list.next_element()? {
                self.0(item);
            }
            Ok(())
        }
    }
    serde_json::Deserializer::from_str(raw.get()).deserialize_seq(Each(visit)).is_ok()
}

/// None for anything but a list.
pub(crate) fn first_items(raw: &RawValue, most: usize) -> Option<Vec<&RawValue>> {
    let mut items = Vec::new();
    let is_list = for_each_item(raw, |item| {
        if items.len() < most {
            items.push(item);
        }
    });
    is_list.then_some(items)
}

/// Whether it is null, false, zero or an empty list.
pub(crate) fn is_empty(raw: &RawValue) -> bool {
    let json = raw.get();
    matches!(json, "null" | "false")
        || json.strip_prefix('[').is_some_and(|rest| rest.trim_start() == "]")
        || json.parse() == Ok(0.0)
}

/// `path` is names separated by dots.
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
