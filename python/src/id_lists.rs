//! Converts ids to and from Python lists of `int`. The fast paths use `static_ints`, and give the
//! same values as the general paths.

#![allow(unsafe_code)]

use corebpe::internal::memory;
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::{PyList, PySlice, PyString};

use crate::errors::IntoPython;
use crate::objects::{Any, type_name};
use crate::static_ints::Ints;
use crate::{callbacks, results};

/// The number of ids between checks for Ctrl-C.
const STRETCH: usize = 256 << 10;

pub fn to_list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let Some(ints) = Ints::get(py) else {
        return results::list(py, ids, |&id| results::int(py, id as usize));
    };
    // SAFETY: each index is below the list's length, and its slot gets a new reference. The list is
    // returned only once it is full. A signal handler could find it earlier through the garbage
    // collector, so it is not tracked while one may run. After an error it is dropped, and Python can
    // free a list that is not tracked or still has null items.
    unsafe {
        let list = callbacks::unfilled_list(py, ids.len())?;
        let items = (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item;
        let checks_signals = ids.len() > STRETCH;
        if checks_signals {
            ffi::PyObject_GC_UnTrack(list.as_ptr().cast());
        }
        for (first, ids) in (0..).step_by(STRETCH).zip(ids.chunks(STRETCH)) {
            if first > 0 {
                callbacks::check_signals(py)?;
            }
            ints.write_references(
                py,
                ids,
                std::slice::from_raw_parts_mut(items.add(first), ids.len()),
            )?;
        }
        if checks_signals {
            ffi::PyObject_GC_Track(list.as_ptr().cast());
        }
        Ok(list)
    }
}

/// Replaces a number that is no id, such as the -100 in training labels. No token has this id.
pub const PADDING: u32 = u32::MAX;

/// Which of the numbers that cannot be ids are read as [`PADDING`]. The others are errors.
#[derive(Clone, Copy, PartialEq)]
pub enum NonIds {
    None,
    Negative,
    All,
}

impl NonIds {
    pub fn stands_for_one(self, id: u32) -> bool {
        id == PADDING && self != Self::None
    }
}

/// Reads ids from any iterable of integers.
pub fn extract(source: Any<'_, '_>, non_ids: NonIds) -> PyResult<Vec<u32>> {
    let mut ids = Vec::new();
    append(source, non_ids, &mut ids).map(|()| ids)
}

fn append(source: Any<'_, '_>, non_ids: NonIds, ids: &mut Vec<u32>) -> PyResult<()> {
    let before = ids.len();
    if let Ok(list) = source.cast_exact::<PyList>() {
        if append_plain_list(list, ids)? {
            return Ok(());
        }
        ids.truncate(before);
    } else if source.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("expected a list of ids, not a str"));
    } else if callbacks::attribute(source, "tolist")?.is_some() {
        return append_array(source, non_ids, ids);
    }
    for item in callbacks::enumerate(source)? {
        let id = extract_or_padding(&item?.1, non_ids, Some(ids.len()))?;
        memory::push(ids, id).into_python()?;
    }
    Ok(())
}

/// Reads an array or a tensor through `tolist`, which is much faster than iterating over it. Ctrl-C
/// cannot interrupt `tolist`, so a long array is converted in slices.
fn append_array(array: Any<'_, '_>, non_ids: NonIds, ids: &mut Vec<u32>) -> PyResult<()> {
    let py = array.py();
    let len = callbacks::call_method(array, "__len__").and_then(|len| len.extract()).unwrap_or(0);
    if len <= STRETCH {
        return append(&callbacks::call_method(array, "tolist")?, non_ids, ids);
    }
    (0..len as isize).step_by(STRETCH).try_for_each(|start| {
        callbacks::check_signals(py)?;
        let slice = callbacks::item(array, &PySlice::new(py, start, start + STRETCH as isize, 1))?;
        append(&callbacks::call_method(&slice, "tolist")?, non_ids, ids)
    })
}

/// [`extract`] for each row.
pub fn extract_rows(rows: Any<'_, '_>, non_ids: NonIds) -> PyResult<Vec<Vec<u32>>> {
    let (py, mut extracted) = (rows.py(), Vec::new());
    for row in callbacks::enumerate(rows)? {
        let (index, row) = row?;
        callbacks::check_signals(py)?;
        let ids = extract(&row, non_ids).map_err(|error| {
            PyErr::from_type(
                error.get_type(py),
                format!("item {index} of the batch: {}", error.value(py)),
            )
        })?;
        memory::push(&mut extracted, ids).into_python()?;
    }
    Ok(extracted)
}

pub fn extract_one(item: Any<'_, '_>) -> PyResult<u32> {
    extract_or_padding(item, NonIds::None, None)
}

pub fn extract_or_padding(
    item: Any<'_, '_>,
    non_ids: NonIds,
    position: Option<usize>,
) -> PyResult<u32> {
    let place = || position.map_or(String::new(), |position| format!(" at position {position}"));
    let number = callbacks::index(item).map_err(|error| {
        match error.is_instance_of::<PyTypeError>(item.py()) {
            true => PyTypeError::new_err(format!(
                "the id{} is a {}, not an int",
                place(),
                type_name(item)
            )),
            false => error,
        }
    })?;
    let remedy = match number.extract::<i64>() {
        Ok(id @ 0..=0xffff_ffff) => return Ok(id as u32),
        _ if non_ids == NonIds::All => return Ok(PADDING),
        Ok(..0) if non_ids == NonIds::Negative => return Ok(PADDING),
        Ok(..0) => "; if it is padding, as in labels, decode with skip_padding=True",
        _ => "",
    };
    Err(PyOverflowError::new_err(format!(
        "id {number}{} is not in the vocabulary{remedy}",
        place()
    )))
}

/// The fast path, for a list of plain non-negative `int`s. It needs no reference counting and no
/// exception check for each item.
///
/// Returns `false` if an item is anything else, or if this Python has no static `int`s. The caller
/// must then discard whatever was appended.
fn append_plain_list(list: &Bound<'_, PyList>, ids: &mut Vec<u32>) -> PyResult<bool> {
    let Some(ints) = Ints::get(list.py()) else { return Ok(false) };
    let mut done = 0;
    while done < list.len() {
        if done > 0 {
            callbacks::check_signals(list.py())?;
        }
        let is_plain = with_critical_section(list, || {
            let len = list.len().saturating_sub(done).min(STRETCH);
            memory::reserve(ids, list.len().saturating_sub(done))?;
            // SAFETY: the list's item array holds live objects, and it has at least `len` of them
            // from index `done` on. The list cannot change meanwhile: it is locked, and reading an
            // `int` runs no Python code.
            <corebpe::Result<_>>::Ok(
                len == 0
                    || unsafe {
                        let items = (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item;
                        ints.append_values(std::slice::from_raw_parts(items.add(done), len), ids)
                    },
            )
        });
        if !is_plain.into_python()? {
            return Ok(false);
        }
        done += STRETCH;
    }
    Ok(true)
}
