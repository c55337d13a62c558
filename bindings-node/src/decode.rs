//! Hands JSON text to JavaScript's own parser, with what that parser would get wrong seen to.

use std::hash::{BuildHasher, RandomState};

use napi::bindgen_prelude::{FnArgs, FunctionRef, ToNapiValue};
use napi::{Env, Result, check_status, sys};
use steadycall::host::{self, Decode};

/// The text, and the mark that its long integers carry, if it has any.
pub type Arguments = FnArgs<(Text, Option<String>)>;
/// Parses and keeps the text, and says whether it was JSON.
pub type Parse = FunctionRef<Arguments, bool>;

/// A JavaScript string, already made.
pub struct Text(sys::napi_value);

impl ToNapiValue for Text {
    unsafe fn to_napi_value(_: sys::napi_env, text: Self) -> Result<sys::napi_value> {
        Ok(text.0)
    }
}

pub struct Parser<'a> {
    env: &'a Env,
    parse: &'a Parse,
}

impl<'a> Parser<'a> {
    pub fn new(env: &'a Env, parse: &'a Parse) -> Self {
        Self { env, parse }
    }

    /// Gives JavaScript a record, and returns `then`.
    pub fn give<T>(&mut self, record: &impl serde::Serialize, then: T) -> T {
        host::record(self, record);
        then
    }

    fn parse(&self, text: &str, mark: Option<String>) -> Result<bool> {
        self.parse.borrow_back(self.env)?.call((self.string(text)?, mark).into())
    }

    /// V8 copies Latin-1 and UTF-16 at memory speed, but decodes UTF-8 a byte at a time.
    fn string(&self, text: &str) -> Result<Text> {
        let mut value = std::ptr::null_mut();
        let status = if text.is_ascii() {
            // SAFETY: the pointer and length are a live slice's, and V8 copies it.
            unsafe {
                sys::napi_create_string_latin1(
                    self.env.raw(),
                    text.as_ptr().cast(),
                    text.len() as isize,
                    &mut value,
                )
            }
        } else {
            let mut units = vec![0; text.len()];
            let length = encoding_rs::mem::convert_str_to_utf16(text, &mut units);
            // SAFETY: as above.
            unsafe {
                sys::napi_create_string_utf16(
                    self.env.raw(),
                    units.as_ptr(),
                    length as isize,
                    &mut value,
                )
            }
        };
        check_status!(status).map(|()| Text(value))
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
