//! Hands a vector to Python through the buffer protocol, without a copy. From then on, only Python
//! reads or writes its items.

#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use corebpe::EncodedBatch;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::spare::Recycled;

/// Writable bytes, for `numpy.frombuffer` and `pyarrow.py_buffer`.
#[pyclass(frozen, module = "corebpe._native")]
pub struct Buffer {
    /// This pointer never changes. It is atomic only to make the class `Send` and `Sync`.
    start: AtomicPtr<c_void>,
    bytes: usize,
    /// The vector that `start` points into. Rust never touches its items again.
    _owner: Box<dyn Any + Send + Sync>,
}

impl Buffer {
    /// `owner` wraps the vector and keeps it alive. `start` stays valid, because moving a vector
    /// does not move its items.
    fn new<T, Owner: Any + Send + Sync>(
        mut numbers: Vec<T>,
        owner: impl FnOnce(Vec<T>) -> Owner,
    ) -> Self {
        numbers.shrink_to_fit();
        let (start, bytes) = (numbers.as_mut_ptr().cast(), size_of_val(numbers.as_slice()));
        Self { start: AtomicPtr::new(start), bytes, _owner: Box::new(owner(numbers)) }
    }

    /// A buffer of `uint32` ids. When Python frees it, its memory may be reused for the next batch.
    pub fn of_ids(ids: Vec<u32>) -> Self {
        Self::new(ids, Recycled)
    }

    pub fn of_int32(numbers: Vec<i32>) -> Self {
        Self::new(numbers, std::convert::identity)
    }

    pub fn of_indexes(indexes: Vec<usize>) -> Self {
        Self::of_int64(indexes.into_iter().map(|at| at as i64).collect())
    }

    pub fn of_int64(numbers: Vec<i64>) -> Self {
        Self::new(numbers, std::convert::identity)
    }

    pub fn of_batch(batch: EncodedBatch) -> (Self, Self) {
        let (ids, offsets) = batch.into_parts();
        (Self::of_ids(ids), Self::of_indexes(offsets))
    }
}

#[pymethods]
impl Buffer {
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let (start, bytes) = (this.get().start.load(Ordering::Relaxed), this.get().bytes);
        // SAFETY: Python passes a valid `view`. The view takes a reference to `this`, which owns
        // the bytes, so they outlive the view. They hold plain integers, so anything that Python
        // writes to them is valid.
        let status =
            unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, bytes as isize, 0, flags) };
        if status == 0 { Ok(()) } else { Err(PyErr::fetch(this.py())) }
    }
}
