//! Strings, to and from JavaScript.
//!
//! V8 copies Latin-1 and UTF-16 at memory speed, but converts UTF-8 a character at a time.

use std::ptr::null_mut;

use napi::bindgen_prelude::{FromNapiValue, ToNapiValue};
use napi::{Env, Result, check_status, sys};

/// A JavaScript string, already made.
pub struct Outgoing(sys::napi_value);

impl Outgoing {
    pub fn new(env: &Env, text: &str) -> Result<Self> {
        let (env, mut value) = (env.raw(), null_mut());
        // SAFETY: each pointer and length is a live slice's, and V8 copies it.
        let status = if text.is_ascii() {
            let (start, length) = (text.as_ptr().cast(), text.len() as isize);
            unsafe { sys::napi_create_string_latin1(env, start, length, &mut value) }
        } else {
            let mut units = vec![0; text.len()];
            let length = encoding_rs::mem::convert_str_to_utf16(text, &mut units) as isize;
            unsafe { sys::napi_create_string_utf16(env, units.as_ptr(), length, &mut value) }
        };
        check_status!(status).map(|()| Self(value))
    }
}

impl ToNapiValue for Outgoing {
    unsafe fn to_napi_value(_: sys::napi_env, text: Self) -> Result<sys::napi_value> {
        Ok(text.0)
    }
}

/// A string that JavaScript has checked to be valid Unicode.
pub struct Incoming(pub String);

impl FromNapiValue for Incoming {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> Result<Self> {
        let mut length = 0;
        // SAFETY: the first call only measures; the second fills what was measured, and a zero.
        let units = unsafe {
            check_status!(sys::napi_get_value_string_utf16(
                env,
                value,
                null_mut(),
                0,
                &mut length
            ))?;
            let mut units = Vec::<u16>::with_capacity(length + 1);
            let start = units.as_mut_ptr();
            check_status!(sys::napi_get_value_string_utf16(
                env,
                value,
                start,
                length + 1,
                &mut length
            ))?;
            units.set_len(length);
            units
        };
        // In pieces, so that the room for the worst case stays small.
        let (mut text, mut piece) = (Vec::with_capacity(length + 256), [0; 2048]);
        let mut rest = &units[..];
        while !rest.is_empty() {
            let (read, written) = encoding_rs::mem::convert_utf16_to_utf8_partial(rest, &mut piece);
            text.extend_from_slice(&piece[..written]);
            rest = &rest[read..];
        }
        // SAFETY: the converter writes only whole characters.
        Ok(Self(unsafe { String::from_utf8_unchecked(text) }))
    }
}

impl From<Incoming> for steadycall::Json {
    fn from(text: Incoming) -> Self {
        Self::from_host(text.0)
    }
}
