//! Errors that a service puts inside a mutation's payload, in a reply that looks like a success.

use std::cell::LazyCell;

use serde_json::value::RawValue;

use crate::envelope::MOST_ERRORS;
use crate::outline::{TYPENAME, Variables};
use crate::paths::{all_members, for_each_item, is_empty, text};
use crate::profile::fits;
use crate::{Outline, Problem, Profile};

#[derive(Default)]
pub(super) struct Payloads<'a> {
    pub errors: Vec<&'a RawValue>,
    /// Something beside the errors is not empty, or some field had no error.
    pub has_result: bool,
    /// A field took several rows and returned only errors, so the other rows may have been applied.
    pub hides_rows: bool,
}

impl<'a> Payloads<'a> {
    /// `paths` lead from a root field's value to its errors.
    pub fn search(
        data: &'a RawValue,
        paths: &[String],
        outline: Option<&Outline>,
        variables: &str,
    ) -> Self {
        let variables = LazyCell::new(|| Variables::new(variables));
        let takes_several = |key: &str| outline.is_none_or(|it| it.takes_several(key, &variables));
        let mut search = Search {
            outline,
            takes_several: &takes_several,
            found: Self::default(),
            error_count: 0,
        };
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        for (key, payload) in all_members(data) {
            if !search.is(&key, TYPENAME) {
                search.payload(&key, payload, &paths, false);
            }
        }
        search.found
    }
}

/// Reads one of a payload's errors, whose code and message may be under aliases.
pub(super) fn read_error<'a>(
    error: &'a RawValue,
    outline: Option<&Outline>,
    profile: &Profile,
) -> Problem<'a> {
    let mut problem = Problem::read(error, profile);
    for (key, value) in all_members(error) {
        let fields = outline.into_iter().flat_map(|outline| outline.fields(&key));
        for field in fields.filter(|field| field.name != key) {
            if profile.replies.code_paths.contains(&field.name) {
                problem.codes.extend(text(value));
            } else if field.name == "message" {
                problem.message = text(value);
            }
        }
    }
    problem
}

struct Search<'a, 'b> {
    outline: Option<&'b Outline>,
    takes_several: &'b dyn Fn(&str) -> bool,
    found: Payloads<'a>,
    /// With those that were not kept.
    error_count: usize,
}

impl<'a> Search<'a, '_> {
    /// Whether the field under this key has a name that fits the pattern.
    fn is(&self, key: &str, pattern: &str) -> bool {
        let mut fields = self.outline.iter().flat_map(|outline| outline.fields(key));
        fits(pattern, key) || fields.any(|field| fits(pattern, &field.name))
    }

    /// Searches the value of a mutation, or one of its rows. One without an error was applied.
    fn payload(&mut self, key: &str, value: &'a RawValue, paths: &[&str], is_row: bool) {
        let errors_before = self.error_count;
        // A list of lists holds no payloads, and could be nested to any depth.
        if is_row || !for_each_item(value, |row| self.payload(key, row, paths, true)) {
            self.members(key, value, paths);
        }
        self.found.has_result |= self.error_count == errors_before;
    }

    fn add_error(&mut self, error: &'a RawValue) {
        if error.get() == "null" {
            return;
        }
        self.error_count += 1;
        if self.error_count <= MOST_ERRORS {
            self.found.errors.push(error);
        }
    }

    fn members(&mut self, own_key: &str, object: &'a RawValue, paths: &[&str]) {
        let (errors_before, mut selects_more) = (self.error_count, false);
        for (key, member) in all_members(object) {
            if paths.iter().any(|path| !path.contains('.') && self.is(&key, path)) {
                for_each_item(member, |error| self.add_error(error));
            } else if !self.is(&key, TYPENAME) {
                let steps = paths.iter().filter_map(|path| path.split_once('.'));
                let below: Vec<_> =
                    steps.filter(|(first, _)| self.is(&key, first)).map(|(_, rest)| rest).collect();
                selects_more = true;
                if is_empty(member) {
                    continue;
                }
                if below.is_empty() {
                    self.found.has_result = true;
                } else {
                    self.payload(&key, member, &below, false);
                }
            }
        }
        if self.error_count > errors_before && !selects_more && !self.found.hides_rows {
            self.found.hides_rows = (self.takes_several)(own_key);
        }
    }
}
