//! Builds Python objects for results of any size. If memory runs out, these functions raise
//! `MemoryError`. pyo3's own constructors would panic.

#![allow(unsafe_code)]

use std::ops::Range;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::callbacks;

pub fn bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: the thread is attached, and the result is a new `bytes` or an error.
    unsafe {
        let made = ffi::PyBytes_FromStringAndSize(bytes.as_ptr().cast(), bytes.len() as isize);
        Ok(Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked())
    }
}

pub fn string<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, text.as_bytes())
}

/// The characters of `text` at these indexes.
pub fn substring<'py>(
    text: &Bound<'py, PyString>,
    at: Range<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the thread is attached, and `text` is a live string. The function checks the indexes,
    // and its result is a new reference or an error.
    unsafe {
        let made = ffi::PyUnicode_Substring(text.as_ptr(), at.start as isize, at.end as isize);
        Bound::from_owned_ptr_or_err(text.py(), made)
    }
}

/// A list of `(start, end)` tuples. Where a span starts as the one before it ends, the two share
/// that `int`. Padding may be most of a row, so all that are `(0, 0)` share one tuple.
pub fn spans(
    py: Python<'_>,
    spans: impl IntoIterator<Item = Range<usize>>,
) -> PyResult<Bound<'_, PyList>> {
    let (mut last_end, mut last_int) = (0, int(py, 0)?);
    let nothing = callbacks::pair(last_int.clone(), last_int.clone())?;
    list(py, spans, |span| {
        if span == (0..0) {
            return Ok(nothing.clone());
        }
        let start = if span.start == last_end { last_int.clone() } else { int(py, span.start)? };
        (last_end, last_int) = (span.end, int(py, span.end)?);
        callbacks::pair(start, last_int.clone())
    })
}

/// `items * times`
pub fn repeated<'py>(items: &Bound<'py, PyList>, times: usize) -> PyResult<Bound<'py, PyList>> {
    Ok(callbacks::multiply(items, &int(items.py(), times)?)?.cast_into()?)
}

pub fn int(py: Python<'_>, number: usize) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the thread is attached, and the result is a new reference or an error.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromSize_t(number)) }
}

/// Builds a list by calling `convert` on each item. Ctrl-C stops it.
pub fn list<'py, Item, Made>(
    py: Python<'py>,
    items: impl IntoIterator<Item = Item>,
    mut convert: impl FnMut(Item) -> PyResult<Bound<'py, Made>>,
) -> PyResult<Bound<'py, PyList>> {
    const ITEMS_PER_CHECK: usize = 16;
    // SAFETY: an empty list has no item to set.
    let list = unsafe { callbacks::unfilled_list(py, 0) }?;
    for (index, item) in items.into_iter().enumerate() {
        if index % ITEMS_PER_CHECK == 0 {
            callbacks::check_signals(py)?;
        }
        list.append(convert(item)?.into_any())?;
    }
    Ok(list)
}
