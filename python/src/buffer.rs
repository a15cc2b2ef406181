//! Hands a vector to Python through the buffer protocol, without a copy.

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
    /// Atomic only so that the class can be shared between threads; it never changes.
    start: AtomicPtr<c_void>,
    bytes: usize,
    /// The vector that `start` points into. Rust never touches its items again.
    _owner: Box<dyn Any + Send + Sync>,
}

impl Buffer {
    /// Moving a vector, as into its `owner`, leaves its items where they are.
    fn new<T, Owner: Any + Send + Sync>(
        mut numbers: Vec<T>,
        owner: impl FnOnce(Vec<T>) -> Owner,
    ) -> Self {
        numbers.shrink_to_fit();
        let (start, bytes) = (numbers.as_mut_ptr().cast(), size_of_val(numbers.as_slice()));
        Self { start: AtomicPtr::new(start), bytes, _owner: Box::new(owner(numbers)) }
    }

    /// As `uint32`.
    pub fn of_ids(ids: Vec<u32>) -> Self {
        Self::new(ids, Recycled)
    }

    pub fn of_int64(numbers: Vec<i64>) -> Self {
        Self::new(numbers, std::convert::identity)
    }

    pub fn of_batch(batch: EncodedBatch) -> (Self, Self) {
        let (ids, offsets) = batch.into_parts();
        (Self::of_ids(ids), Self::of_int64(offsets.into_iter().map(|at| at as i64).collect()))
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
        // SAFETY: `view` comes from Python. It takes a reference to `this`, which owns the bytes,
        // and they are plain integers, for which whatever Python writes is valid.
        let status =
            unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, bytes as isize, 0, flags) };
        if status == 0 { Ok(()) } else { Err(PyErr::fetch(this.py())) }
    }
}
