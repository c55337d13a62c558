//! What a request needs of a GraphQL document. Programs send the same few over and over, so each
//! thread remembers them, and reads each once.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use steadycall_policy::{Document, document_names, document_title};

use crate::hash::fingerprint;

const REMEMBERED: usize = 64;
/// A longer one has its data written into it, and will not come again.
const LONGEST_REMEMBERED: usize = 16 << 10;

/// A document that is ready to send.
pub(crate) struct Prepared {
    pub document: Arc<Document>,
    /// The request's body up to its variables.
    pub opening: Vec<u8>,
    pub operation: u64,
    /// Such as `mutation CreateOrder`.
    pub title: Arc<str>,
}

thread_local! {
    static SEEN: RefCell<[Option<Rc<Prepared>>; REMEMBERED]> =
        const { RefCell::new([const { None }; REMEMBERED]) };
}

impl Prepared {
    pub fn of(query: &str, name: Option<&str>) -> Rc<Self> {
        if query.len() > LONGEST_REMEMBERED {
            return Self::read(query, name);
        }
        let slot = fingerprint((query, name)) as usize % REMEMBERED;
        SEEN.with_borrow_mut(|seen| {
            seen[slot].take_if(|known| !known.document.is(query, name));
            seen[slot].get_or_insert_with(|| Self::read(query, name)).clone()
        })
    }

    fn read(query: &str, name: Option<&str>) -> Rc<Self> {
        let mut opening = Vec::with_capacity(query.len() + 64);
        let mut member = |start: &str, text: &str| {
            opening.extend(start.as_bytes());
            serde_json::to_writer(&mut opening, text).expect("writing to memory cannot fail");
        };
        member("{\"query\":", query);
        if let Some(name) = name {
            member(",\"operationName\":", name);
        }
        Rc::new(Self {
            document: Arc::new(Document::new(query, name)),
            opening,
            operation: fingerprint((document_names(query).take(32).collect::<Vec<_>>(), name)),
            title: document_title(query, name).into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_read_never_stands_for_a_write() {
        for number in 0..20 * REMEMBERED {
            let query = format!("query A {{ a{number} }} mutation B {{ b }}");
            for (name, writes) in [(Some("A"), false), (Some("B"), true), (None, true)] {
                assert_eq!(Prepared::of(&query, name).document.writes, writes);
            }
        }
    }
}
