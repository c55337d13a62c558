//! JSON to Python values.

use std::vec::Drain;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use steadycall::host::{self, Builder, Building};

pub struct Values<'py>(pub Python<'py>);

pub fn record<'py>(py: Python<'py>, record: &impl serde::Serialize) -> Option<Bound<'py, PyAny>> {
    host::record(&mut Building(Values(py)), record)
}

impl<'py> Builder for Values<'py> {
    type Value = Bound<'py, PyAny>;
    type Key = Bound<'py, PyString>;

    fn null(&mut self) -> Self::Value {
        self.0.None().into_bound(self.0)
    }

    fn bool(&mut self, value: bool) -> Self::Value {
        PyBool::new(self.0, value).to_owned().into_any()
    }

    fn int(&mut self, value: i64) -> Self::Value {
        PyInt::new(self.0, value).into_any()
    }

    fn big_int(&mut self, digits: &str) -> Option<Self::Value> {
        self.0.get_type::<PyInt>().call1((digits,)).ok()
    }

    fn float(&mut self, value: f64) -> Self::Value {
        PyFloat::new(self.0, value).into_any()
    }

    fn string(&mut self, value: &str) -> Self::Value {
        PyString::new(self.0, value).into_any()
    }

    fn key(&mut self, name: &str) -> Self::Key {
        PyString::new(self.0, name)
    }

    fn array(&mut self, items: Drain<Self::Value>) -> Self::Value {
        PyList::new(self.0, items).expect("memory for a list").into_any()
    }

    fn object(&mut self, members: Drain<(Self::Key, Self::Value)>) -> Self::Value {
        let dict = PyDict::new(self.0);
        for (key, value) in members {
            dict.set_item(key, value).expect("memory for a dict");
        }
        dict.into_any()
    }
}
