//! Refusals that a service puts inside a mutation's payload, in a reply that looks like a success.

use serde_json::value::RawValue;

use crate::paths::members;
use crate::profile::fits;
use crate::{Problem, Profile};

pub struct Refusals<'a> {
    pub problems: Vec<Problem<'a>>,
    /// Whether every root field was refused, and returned nothing else.
    pub is_total: bool,
}

impl<'a> Refusals<'a> {
    /// `aliases` are the document's, each with the field that it stands for.
    pub fn find(
        data: &'a RawValue,
        aliases: &[(String, String)],
        profile: &Profile,
    ) -> Option<Self> {
        let search = Search { aliases };
        let paths: Vec<_> = profile.replies.payload_errors.iter().map(String::as_str).collect();
        let roots: std::collections::BTreeMap<String, &RawValue> =
            serde_json::from_str(data.get()).ok()?;
        let (mut errors, mut is_total) = (Vec::new(), true);
        for (_, payload) in roots.iter().filter(|(key, _)| !search.is(key, "__typename")) {
            let before = errors.len();
            let has_more = search.take_errors(payload, &paths, &mut errors);
            is_total &= errors.len() > before && !has_more;
        }
        let problems: Vec<_> = errors.into_iter().map(|raw| Problem::read(raw, profile)).collect();
        (!problems.is_empty()).then_some(Self { problems, is_total })
    }
}

struct Search<'a> {
    aliases: &'a [(String, String)],
}

impl Search<'_> {
    fn is(&self, key: &str, pattern: &str) -> bool {
        fits(pattern, key)
            || self.aliases.iter().any(|(alias, field)| alias == key && fits(pattern, field))
    }

    /// Returns whether `value` holds anything besides the errors at these paths.
    fn take_errors<'a>(
        &self,
        value: &'a RawValue,
        paths: &[&str],
        errors: &mut Vec<&'a RawValue>,
    ) -> bool {
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            // A row without an error is one that was applied.
            return items.into_iter().fold(false, |more, item| {
                let before = errors.len();
                self.take_errors(item, paths, errors) | more | (errors.len() == before)
            });
        }
        if paths.is_empty() || !value.get().starts_with('{') {
            return value.get() != "null";
        }
        members(value).into_iter().fold(false, |more, (key, member)| {
            if paths.iter().any(|path| !path.contains('.') && self.is(&key, path)) {
                let listed =
                    serde_json::from_str::<Vec<&RawValue>>(member.get()).unwrap_or_default();
                errors.extend(listed.into_iter().filter(|error| error.get() != "null"));
                return more;
            }
            let steps = paths.iter().filter_map(|path| path.split_once('.'));
            let below: Vec<_> =
                steps.filter(|(first, _)| self.is(&key, first)).map(|(_, rest)| rest).collect();
            (!self.is(&key, "__typename") && self.take_errors(member, &below, errors)) | more
        })
    }
}
