//! Parses straight into a host's values, for hosts where that beats their own parser.

use std::vec::Drain;

use jiter::{Jiter, NumberAny, NumberInt, Peek};

use super::Decode;
use super::names::{KeyPosition, Names};

/// Makes a host's values. Containers arrive whole, so that each is allocated once.
pub trait Builder {
    type Value;
    /// Made once for each distinct name in a document. The builder keeps it alive.
    type Key: Copy;

    fn null(&mut self) -> Self::Value;
    fn bool(&mut self, value: bool) -> Self::Value;
    fn int(&mut self, value: i64) -> Self::Value;
    /// An integer beyond 64 bits.
    fn big_int(&mut self, digits: &str) -> Option<Self::Value>;
    fn float(&mut self, value: f64) -> Self::Value;
    fn string(&mut self, value: &str) -> Self::Value;
    fn key(&mut self, name: &str) -> Self::Key;
    fn array(&mut self, items: Drain<Self::Value>) -> Self::Value;
    fn object(&mut self, members: Drain<(Self::Key, Self::Value)>) -> Self::Value;
}

/// The decoder that drives a [`Builder`].
pub struct Building<B>(pub B);

impl<B: Builder> Decode for Building<B> {
    type Value = B::Value;

    fn decode(&mut self, text: &str, max_depth: usize) -> Option<B::Value> {
        let mut walk = Walk {
            text,
            json: Jiter::new(text.as_bytes()),
            names: Names::new(self.0.key("")),
            builder: &mut self.0,
            next_escape: 0,
            items: Vec::new(),
            members: Vec::new(),
        };
        let first = walk.json.peek().ok()?;
        let value = walk.value(first, 0, max_depth)?;
        walk.json.finish().ok().map(|()| value)
    }
}

/// A string that starts this near an escape probably holds it.
const NEAR: usize = 64;

struct Walk<'a, B: Builder> {
    text: &'a str,
    json: Jiter<'a>,
    builder: &'a mut B,
    names: Names<B::Key>,
    /// Where the next backslash is, unless we have passed it.
    next_escape: usize,
    items: Vec<B::Value>,
    members: Vec<(B::Key, B::Value)>,
}

impl<B: Builder> Walk<'_, B> {
    /// `owner` is the name that the value stands under.
    #[inline(always)]
    fn value(&mut self, peek: Peek, owner: usize, depth_left: usize) -> Option<B::Value> {
        Some(match peek {
            Peek::String => self.string()?,
            Peek::Object => self.object(owner, depth_left.checked_sub(1)?)?,
            Peek::Array => self.array(owner, depth_left.checked_sub(1)?)?,
            Peek::True | Peek::False => self.builder.bool(self.json.known_bool(peek).ok()?),
            Peek::Null => self.json.known_null().ok().map(|()| self.builder.null())?,
            _ => match self.json.known_number(peek) {
                Ok(NumberAny::Int(NumberInt::Int(value))) => self.builder.int(value),
                Ok(NumberAny::Float(value)) => self.builder.float(value),
                _ => self.big_int(peek)?,
            },
        })
    }

    /// A string without escapes is a slice of the text, so its UTF-8 needs no second check.
    #[inline(always)]
    fn string(&mut self) -> Option<B::Value> {
        let start = self.json.current_index();
        if self.next_escape <= start {
            let rest = &self.text.as_bytes()[start..];
            self.next_escape = memchr::memchr(b'\\', rest).map_or(usize::MAX, |at| start + at);
        }
        if self.next_escape - start < NEAR {
            return Some(self.builder.string(self.json.known_str().ok()?));
        }
        let end = start + 1 + self.json.known_bytes().ok()?.len();
        Some(if end < self.next_escape {
            self.builder.string(self.text.get(start + 1..end)?)
        } else {
            self.builder.string(Jiter::new(&self.text.as_bytes()[start..=end]).next_str().ok()?)
        })
    }

    #[cold]
    fn big_int(&mut self, peek: Peek) -> Option<B::Value> {
        let digits = self.json.known_number_bytes(peek).ok()?;
        self.builder.big_int(str::from_utf8(digits).ok()?)
    }

    fn array(&mut self, owner: usize, depth_left: usize) -> Option<B::Value> {
        let start = self.items.len();
        let mut next = self.json.known_array().ok()?;
        while let Some(peek) = next {
            let item = self.value(peek, owner, depth_left)?;
            self.items.push(item);
            next = self.json.array_step().ok()?;
        }
        Some(self.builder.array(self.items.drain(start..)))
    }

    fn object(&mut self, owner: usize, depth_left: usize) -> Option<B::Value> {
        let start = self.members.len();
        let mut position = KeyPosition::FirstUnder(owner);
        let mut next = self.json.known_object().ok()?;
        while let Some(name) = next {
            let (number, key) = self.names.find(name, position, || self.builder.key(name));
            let peek = self.json.peek().ok()?;
            let value = self.value(peek, number, depth_left)?;
            self.members.push((key, value));
            position = KeyPosition::After(number);
            next = self.json.next_key().ok()?;
        }
        Some(self.builder.object(self.members.drain(start..)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    struct Tree(Vec<String>);

    impl Builder for Tree {
        type Value = Value;
        type Key = usize;

        fn null(&mut self) -> Value {
            Value::Null
        }
        fn bool(&mut self, value: bool) -> Value {
            value.into()
        }
        fn int(&mut self, value: i64) -> Value {
            value.into()
        }
        fn big_int(&mut self, digits: &str) -> Option<Value> {
            Some(digits.into())
        }
        fn float(&mut self, value: f64) -> Value {
            value.into()
        }
        fn string(&mut self, value: &str) -> Value {
            value.into()
        }
        fn key(&mut self, name: &str) -> usize {
            self.0.push(name.into());
            self.0.len() - 1
        }
        fn array(&mut self, items: Drain<Value>) -> Value {
            items.collect()
        }
        fn object(&mut self, members: Drain<(usize, Value)>) -> Value {
            members.map(|(key, value)| (self.0[key].clone(), value)).collect()
        }
    }

    #[test]
    fn escapes_at_any_distance_and_names_in_any_order_are_read() {
        for length in 0..2 * NEAR {
            let plain = "ż".repeat(length / 2) + &"x".repeat(length % 2);
            let value = json!([
                { "a": plain, "b": format!("{plain}\"\n"), "": { "b": 1, "a": plain } },
                { "b": format!("\\{plain}"), "a": plain, &plain: { "a": null } },
            ]);
            assert_eq!(Building(Tree(vec![])).decode(&value.to_string(), 9), Some(value));
            for bad in [r"\x", r"\u12", "\n"] {
                assert_eq!(Building(Tree(vec![])).decode(&format!("\"{plain}{bad}\""), 9), None);
            }
        }
    }
}
