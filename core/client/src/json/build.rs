//! Parses straight into a host's values, for hosts where that beats their own parser.

use std::vec::Drain;

use foldhash::HashMap;
use jiter::{Jiter, NumberAny, NumberInt, Peek};

use super::Decode;

/// Makes a host's values. Containers arrive whole, so that each is allocated once.
pub trait Builder {
    type Value;
    /// Made once for each distinct name in a document, then cloned.
    type Key: Clone;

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
            json: Jiter::new(text.as_bytes()),
            builder: &mut self.0,
            keys: HashMap::default(),
            items: Vec::new(),
            members: Vec::new(),
        };
        let first = walk.json.peek().ok()?;
        let value = walk.value(first, max_depth)?;
        walk.json.finish().ok().map(|()| value)
    }
}

struct Walk<'a, B: Builder> {
    json: Jiter<'a>,
    builder: &'a mut B,
    keys: HashMap<Box<str>, B::Key>,
    items: Vec<B::Value>,
    members: Vec<(B::Key, B::Value)>,
}

impl<B: Builder> Walk<'_, B> {
    #[inline(always)]
    fn value(&mut self, peek: Peek, depth_left: usize) -> Option<B::Value> {
        Some(match peek {
            Peek::String => self.builder.string(self.json.known_str().ok()?),
            Peek::Object => self.object(depth_left.checked_sub(1)?)?,
            Peek::Array => self.array(depth_left.checked_sub(1)?)?,
            Peek::True | Peek::False => self.builder.bool(self.json.known_bool(peek).ok()?),
            Peek::Null => self.json.known_null().ok().map(|()| self.builder.null())?,
            _ => match self.json.known_number(peek) {
                Ok(NumberAny::Int(NumberInt::Int(value))) => self.builder.int(value),
                Ok(NumberAny::Float(value)) => self.builder.float(value),
                _ => self.big_int(peek)?,
            },
        })
    }

    #[cold]
    fn big_int(&mut self, peek: Peek) -> Option<B::Value> {
        let digits = self.json.known_number_bytes(peek).ok()?;
        self.builder.big_int(str::from_utf8(digits).ok()?)
    }

    fn array(&mut self, depth_left: usize) -> Option<B::Value> {
        let start = self.items.len();
        let mut next = self.json.known_array().ok()?;
        while let Some(peek) = next {
            let item = self.value(peek, depth_left)?;
            self.items.push(item);
            next = self.json.array_step().ok()?;
        }
        Some(self.builder.array(self.items.drain(start..)))
    }

    fn object(&mut self, depth_left: usize) -> Option<B::Value> {
        let start = self.members.len();
        let mut next = self.json.known_object().ok()?;
        while let Some(name) = next {
            let key = match self.keys.get(name) {
                Some(key) => key.clone(),
                None => self.keys.entry(name.into()).or_insert(self.builder.key(name)).clone(),
            };
            let peek = self.json.peek().ok()?;
            let value = self.value(peek, depth_left)?;
            self.members.push((key, value));
            next = self.json.next_key().ok()?;
        }
        Some(self.builder.object(self.members.drain(start..)))
    }
}
