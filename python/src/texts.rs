//! Borrows the characters of Python strings in place, at 1, 2 or 4 bytes each.
//!
//! Asking Python for UTF-8 instead would do all the conversion on one thread. It would also leave a
//! UTF-8 copy cached in each string.

#![allow(unsafe_code)]

use corebpe::Text;
use corebpe::internal::memory;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::string::PyStringData;
use pyo3::types::{PyBytes, PyFloat, PyList, PyString, PyTuple};

use crate::callbacks;
use crate::errors::IntoPython;
use crate::objects::type_name;

/// Strings are immutable, so the result may be read without the GIL while `string` is held.
pub fn borrow<'a>(string: &'a Bound<'_, PyString>) -> PyResult<Text<'a>> {
    // SAFETY: pyo3 reads a C bit field here, whose layout is the same on every little-endian
    // target, and corebpe builds for no other. The tests cover each of the three forms.
    Ok(match unsafe { string.data() }? {
        // SAFETY: only a string of ASCII has the short header, with its characters right after it.
        PyStringData::Ucs1(units) if has_ascii_header(string, units) => unsafe {
            Text::Utf8(str::from_utf8_unchecked(units))
        },
        PyStringData::Ucs1(units) => Text::Latin1(units),
        PyStringData::Ucs2(units) => Text::Utf16(units),
        PyStringData::Ucs4(units) => Text::Utf32(units),
    })
}

/// This saves a pass over the text, and works where pyo3 has no `PyUnicode_IS_ASCII`.
fn has_ascii_header(string: &Bound<'_, PyString>, units: &[u8]) -> bool {
    units.as_ptr().addr() == string.as_ptr().addr() + size_of::<pyo3::ffi::PyASCIIObject>()
}

/// If so, the text changes when it is converted to UTF-8.
pub fn has_surrogates(text: Text<'_>) -> bool {
    // `fold` has no early exit, so it is vectorized.
    match text {
        Text::Utf16(units) => units.iter().fold(false, |any, &unit| any | (unit >> 11 == 0x1b)),
        Text::Utf32(units) => units.iter().fold(false, |any, &unit| any | (unit >> 11 == 0x1b)),
        _ => false,
    }
}

pub fn borrow_all<'a>(strings: &'a [Bound<'_, PyString>]) -> PyResult<Vec<Text<'a>>> {
    let mut texts = memory::with_capacity(strings.len()).into_python()?;
    for (index, string) in strings.iter().enumerate() {
        callbacks::check_signals_at(string.py(), index)?;
        texts.push(borrow(string)?);
    }
    Ok(texts)
}

/// Collects the strings of any iterable. The returned references keep the strings alive, even if
/// the iterable is changed or freed.
pub fn collect<'py>(batch: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    if batch.is_instance_of::<PyString>() || batch.is_instance_of::<PyBytes>() {
        return Err(PyTypeError::new_err(format!(
            "expected a list of texts, not one {}; pass [text], or call the method for one text",
            type_name(batch)
        )));
    }
    if !batch.is_exact_instance_of::<PyList>() {
        let has = |name| callbacks::attribute(batch, name).map(|found| found.is_some());
        if has("keys")? && !has("dtype")? || has("column_names")? {
            let kind = type_name(batch);
            return Err(PyTypeError::new_err(format!(
                "expected a list of texts, not a {kind}; pass one of its columns"
            )));
        }
        if has("null_count")? && has("to_pylist")? {
            return Err(PyTypeError::new_err(
                "expected a list of texts; for an Arrow column, call encode_arrow",
            ));
        }
    }
    let mut strings = Vec::new();
    for item in callbacks::enumerate(batch)? {
        let (index, item) = item?;
        let string = item.cast_into().map_err(|wrong| not_a_text(&wrong.into_inner(), index))?;
        memory::push(&mut strings, string).into_python()?;
    }
    Ok(strings)
}

fn not_a_text(item: &Bound<'_, PyAny>, index: usize) -> PyErr {
    if item.is_instance_of::<PyTuple>() {
        return PyTypeError::new_err(format!(
            "the text at index {index} is a tuple, not a str; for pairs, pass text_pairs"
        ));
    }
    let found = match item.cast::<PyFloat>() {
        _ if item.is_none() => "None".to_owned(),
        Ok(number) if number.value().is_nan() => "NaN".to_owned(),
        _ => format!("of type {}", type_name(item)),
    };
    PyTypeError::new_err(format!(
        "the text at index {index} is {found}, not a str; drop such rows, or replace them with \"\""
    ))
}
