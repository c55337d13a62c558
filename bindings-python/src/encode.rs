//! Python values to JSON.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use steadycall::Json;
use steadycall_host::{Encoder, Unencodable};

/// `root` is what an error calls the value.
pub fn json(root: &str, value: &Bound<PyAny>) -> PyResult<Json> {
    let mut walk = Walk { interrupt: None };
    Encoder::run(root, |encoder| walk.value(encoder, value)).map_err(|error| {
        walk.interrupt.unwrap_or_else(|| crate::decode::raise(value.py(), &error.into()))
    })
}

struct Walk {
    /// A `KeyboardInterrupt` or the like, raised while Python code converted a value.
    interrupt: Option<PyErr>,
}

impl Walk {
    fn value(&mut self, encoder: &mut Encoder, value: &Bound<PyAny>) -> Result<(), Unencodable> {
        if let Ok(string) = value.cast_exact::<PyString>() {
            encoder.string(&string.to_cow().map_err(|_| Unencodable::invalid_text())?)
        } else if let Ok(int) = value.cast_exact::<PyInt>() {
            match int.extract() {
                Ok(small) => encoder.int(small),
                Err(_) => encoder.big_int(
                    &int.str().map_err(|_| Unencodable::new("has too many digits"))?.to_string(),
                ),
            }
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            encoder.object(|encoder| {
                dict.iter().try_for_each(|(key, value)| self.member(encoder, &key, &value))
            })
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            let mut items = list.iter().enumerate();
            encoder.array(|encoder| {
                items.try_for_each(|(index, item)| {
                    encoder.item(index, |encoder| self.value(encoder, &item))
                })
            })
        } else if let Ok(float) = value.cast_exact::<PyFloat>() {
            encoder.float(float.value())
        } else if let Ok(bool) = value.cast_exact::<PyBool>() {
            encoder.bool(bool.is_true())
        } else if value.is_none() {
            encoder.null()
        } else {
            let plain = self.plain("plain_value", value)?;
            self.value(encoder, &plain)
        }
    }

    fn member(
        &mut self,
        encoder: &mut Encoder,
        key: &Bound<PyAny>,
        value: &Bound<PyAny>,
    ) -> Result<(), Unencodable> {
        let Ok(name) = key.cast_exact::<PyString>() else {
            let key = self.plain("plain_key", key)?;
            return self.member(encoder, &key, value);
        };
        let name = name.to_cow().map_err(|_| Unencodable::invalid_text())?;
        encoder.member(&name, |encoder| self.value(encoder, value))
    }

    /// Asks `_values.py` for the exact built-in value that stands for this one.
    fn plain<'py>(
        &mut self,
        function: &str,
        value: &Bound<'py, PyAny>,
    ) -> Result<Bound<'py, PyAny>, Unencodable> {
        static VALUES: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
        let py = value.py();
        let module =
            VALUES.get_or_try_init(py, || py.import("steadycall._values").map(Bound::unbind));
        module.and_then(|module| module.bind(py).call_method1(function, (value,))).map_err(
            |error| {
                let name = value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
                if error.is_instance_of::<pyo3::exceptions::PyArithmeticError>(py) {
                    return Unencodable::not_finite();
                }
                self.interrupt = (!error.is_instance_of::<PyException>(py)).then_some(error);
                Unencodable::unsupported(&name)
            },
        )
    }
}
