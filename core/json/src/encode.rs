//! Writes a host's values as JSON, refusing what would arrive changed.

use std::collections::TryReserveError;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiter::JsonWriter;

use super::{Json, MAX_DEPTH};

/// A cycle's path is as long as the depth limit; its start is what names the culprit.
const SHOWN_STEPS: usize = 8;

type Written = Result<(), Unencodable>;

pub struct Encoder<'a> {
    writer: JsonWriter<'a>,
    depth: usize,
}

impl Encoder<'_> {
    /// Encodes whatever `write` emits. `root` is what an error calls the whole: "variables".
    pub fn run(
        root: &str,
        write: impl FnOnce(&mut Encoder) -> Written,
    ) -> Result<Json, InvalidValue> {
        let mut text = Vec::with_capacity(512);
        let mut encoder = Encoder { writer: JsonWriter::new(&mut text), depth: 0 };
        // A host's iterator may panic when another thread changes what it walks.
        catch_unwind(AssertUnwindSafe(|| write(&mut encoder)))
            .unwrap_or_else(|_| Err(Unencodable::new("changed while being encoded")))
            .map_err(|refusal| refusal.into_error(root))?;
        encoder.writer.finish();
        Ok(Json(steadycall_sys::into_string(text).expect("the writer was given only text")))
    }

    #[inline]
    pub fn null(&mut self) -> Written {
        Ok(self.writer.write_null()?)
    }

    #[inline]
    pub fn bool(&mut self, value: bool) -> Written {
        Ok(self.writer.write_bool(value)?)
    }

    #[inline]
    pub fn int(&mut self, value: i64) -> Written {
        Ok(self.writer.write_i64(value)?)
    }

    /// An integer beyond 64 bits, from the host's own formatting of it.
    pub fn big_int(&mut self, digits: &str) -> Written {
        Ok(self.writer.write_raw(digits)?)
    }

    #[inline]
    pub fn float(&mut self, value: f64) -> Written {
        if !value.is_finite() {
            return Err(Unencodable::not_finite());
        }
        Ok(self.writer.write_f64(value)?)
    }

    #[inline]
    pub fn string(&mut self, value: &str) -> Written {
        Ok(self.writer.write_str(value)?)
    }

    #[inline]
    pub fn array(&mut self, items: impl FnOnce(&mut Self) -> Written) -> Written {
        self.writer.start_array()?;
        self.nested(items)?;
        Ok(self.writer.end_array()?)
    }

    #[inline]
    pub fn object(&mut self, members: impl FnOnce(&mut Self) -> Written) -> Written {
        self.writer.start_object()?;
        self.nested(members)?;
        Ok(self.writer.end_object()?)
    }

    #[inline]
    pub fn item(&mut self, index: usize, value: impl FnOnce(&mut Self) -> Written) -> Written {
        value(self).map_err(|refusal| refusal.within(format!("[{index}]")))
    }

    #[inline]
    pub fn member(&mut self, key: &str, value: impl FnOnce(&mut Self) -> Written) -> Written {
        self.writer.write_key(key)?;
        value(self).map_err(|refusal| refusal.within(format!(".{}", key.escape_debug())))
    }

    /// Counts one level. Use it too for a value that stands for another, which may be itself.
    #[inline]
    pub fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Written) -> Written {
        if self.depth == MAX_DEPTH {
            return Err(Unencodable::too_deep());
        }
        self.depth += 1;
        inner(self)?;
        self.depth -= 1;
        Ok(())
    }
}

/// A whole message about a value that cannot be sent.
#[derive(Debug)]
pub struct InvalidValue(pub String);

/// Why a value cannot be sent, and where it is. It never holds the value.
#[derive(Debug)]
pub struct Unencodable(Box<(String, Vec<String>)>);

impl Unencodable {
    /// `reason` completes "variables.price …".
    #[cold]
    pub fn new(reason: impl Into<String>) -> Self {
        Self(Box::new((reason.into(), Vec::new())))
    }

    pub fn not_finite() -> Self {
        Self::new("is NaN or infinite, which JSON cannot hold")
    }

    pub fn invalid_text() -> Self {
        Self::new("holds text that is not valid Unicode")
    }

    pub fn unsupported(type_name: &str) -> Self {
        Self::new(format!("is of type {type_name}, which has no JSON form"))
    }

    pub(super) fn too_deep() -> Self {
        Self::new(format!("contains itself, or is more than {MAX_DEPTH} levels deep"))
    }

    #[cold]
    pub(super) fn within(mut self, step: String) -> Self {
        self.0.1.push(step);
        self
    }

    pub(super) fn into_error(self, root: &str) -> InvalidValue {
        let (reason, steps) = *self.0;
        let path: String = steps.into_iter().rev().take(SHOWN_STEPS).collect();
        InvalidValue(format!("{root}{path} {reason}"))
    }
}

impl From<TryReserveError> for Unencodable {
    fn from(_: TryReserveError) -> Self {
        Self::new("does not fit in memory")
    }
}
