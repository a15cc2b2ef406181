//! Ids to and from lists of `int`.

#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::{PyList, PyString};

use crate::type_name;

/// The `int` for each id, made on first use and kept for good. Making and freeing one for every
/// token would cost more than encoding. Pages of this that are never used take no memory.
static INTS: [AtomicPtr<ffi::PyObject>; 1 << 18] = [const { AtomicPtr::new(null_mut()) }; 1 << 18];

pub fn to_list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    // SAFETY: `list` is a new list that nobody else can see yet, and each index is below its
    // length. The second loop gives it a reference to every item; nothing can fail before that.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(ids.len() as isize))?;
        // Locating every `int` before touching any lets the cache misses overlap.
        for (index, &id) in (0..).zip(ids) {
            let kept =
                INTS.get(id as usize).map_or(null_mut(), |kept| kept.load(Ordering::Acquire));
            ffi::PyList_SET_ITEM(list.as_ptr(), index, kept);
            prefetch(kept);
        }
        for (index, &id) in (0..).zip(ids) {
            let kept = ffi::PyList_GET_ITEM(list.as_ptr(), index);
            match kept.is_null() {
                true => ffi::PyList_SET_ITEM(list.as_ptr(), index, new_int(py, id).into_ptr()),
                false => ffi::Py_INCREF(kept),
            }
        }
        Ok(list.cast_into_unchecked())
    }
}

/// Hints that `object`, which may be null, will be read soon.
#[inline(always)]
fn prefetch(_object: *mut ffi::PyObject) {
    // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_object.cast());
    }
}

#[cold]
fn new_int(py: Python<'_>, id: u32) -> Bound<'_, PyAny> {
    let Ok(int) = id.into_pyobject(py);
    if let Some(kept) = INTS.get(id as usize)
        && kept
            .compare_exchange(null_mut(), int.as_ptr(), Ordering::Release, Ordering::Relaxed)
            .is_ok()
    {
        // This is the table's reference.
        std::mem::forget(int.clone());
    }
    int.into_any()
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

/// How an `int` starts in every CPython so far: a word with its sign and size, then its digits.
#[repr(C)]
struct Int {
    object: ffi::PyObject,
    sign_and_size: usize,
    first_digit: u32,
}

/// The `sign_and_size` of a positive `int` of one digit, if a sample is laid out as [`Int`] says.
/// Asking Python for the value of each id would take a fifth of the time of decoding.
fn mark_of_one_digit(py: Python<'_>) -> Option<usize> {
    const SAMPLE: u32 = 0x2345_6789;
    let Ok(sample) = SAMPLE.into_pyobject(py);
    let int = sample.as_ptr().cast::<Int>();
    // SAFETY: `sample` is alive, and whatever its layout, it has at least a size and these 30 bits.
    unsafe { ((*int).first_digit == SAMPLE).then_some((*int).sign_and_size) }
}

/// The usual case, without a reference count or an error check for each item.
fn from_plain_list(list: &Bound<'_, PyList>) -> Option<Vec<u32>> {
    /// Shared `int`s lie all over the heap, so each is asked for this many items early.
    const AHEAD: usize = 32;
    let one_digit = mark_of_one_digit(list.py());
    with_critical_section(list, || {
        let (mut are_all_ids, len) = (true, list.len());
        // SAFETY: each index is below the list's length. The list cannot change meanwhile: it is
        // locked, and reading an exact `int` runs no Python code and raises nothing. A digit is
        // read only from an `int` that says that it has one.
        let read = |index: usize| unsafe {
            let item_at = |index| ffi::PyList_GET_ITEM(list.as_ptr(), index as ffi::Py_ssize_t);
            prefetch(item_at((index + AHEAD).min(len - 1)));
            let item = item_at(index);
            let id = match ffi::PyLong_CheckExact(item) {
                0 => -1,
                _ if Some((*item.cast::<Int>()).sign_and_size) == one_digit => {
                    return (*item.cast::<Int>()).first_digit;
                }
                _ => ffi::PyLong_AsLongAndOverflow(item, &mut 0),
            };
            are_all_ids &= u32::try_from(id).is_ok();
            id as u32
        };
        let ids = (0..len).map(read).collect();
        are_all_ids.then_some(ids)
    })
}
