//! Takes one entry at a time from an array or a `Traversable`.

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;

use crate::engine::{self, Thrown, ToZval};
use crate::entries::{Name, entries_from};

pub struct Source {
    items: Zval,
    /// An array's next slot; for an object, whether it has been started.
    place: usize,
}

impl Source {
    pub fn new(items: &Zval) -> Option<Self> {
        let items = items.dereference();
        (items.is_array() || items.is_traversable())
            .then(|| Self { items: items.shallow_clone(), place: 0 })
    }

    /// Gives a key and its item.
    pub fn next(&mut self) -> Result<Option<(Zval, Zval)>, Thrown> {
        if let Some(array) = self.items.array() {
            return Ok(entries_from(array, self.place).next().map(|(slot, name, item)| {
                self.place = slot + 1;
                let key = match name {
                    Name::Index(index) => index.zval(),
                    Name::Text(text) => crate::decode::bytes(text.as_bytes()),
                };
                (key, item.shallow_clone())
            }));
        }
        while self.items.object().is_some_and(|object| object.instance_of(ce::aggregate())) {
            self.items = self.call("getIterator")?;
        }
        let is_first = std::mem::replace(&mut self.place, 1) == 0;
        self.call(if is_first { "rewind" } else { "next" })?;
        if !self.call("valid")?.is_true() {
            return Ok(None);
        }
        Ok(Some((self.call("key")?, self.call("current")?)))
    }

    fn call(&self, method: &str) -> Result<Zval, Thrown> {
        engine::attempt(|| self.items.try_call_method(method, vec![]))
    }
}
