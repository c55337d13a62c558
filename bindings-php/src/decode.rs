//! JSON to PHP values: those that `json_decode` gives with `JSON_BIGINT_AS_STRING`, as arrays.

use std::mem::ManuallyDrop;
use std::vec::Drain;

use ext_php_rs::boxed::ZBox;
use ext_php_rs::ffi;
use ext_php_rs::types::{ZendEmptyArray, ZendHashTable, ZendStr, Zval};
use steadycall_host::{self as host, Builder, Building};

use crate::engine::ToZval;

#[derive(Default)]
pub struct Values {
    /// Owns the strings that keys point to.
    names: Vec<ZBox<ZendStr>>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Index(i64),
    Name(*mut ZendStr),
}

pub fn record(record: &impl serde::Serialize) -> Zval {
    host::record(&mut Building(Values::default()), record).unwrap_or_default()
}

pub fn bytes(bytes: &[u8]) -> Zval {
    let mut value = Zval::new();
    value.set_zend_string(ZendStr::new(bytes, false));
    value
}

impl Builder for Values {
    type Value = Zval;
    type Key = Key;

    fn null(&mut self) -> Zval {
        Zval::null()
    }

    fn bool(&mut self, value: bool) -> Zval {
        value.zval()
    }

    fn int(&mut self, value: i64) -> Zval {
        value.zval()
    }

    fn big_int(&mut self, digits: &str) -> Option<Zval> {
        Some(self.string(digits))
    }

    fn float(&mut self, value: f64) -> Zval {
        value.zval()
    }

    fn string(&mut self, value: &str) -> Zval {
        bytes(value.as_bytes())
    }

    fn key(&mut self, name: &str) -> Key {
        // PHP reads such a key as an integer, and could not find it as a string.
        if let Some(index) =
            name.parse::<i64>().ok().filter(|index| *index != i64::MIN && index.to_string() == name)
        {
            return Key::Index(index);
        }
        let mut owned = ZendStr::new(name, false);
        let key = Key::Name(owned.as_mut_ptr());
        self.names.push(owned);
        key
    }

    fn array(&mut self, items: Drain<Zval>) -> Zval {
        if items.len() == 0 {
            return ZendEmptyArray.zval();
        }
        let mut array = ZendHashTable::with_capacity(items.len() as u32);
        for item in items {
            // SAFETY: the array is ours alone, and takes over the item's reference.
            unsafe { ffi::zend_hash_next_index_insert(&mut *array, &mut *ManuallyDrop::new(item)) };
        }
        array.zval()
    }

    fn object(&mut self, members: Drain<(Key, Zval)>) -> Zval {
        let mut array = ZendHashTable::with_capacity(members.len() as u32);
        for (key, value) in members {
            let mut value = ManuallyDrop::new(value);
            // SAFETY: as above; `names` keeps each key alive, and the array takes its own reference.
            unsafe {
                match key {
                    Key::Index(index) => {
                        ffi::zend_hash_index_update(&mut *array, index as u64, &mut *value)
                    }
                    Key::Name(name) => ffi::zend_hash_update(&mut *array, name, &mut *value),
                }
            };
        }
        array.zval()
    }
}
