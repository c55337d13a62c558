//! The member names of one document, each made into a host's key once.
//!
//! A list's objects repeat their names in order. So the name that came at the same place last time
//! is tried first, and most names are never hashed.

use foldhash::HashMap;

/// So many names are searched faster than a map is built.
const FEW: usize = 24;

#[derive(Clone, Copy)]
pub(super) enum KeyPosition {
    FirstUnder(usize),
    After(usize),
}

struct Name<Key> {
    /// Where it is in `Names::text`.
    range: std::ops::Range<usize>,
    key: Key,
    /// The names last seen first under it, and after it.
    guesses: [usize; 2],
}

pub(super) struct Names<Key> {
    text: String,
    known: Vec<Name<Key>>,
    /// Those past the first few.
    numbers: HashMap<Box<str>, usize>,
}

impl<Key: Copy> Names<Key> {
    /// Name 0 is the empty one, and stands for the document too.
    pub fn new(empty: Key) -> Self {
        let mut known = Vec::with_capacity(FEW);
        known.push(Name { range: 0..0, key: empty, guesses: [0; 2] });
        Self { text: String::with_capacity(16 * FEW), known, numbers: HashMap::default() }
    }

    #[inline(always)]
    pub fn find(
        &mut self,
        name: &str,
        position: KeyPosition,
        make: impl FnOnce() -> Key,
    ) -> (usize, Key) {
        let (from, which) = match position {
            KeyPosition::FirstUnder(owner) => (owner, 0),
            KeyPosition::After(last) => (last, 1),
        };
        let mut number = self.known[from].guesses[which];
        if !self.is(number, name) {
            number = self.look_up(name).unwrap_or_else(|| self.add(name, make()));
            self.known[from].guesses[which] = number;
        }
        (number, self.known[number].key)
    }

    #[inline(always)]
    fn is(&self, number: usize, name: &str) -> bool {
        self.text.as_bytes()[self.known[number].range.clone()] == *name.as_bytes()
    }

    fn look_up(&self, name: &str) -> Option<usize> {
        let among_few = || (0..self.known.len().min(FEW)).find(|number| self.is(*number, name));
        self.numbers.get(name).copied().or_else(among_few)
    }

    fn add(&mut self, name: &str, key: Key) -> usize {
        let (number, start) = (self.known.len(), self.text.len());
        self.text.push_str(name);
        self.known.push(Name { range: start..self.text.len(), key, guesses: [0; 2] });
        if number >= FEW {
            self.numbers.insert(name.into(), number);
        }
        number
    }
}
