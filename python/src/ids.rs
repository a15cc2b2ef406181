//! Ids to and from lists of `int`.

#![allow(unsafe_code)]

use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::{PyList, PyString};

use crate::ints::Ints;
use crate::type_name;

pub fn to_list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let Some(ints) = Ints::get(py) else { return PyList::new(py, ids) };
    // SAFETY: `list` is a new list that nobody else can see yet, and each index is below its
    // length. The loop gives it a reference to every item, and cannot fail.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(ids.len() as isize))?;
        let items = (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item;
        for (index, &id) in ids.iter().enumerate() {
            items.add(index).write(ints.new_reference(py, id));
        }
        Ok(list.cast_into_unchecked())
    }
}

/// Stands for a negative number. No token has this id.
pub const PADDING: u32 = u32::MAX;

/// The ids in any iterable of integers. With `has_padding`, negative ones become [`PADDING`].
pub fn extract(ids: &Bound<'_, PyAny>, has_padding: bool) -> PyResult<Vec<u32>> {
    if let Some(ids) = ids.cast_exact::<PyList>().ok().and_then(from_plain_list) {
        return Ok(ids);
    }
    if ids.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("expected a list of ids, not a str"));
    }
    // Arrays and tensors give up their items much faster all at once.
    if let Some(to_list) = ids.getattr_opt("tolist")? {
        return extract(&to_list.call0()?, has_padding);
    }
    let mut extracted = Vec::new();
    for (position, item) in ids.try_iter()?.enumerate() {
        let item = item?;
        let is_padding = has_padding && item.extract::<i64>().is_ok_and(|id| id < 0);
        extracted.push(if is_padding { PADDING } else { extract_one(&item, Some(position))? });
    }
    Ok(extracted)
}

pub fn extract_rows(
    rows: &Bound<'_, PyAny>,
    extract: impl Fn(&Bound<'_, PyAny>) -> PyResult<Vec<u32>>,
) -> PyResult<Vec<Vec<u32>>> {
    let py = rows.py();
    let extract_row = |(index, row): (usize, PyResult<Bound<'_, PyAny>>)| {
        py.check_signals()?;
        extract(&row?).map_err(|error| {
            PyErr::from_type(
                error.get_type(py),
                format!("item {index} of the batch: {}", error.value(py)),
            )
        })
    };
    rows.try_iter()?.enumerate().map(extract_row).collect()
}

pub fn extract_one(item: &Bound<'_, PyAny>, position: Option<usize>) -> PyResult<u32> {
    item.extract().map_err(|error: PyErr| {
        let place = position.map_or(String::new(), |position| format!(" at position {position}"));
        if !error.is_instance_of::<PyOverflowError>(item.py()) {
            return PyTypeError::new_err(format!(
                "the id{place} is a {}, not an int",
                type_name(item)
            ));
        }
        let remedy = match item.lt(0) {
            Ok(true) => "; if it is padding, as in labels, decode with skip_padding=True",
            _ => "",
        };
        PyOverflowError::new_err(format!("id {item}{place} is not in the vocabulary{remedy}"))
    })
}

/// The usual case, without a reference count or an error check for each item.
fn from_plain_list(list: &Bound<'_, PyList>) -> Option<Vec<u32>> {
    let ints = Ints::get(list.py())?;
    with_critical_section(list, || {
        if list.is_empty() {
            return Some(Vec::new());
        }
        // SAFETY: a list that is not empty has an array of that many live objects. It cannot change
        // meanwhile: it is locked, and reading an `int` runs no Python code.
        unsafe {
            let items = (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item;
            ints.values(std::slice::from_raw_parts(items, list.len()))
        }
    })
}
