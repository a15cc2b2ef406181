//! Borrows the characters of Python strings in the form that Python keeps them.
//! Asking Python for UTF-8 instead would convert on one thread, and keep the copy in each string.

#![allow(unsafe_code)]

use corebpe::Text;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::string::PyStringData;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::call::check_signals_sometimes;
use crate::type_name;

/// Strings are immutable, so the result may be read without the GIL while `string` is held.
pub fn borrow<'a>(string: &'a Bound<'_, PyString>) -> PyResult<Text<'a>> {
    // SAFETY: pyo3 reads a C bit field here, whose layout is the same on every little-endian
    // target, and corebpe builds for no other. The tests cover each of the three forms.
    Ok(match unsafe { string.data() }? {
        PyStringData::Ucs1(units) => Text::Latin1(units),
        PyStringData::Ucs2(units) => Text::Utf16(units),
        PyStringData::Ucs4(units) => Text::Utf32(units),
    })
}

/// The string as UTF-8: at no cost if it is ASCII, and otherwise converted into `buffer`.
pub fn utf8<'a>(string: &'a Bound<'_, PyString>, buffer: &'a mut Vec<u8>) -> PyResult<&'a str> {
    match string.py().get_type::<PyString>().call_method1("isascii", (string,))?.is_truthy()? {
        true => string.to_str(),
        false => Ok(borrow(string)?.to_utf8(buffer)),
    }
}

pub fn borrow_all<'a>(strings: &'a [Bound<'_, PyString>]) -> PyResult<Vec<Text<'a>>> {
    strings.iter().map(borrow).collect()
}

/// The strings of any iterable. Holding them here keeps them alive whatever becomes of it.
pub fn collect<'py>(batch: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    if batch.is_instance_of::<PyString>() || batch.is_instance_of::<PyBytes>() {
        return Err(PyTypeError::new_err(format!(
            "expected a list of texts, not one {}; pass [text], or call the method for one text",
            type_name(batch)
        )));
    }
    if !batch.is_exact_instance_of::<PyList>() {
        if batch.hasattr("keys")? && !batch.hasattr("dtype")? || batch.hasattr("column_names")? {
            let kind = type_name(batch);
            return Err(PyTypeError::new_err(format!(
                "expected a list of texts, not a {kind}; pass one of its columns"
            )));
        }
        if batch.hasattr("null_count")? && batch.hasattr("to_pylist")? {
            return Err(PyTypeError::new_err(
                "expected a list of texts; for an Arrow column, call encode_arrow",
            ));
        }
    }
    let mut strings = Vec::new();
    for (index, item) in batch.try_iter()?.enumerate() {
        check_signals_sometimes(batch.py(), index)?;
        strings.push(item?.cast_into().map_err(|wrong| not_a_text(&wrong.into_inner(), index))?);
    }
    Ok(strings)
}

fn not_a_text(item: &Bound<'_, PyAny>, index: usize) -> PyErr {
    let found = match item.extract::<f64>() {
        _ if item.is_none() => "None".to_owned(),
        Ok(number) if number.is_nan() => "NaN".to_owned(),
        _ => format!("of type {}", type_name(item)),
    };
    PyTypeError::new_err(format!(
        "the text at index {index} is {found}, not a str; drop such rows, or replace them with \"\""
    ))
}
