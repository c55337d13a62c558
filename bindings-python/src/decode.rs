//! JSON to Python values.

use std::vec::Drain;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use steadycall_host::{self as host, Builder, Building};

/// A new dict holds this many members before it has to grow.
const FITS_NEW_DICT: usize = 5;
const TEMPLATES: usize = 61;

type Key = *mut ffi::PyObject;

pub struct Values<'py> {
    py: Python<'py>,
    /// Owns the strings that keys point to.
    names: Vec<Bound<'py, PyString>>,
    /// Lists of keys seen lately and, from their second sighting, a dict of them. Python's stable
    /// interface cannot make a dict at its final size, but it can copy one.
    templates: Vec<(Vec<Key>, Option<Bound<'py, PyDict>>)>,
}

pub fn decoder(py: Python) -> Building<Values> {
    Building(Values { py, names: Vec::new(), templates: Vec::new() })
}

pub fn record<'py>(py: Python<'py>, record: &impl serde::Serialize) -> Option<Bound<'py, PyAny>> {
    host::record(&mut decoder(py), record)
}

impl<'py> Values<'py> {
    fn dict_for(&mut self, members: &[(Key, Bound<'py, PyAny>)]) -> Bound<'py, PyDict> {
        if members.len() <= FITS_NEW_DICT {
            return PyDict::new(self.py);
        }
        let keys = members.iter().map(|(key, _)| *key);
        self.templates.resize_with(TEMPLATES, Default::default);
        let slot = keys.clone().fold(0, |sum: usize, key| sum.wrapping_add(key.addr()));
        let (known, template) = &mut self.templates[slot % TEMPLATES];
        if !known.iter().copied().eq(keys.clone()) {
            (*known, *template) = (keys.collect(), None);
            return PyDict::new(self.py);
        }
        let template = template.get_or_insert_with(|| {
            let (dict, none) = (PyDict::new(self.py), self.py.None().into_bound(self.py));
            keys.for_each(|key| set(&dict, key, &none));
            dict
        });
        template.copy().expect("memory for a dict")
    }
}

#[inline(always)]
fn set(dict: &Bound<PyDict>, key: Key, value: &Bound<PyAny>) {
    // SAFETY: `names` keeps the key alive, and the dict takes its own references.
    let status = unsafe { ffi::PyDict_SetItem(dict.as_ptr(), key, value.as_ptr()) };
    assert!(status == 0, "memory for a dict");
}

impl<'py> Builder for Values<'py> {
    type Value = Bound<'py, PyAny>;
    type Key = Key;

    fn null(&mut self) -> Self::Value {
        self.py.None().into_bound(self.py)
    }

    fn bool(&mut self, value: bool) -> Self::Value {
        PyBool::new(self.py, value).to_owned().into_any()
    }

    fn int(&mut self, value: i64) -> Self::Value {
        PyInt::new(self.py, value).into_any()
    }

    fn big_int(&mut self, digits: &str) -> Option<Self::Value> {
        self.py.get_type::<PyInt>().call1((digits,)).ok()
    }

    fn float(&mut self, value: f64) -> Self::Value {
        PyFloat::new(self.py, value).into_any()
    }

    fn string(&mut self, value: &str) -> Self::Value {
        PyString::new(self.py, value).into_any()
    }

    fn key(&mut self, name: &str) -> Key {
        self.names.push_mut(PyString::new(self.py, name)).as_ptr()
    }

    #[inline]
    fn array(&mut self, items: Drain<Self::Value>) -> Self::Value {
        PyList::new(self.py, items).expect("memory for a list").into_any()
    }

    #[inline]
    fn object(&mut self, members: Drain<(Key, Self::Value)>) -> Self::Value {
        let dict = self.dict_for(members.as_slice());
        members.for_each(|(key, value)| set(&dict, key, &value));
        dict.into_any()
    }
}

/// The classes are Python's own, so that they pickle and can be subclassed.
pub fn raise(py: Python, error: &steadycall::Error) -> PyErr {
    let build = || {
        let record = host::error_record(&mut decoder(py), error);
        let body = pyo3::types::PyBytes::new(py, &error.body);
        py.import("steadycall._errors")?.call_method1("from_record", (record, body))
    };
    build().map_or_else(|failure| failure, PyErr::from_value)
}
