//! What a request needs of a GraphQL document. Programs send the same few over and over, so each
//! thread remembers them, and reads each once.

use std::cell::{OnceCell, RefCell};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::FixedState;
use steadycall_policy::{
    Fields, KeyPlaces, Profile, document_names, document_title, document_writes,
};

const REMEMBERED: usize = 64;
/// A longer one has its data written into it, and will not come again.
const LONGEST_REMEMBERED: usize = 16 << 10;

pub(crate) struct Document {
    /// The request's body up to its variables.
    pub opening: Vec<u8>,
    pub writes: bool,
    pub operation: u64,
    /// Such as `mutation CreateOrder`.
    pub title: Arc<str>,
    aliases: OnceCell<Aliases>,
    key_places: RefCell<Option<(Arc<Profile>, KeyPlaces)>>,
}

pub(crate) type Aliases = Arc<[(String, String)]>;

struct Remembered {
    query: Box<str>,
    name: Option<Box<str>>,
    document: Rc<Document>,
}

thread_local! {
    static SEEN: RefCell<[Option<Remembered>; REMEMBERED]> =
        const { RefCell::new([const { None }; REMEMBERED]) };
}

impl Document {
    pub fn of(query: &str, name: Option<&str>) -> Rc<Self> {
        if query.len() > LONGEST_REMEMBERED {
            return Self::read(query, name);
        }
        let slot = fingerprint((query, name)) as usize % REMEMBERED;
        SEEN.with_borrow_mut(|seen| {
            seen[slot].take_if(|known| *known.query != *query || known.name.as_deref() != name);
            let read = || Remembered {
                query: query.into(),
                name: name.map(Into::into),
                document: Self::read(query, name),
            };
            seen[slot].get_or_insert_with(read).document.clone()
        })
    }

    fn read(query: &str, name: Option<&str>) -> Rc<Self> {
        let mut opening = Vec::with_capacity(query.len() + 64);
        let mut member = |start: &str, text: &str| {
            opening.extend(start.as_bytes());
            serde_json::to_writer(&mut opening, text).expect("writing to memory cannot fail");
        };
        member("{\"query\":", query);
        name.into_iter().for_each(|name| member(",\"operationName\":", name));
        let operation = fingerprint((document_names(query).take(32).collect::<Vec<_>>(), name));
        Rc::new(Self {
            opening,
            writes: document_writes(query, name),
            operation,
            title: document_title(query, name).into(),
            aliases: OnceCell::new(),
            key_places: RefCell::default(),
        })
    }

    pub fn aliases(&self, query: &str) -> Aliases {
        self.aliases.get_or_init(|| Fields::of(query).aliases.into()).clone()
    }

    /// The key that protects this write from inside its body, if there is one.
    pub fn key(
        &self,
        query: &str,
        name: Option<&str>,
        variables: &str,
        profile: &Arc<Profile>,
    ) -> Option<String> {
        let mut known = self.key_places.borrow_mut();
        known.take_if(|(own, _)| !Arc::ptr_eq(own, profile));
        let find = || (profile.clone(), KeyPlaces::find(query, name, &profile.writes));
        known.get_or_insert_with(find).1.key(variables)
    }
}

/// The same in every process.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_read_never_stands_for_a_write() {
        for number in 0..20 * REMEMBERED {
            let query = format!("query A {{ a{number} }} mutation B {{ b }}");
            for (name, writes) in [(Some("A"), false), (Some("B"), true), (None, true)] {
                assert_eq!(Document::of(&query, name).writes, writes);
            }
        }
    }
}
