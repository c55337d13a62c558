//! Reads a batch's items, one JSON object a line.

use std::io::{self, BufRead, BufReader, Read};

use steadycall::{Error, Item, Options};

use crate::call::Request;
use crate::input::{LARGEST, Members};

/// A line that is not blank.
pub struct Line {
    /// From 1, as an editor counts.
    pub number: u64,
    bytes: Vec<u8>,
}

pub fn lines(source: impl Read) -> impl Iterator<Item = io::Result<Line>> {
    let (mut source, mut number) = (BufReader::new(source), 0);
    let mut next = move || loop {
        let mut bytes = Vec::new();
        if (&mut source).take(LARGEST + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        number += 1;
        if bytes.len() as u64 > LARGEST {
            return Err(io::Error::other(format!("line {number} is over 256 MiB")));
        }
        // On any line, for files get joined end to end.
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        if !bytes.trim_ascii().is_empty() {
            return Ok(Some(Line { number, bytes }));
        }
    };
    std::iter::from_fn(move || next().transpose())
}

impl Line {
    pub fn item(&self) -> Item {
        let read = || {
            let text = str::from_utf8(&self.bytes).map_err(|_| Error::input("it is not UTF-8"))?;
            let mut members = Members::parse(text.trim_end())?;
            let Request { query, variables, operation_name } = Request::take_from(&mut members)?;
            let key = members.either("idempotencyKey", "idempotency_key")?;
            let id = members.either("operationId", "operation_id")?;
            members.finish()?;
            let options = operation_name.into_iter().fold(Options::new(), Options::operation_name);
            let options = key.into_iter().fold(options, Options::idempotency_key);
            let options = id.into_iter().fold(options, Options::operation_id);
            Ok(Item::new(query, variables.unwrap_or(().into()), options))
        };
        read().unwrap_or_else(Item::failed)
    }
}

/// Makes an item's input error name its line.
pub fn blame(number: u64, error: Error) -> Error {
    if error.kind != steadycall::ErrorKind::Input || !error.attempts.is_empty() {
        return error;
    }
    // The parser counts its one line as the first.
    let why = error.message.replace("at line 1 column", "at column");
    Error::input(format!("line {number}: {why}"))
}
