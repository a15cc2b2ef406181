//! Converts Python objects to the values of a conversation.

use corebpe::chat::Data;
use corebpe::internal::{memory, too_deep, too_large};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};

use crate::errors::IntoPython;
use crate::objects::{Any, type_name};
use crate::{callbacks, texts};

pub struct Converter<'a, 'py> {
    /// `simplified` in `_data/chat_values.py`. It gives any other object in one of JSON's types, or else
    /// its type.
    simplify: Any<'a, 'py>,
    /// About how many bytes have been converted.
    pub size: usize,
    steps: usize,
}

impl<'a, 'py> Converter<'a, 'py> {
    pub fn new(simplify: Any<'a, 'py>) -> Self {
        Self { simplify, size: 0, steps: 0 }
    }

    pub fn data(&mut self, object: Any<'_, 'py>) -> PyResult<Data<'static>> {
        self.nested(object, 0)
    }

    pub fn messages(&mut self, messages: Any<'_, 'py>) -> PyResult<Vec<Data<'static>>> {
        let Data::List(converted) = self.data(messages)? else {
            let kind = type_name(messages);
            return Err(PyTypeError::new_err(format!("expected a list of messages, not a {kind}")));
        };
        Ok(converted)
    }

    fn nested(&mut self, object: Any<'_, 'py>, depth: usize) -> PyResult<Data<'static>> {
        self.steps += 1;
        callbacks::check_signals_at(object.py(), self.steps)?;
        // Its list may be copied as it grows.
        memory::expect(2 * size_of::<Data<'_>>()).into_python()?;
        Ok(if depth > Data::MAX_DEPTH {
            return Err(too_deep()).into_python();
        } else if let Ok(text) = object.cast::<PyString>() {
            self.text(text)?.into()
        } else if let Ok(dict) = object.cast::<PyDict>() {
            // Converting a value may run Python code, which could change the dict.
            let fields = Vec::from_iter(dict.iter()).into_iter().map(|(key, value)| {
                let key = key.cast::<PyString>().map_err(|_| not_a_key(&key))?;
                Ok((self.text(key)?.into(), self.nested(&value, depth + 1)?))
            });
            Data::Object(fields.collect::<PyResult<_>>()?)
        } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            let items = callbacks::enumerate(object)?.map(|item| self.nested(&item?.1, depth + 1));
            Data::List(items.collect::<PyResult<_>>()?)
        } else if object.is_none() {
            Data::Null
        } else if let Ok(flag) = object.cast::<PyBool>() {
            flag.is_true().into()
        } else if object.is_instance_of::<PyInt>() {
            Data::Integer(
                object.extract().map_err(|_| too_large(&object.to_string())).into_python()?,
            )
        } else if let Ok(number) = object.cast::<PyFloat>() {
            Data::Float(number.value())
        } else {
            let arguments = (object,).into_pyobject(object.py())?;
            let simpler = callbacks::call_with(self.simplify, arguments.as_any())?;
            match simpler.cast::<PyType>() {
                Ok(kind) => Data::Opaque(kind.name()?.to_string()),
                Err(_) => self.nested(&simpler, depth + 1)?,
            }
        })
    }

    fn text(&mut self, text: &Bound<'_, PyString>) -> PyResult<String> {
        let mut buffer = Vec::new();
        let text = texts::borrow(text)?.try_to_utf8(&mut buffer).into_python()?;
        self.size += text.len() + size_of::<Data<'_>>();
        memory::expect(text.len()).into_python()?;
        Ok(text.to_owned())
    }
}

fn not_a_key(key: Any<'_, '_>) -> PyErr {
    PyValueError::new_err(format!(
        "a dict has a key of type {}; make its keys strings",
        type_name(key)
    ))
}
