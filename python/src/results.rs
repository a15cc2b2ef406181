//! Builds Python objects for results of any size. If memory runs out, these functions raise
//! `MemoryError`. pyo3's own constructors would panic.

#![allow(unsafe_code)]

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
