//! Hands JSON text to JavaScript's own parser, with what that parser would get wrong seen to.

use std::hash::{BuildHasher, RandomState};

use napi::bindgen_prelude::{FnArgs, FunctionRef};
use napi::{Env, Result};
use steadycall_host::{self as host, Decode};

use crate::text::Outgoing;

/// The text, and the mark that its long integers carry, if it has any.
pub type Arguments = FnArgs<(Outgoing, Option<String>)>;
/// Parses and keeps the text, and says whether it was JSON.
pub type Parse = FunctionRef<Arguments, bool>;

pub struct Parser<'a> {
    env: &'a Env,
    parse: &'a Parse,
}

impl<'a> Parser<'a> {
    pub fn new(env: &'a Env, parse: &'a Parse) -> Self {
        Self { env, parse }
    }

    fn parse(&self, text: &str, mark: Option<String>) -> Result<bool> {
        self.parse.borrow_back(self.env)?.call((Outgoing::new(self.env, text)?, mark).into())
    }
}

impl Decode for Parser<'_> {
    /// The value itself stays in JavaScript.
    type Value = ();

    fn decode(&mut self, text: &str, max_depth: usize) -> Option<()> {
        let scan = host::scan(text, max_depth);
        if scan.too_deep {
            return None;
        }
        if scan.long_integers.is_empty() {
            return self.parse(text, None).ok()?.then_some(());
        }
        // `JSON.parse` would round them, so they travel as strings, under a mark that no server
        // can guess.
        let mark = format!("#{:x}:", RandomState::new().hash_one(text.len()));
        let mut marked =
            String::with_capacity(text.len() + scan.long_integers.len() * (mark.len() + 2));
        let mut copied = 0;
        for integer in scan.long_integers {
            marked.extend([
                &text[copied..integer.start],
                "\"",
                &mark,
                &text[integer.clone()],
                "\"",
            ]);
            copied = integer.end;
        }
        marked += &text[copied..];
        self.parse(&marked, Some(mark)).ok()?.then_some(())
    }
}
