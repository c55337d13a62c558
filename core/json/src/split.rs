//! Finds `data` in a reply without reading through it.
//!
//! Its end is a guess, made from the other end of the body. The guess is proved when the piece
//! parses as one value and the rest as an envelope; a wrong one fails and costs only time.

use jiter::Jiter;
use memchr::memmem;

/// How far from the end of the body to look for the members that follow `data`.
const TAIL: usize = 8192;

/// The presumed text of `data`, and the envelope with `{}` in its place.
pub fn split_data(body: &str) -> Option<(&str, String)> {
    let start = data_start(body)?;
    let rest = body[start..].trim_ascii_end().strip_suffix('}')?;
    let end = trailing_members(rest).unwrap_or(rest.len());
    Some((&rest[..end], [&body[..start], "{}", &body[start + end..]].concat()))
}

fn data_start(body: &str) -> Option<usize> {
    let mut json = Jiter::new(body.as_bytes());
    let mut key = json.next_object().ok()??;
    while key != "data" {
        json.next_skip().ok()?;
        key = json.next_key().ok()??;
    }
    (json.peek().ok()? == jiter::Peek::Object).then(|| json.current_index())
}

/// The comma before the earliest `errors` or `extensions` from which the rest reads as members.
fn trailing_members(rest: &str) -> Option<usize> {
    let from = rest.len().saturating_sub(TAIL);
    let starts = memmem::find_iter(&rest.as_bytes()[from..], "\"e").map(|at| from + at);
    starts
        .filter(|&at| {
            ["\"errors\"", "\"extensions\""].iter().any(|key| rest[at..].starts_with(key))
        })
        .find_map(|at| {
            let before = rest[..at].trim_ascii_end().strip_suffix(',')?;
            let members = ["{", &rest[at..], "}"].concat();
            serde_json::from_str::<serde::de::IgnoredAny>(&members).ok().map(|_| before.len())
        })
}

#[cfg(test)]
mod tests {
    use super::split_data;

    #[test]
    fn data_is_found_among_other_members() {
        for (body, data, shell) in [
            (r#"{"data":{"a":1}}"#, r#"{"a":1}"#, r#"{"data":{}}"#),
            (r#"{"errors":[], "data": {"a":1}} "#, r#"{"a":1}"#, r#"{"errors":[], "data": {}} "#),
            (
                r#"{"data":{"a":1,"errors":[2]},"errors":null,"extensions":{"b":3,"errors":4}}"#,
                r#"{"a":1,"errors":[2]}"#,
                r#"{"data":{},"errors":null,"extensions":{"b":3,"errors":4}}"#,
            ),
        ] {
            assert_eq!(split_data(body), Some((data, shell.to_owned())));
        }
        assert_eq!(split_data(r#"{"data":[]}"#), None);
    }
}
