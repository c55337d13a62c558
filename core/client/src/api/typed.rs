//! Reads a reply's data into the caller's own type.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use steadycall_json::{Decode, Json, checked, scan};

use crate::{Category, Error, ErrorKind};

pub(super) struct Typed<T>(pub PhantomData<T>);

impl<T: DeserializeOwned> Decode for Typed<T> {
    /// An error if the data is JSON of another shape.
    type Value = Result<T, Error>;

    fn decode(&mut self, text: &str, max_depth: usize) -> Option<Self::Value> {
        if scan(text, max_depth).too_deep {
            return None;
        }
        Some(match serde_json::from_str(text) {
            Ok(data) => Ok(data),
            Err(why) => Err(mismatch::<T>(checked(text, max_depth)?.into(), &why)),
        })
    }
}

/// Serde's own message may quote the data, so only its position is given.
fn mismatch<T>(data: Json, why: &serde_json::Error) -> Error {
    let (name, column) = (std::any::type_name::<T>(), why.column());
    let message = format!("the call succeeded, but its data is no {name}; see column {column}");
    let mut error = Error::new(Category::Refused, ErrorKind::BadReply, message);
    error.0.data = Some(data);
    error.0.safe_to_repeat = false;
    error
}
