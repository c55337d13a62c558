//! Changes one value in JSON text, and leaves the rest exactly as it is.

use jiter::{Jiter, Peek};

use super::Json;

impl Json {
    /// `path` is names and indexes parted by dots. Missing members are made, and a list may grow
    /// by one. None if the path leads through anything else.
    pub fn with(&self, path: &str, value: &str) -> Option<Self> {
        set(&self.0, &path.split('.').collect::<Vec<_>>(), value).map(Self)
    }
}

/// The text of the next value, which is passed over.
pub fn skip<'a>(reader: &mut Jiter, peek: Peek, text: &'a str) -> Option<&'a str> {
    let start = reader.current_index();
    reader.known_skip(peek).ok()?;
    text.get(start..reader.current_index())
}

/// An object's names, each with the text of its value. None for anything but an object.
pub fn members_in_order(text: &str) -> Option<Vec<(String, &str)>> {
    let (mut reader, mut members) = (Jiter::new(text.as_bytes()), Vec::new());
    let mut next = reader.next_object().ok()?.map(str::to_owned);
    while let Some(name) = next {
        let peek = reader.peek().ok()?;
        members.push((name, skip(&mut reader, peek, text)?));
        next = reader.next_key().ok()?.map(str::to_owned);
    }
    Some(members)
}

fn set(text: &str, path: &[&str], value: &str) -> Option<String> {
    let Some((step, rest)) = path.split_first() else { return Some(value.into()) };
    let (mut reader, index) = (Jiter::new(text.as_bytes()), step.parse::<usize>().ok());
    let (mut count, kind) = (0, reader.peek().ok()?);
    let replace = |old: &str, end: usize| {
        Some([&text[..end - old.len()], &set(old, rest, value)?, &text[end..]].concat())
    };
    let (label, closing) = match kind {
        Peek::Null => return set(if index.is_some() { "[]" } else { "{}" }, path, value),
        Peek::Object => {
            let mut is_it = reader.known_object().ok()?.map(|name| name == *step);
            while let Some(found) = is_it {
                let peek = reader.peek().ok()?;
                let old = skip(&mut reader, peek, text)?;
                if found {
                    return replace(old, reader.current_index());
                }
                (count, is_it) = (count + 1, reader.next_key().ok()?.map(|name| name == *step));
            }
            (serde_json::to_string(step).ok()? + ":", "}")
        }
        Peek::Array => {
            let mut next = reader.known_array().ok()?;
            while let Some(peek) = next {
                let old = skip(&mut reader, peek, text)?;
                if index == Some(count) {
                    return replace(old, reader.current_index());
                }
                (count, next) = (count + 1, reader.array_step().ok()?);
            }
            (index == Some(count)).then_some((String::new(), "]"))?
        }
        _ => return None,
    };
    let (opening, comma) =
        (text.trim_end().strip_suffix(closing)?, if count > 0 { "," } else { "" });
    Some([opening, comma, &label, &set("null", rest, value)?, closing].concat())
}

#[cfg(test)]
#[test]
fn only_the_path_changes() {
    for (text, path, edited) in [
        ("null", "a.0.b", Some(r#"{"a":[{"b":7}]}"#)),
        (r#"{"n": 1.50e400, "a" : "x" }"#, "a", Some(r#"{"n": 1.50e400, "a" : 7 }"#)),
        (r#"{"a":[1, 2]}"#, "a.1", Some(r#"{"a":[1, 7]}"#)),
        (r#"{"a":[1]}"#, "a.1", Some(r#"{"a":[1,7]}"#)),
        (r#"{"a":1}"#, "b\"", Some(r#"{"a":1,"b\"":7}"#)),
        (r#"{"a":[1]}"#, "a.2", None),
        (r#"{"a":1}"#, "a.b", None),
    ] {
        assert_eq!(Json(text.into()).with(path, "7").as_ref().map(Json::as_str), edited);
    }
}
