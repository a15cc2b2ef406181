//! Wrappers for the C API calls that may run Python code, and so may release and retake the GIL.
//!
//! Before Python 3.14, a daemon thread that asks for the GIL during shutdown is ended with
//! `pthread_exit`, which unwinds its stack. If the unwinding reaches one of our frames, the process
//! aborts. These wrappers stop the unwinding and park the thread for ever, as Python 3.14 itself
//! does.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::hint::black_box;
use std::mem::transmute;
use std::path::PathBuf;

use pyo3::exceptions::PyAttributeError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString, PyTuple};

use crate::objects::Any;

type Object = *mut PyObject;

struct ParkOnUnwind;

impl Drop for ParkOnUnwind {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

/// Calls a function of Python's C API, and parks the thread if the call unwinds.
///
/// pyo3 declares these functions as `extern "C"`, which cannot unwind, so the pointer is cast to
/// `extern "C-unwind"`. `black_box` keeps the compiler from seeing the original declaration and
/// removing the guard.
macro_rules! guarded {
    ($function:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {{
        let declared: unsafe extern "C" fn($($kind),*) -> $result = ffi::$function;
        let function = transmute::<
            unsafe extern "C" fn($($kind),*) -> $result,
            unsafe extern "C-unwind" fn($($kind),*) -> $result,
        >(black_box(declared));
        let guard = ParkOnUnwind;
        let result = function($($argument),*);
        std::mem::forget(guard);
        result
    }};
}

/// Declares safe wrappers for C functions that take objects. Each C function must return a new
/// reference, or null with an exception set.
macro_rules! returning_objects {
    ($($(#[$doc:meta])* $visible:vis fn $name:ident($first:ident $(, $other:ident)*) = $function:ident;)*) => {$(
        $(#[$doc])*
        $visible fn $name<'py>($first: Any<'_, 'py> $(, $other: Any<'_, 'py>)*) -> PyResult<Bound<'py, PyAny>> {
            // SAFETY: the thread is attached, and the arguments are alive. The function returns a
            // new reference, or null with an exception set.
            unsafe {
                let result = guarded!(
                    $function($first.as_ptr() => Object $(, $other.as_ptr() => Object)*) -> Object
                );
                Bound::from_owned_ptr_or_err($first.py(), result)
            }
        }
    )*};
}

returning_objects! {
    pub fn get_attribute(object, name) = PyObject_GetAttr;
    /// `function()`
    pub fn call(function) = PyObject_CallNoArgs;
    /// `arguments` must be a tuple.
    pub fn call_with(function, arguments) = PyObject_CallObject;
    fn get_iterator(iterable) = PyObject_GetIter;
    fn get_index(number) = PyNumber_Index;
    fn get_path(path) = PyOS_FSPath;
    pub fn multiply(left, right) = PyNumber_Multiply;
    /// `object[key]`
    pub fn item(object, key) = PyObject_GetItem;
}

pub fn attribute<'py>(object: Any<'_, 'py>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    match get_attribute(object, &PyString::new(object.py(), name)) {
        Err(error) if error.is_instance_of::<PyAttributeError>(object.py()) => Ok(None),
        found => found.map(Some),
    }
}

pub fn call_method<'py>(object: Any<'_, 'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    call(&get_attribute(object, &PyString::new(object.py(), name))?)
}

/// Converts `number` to an `int`, as `operator.index` does.
#[inline]
pub fn index<'py>(number: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    if number.is_instance_of::<PyInt>() { Ok(number.clone()) } else { get_index(number) }
}

pub fn path(path: Any<'_, '_>) -> PyResult<PathBuf> {
    get_path(path)?.extract()
}

pub fn is_true(object: Any<'_, '_>) -> PyResult<bool> {
    // SAFETY: the thread is attached, and `object` is alive.
    let status = unsafe { guarded!(PyObject_IsTrue(object.as_ptr() => Object) -> c_int) };
    if status < 0 { Err(PyErr::fetch(object.py())) } else { Ok(status > 0) }
}

/// Runs the handlers of pending signals. In some Python versions this also runs the garbage
/// collector, and so its finalizers.
pub fn check_signals(py: Python<'_>) -> PyResult<()> {
    // SAFETY: the thread is attached.
    let status = unsafe { guarded!(PyErr_CheckSignals() -> c_int) };
    if status < 0 { Err(PyErr::fetch(py)) } else { Ok(()) }
}

/// [`check_signals`] for a loop with short iterations. `step` is the loop's counter, and only one
/// step in 1024 makes the check.
#[inline]
pub fn check_signals_at(py: Python<'_>, step: usize) -> PyResult<()> {
    const STEPS: usize = 1024;
    if step % STEPS == STEPS - 1 { check_signals(py) } else { Ok(()) }
}

/// Iterates like Python's `enumerate`. It also checks for Ctrl-C, which it yields as an error.
pub fn enumerate<'py>(
    iterable: Any<'_, 'py>,
) -> PyResult<impl Iterator<Item = PyResult<(usize, Bound<'py, PyAny>)>> + use<'py>> {
    let (py, iterator) = (iterable.py(), get_iterator(iterable)?);
    let next = move |index| {
        check_signals_at(py, index)?;
        // SAFETY: the thread is attached, and `iterator` is a live iterator. The result is a new
        // reference, or null if the iterator has ended or raised an exception.
        let item = unsafe {
            Bound::from_owned_ptr_or_opt(
                py,
                guarded!(PyIter_Next(iterator.as_ptr() => Object) -> Object),
            )
        };
        match item {
            Some(item) => Ok(Some((index, item))),
            None => PyErr::take(py).map_or(Ok(None), Err),
        }
    };
    Ok((0..).map(next).map_while(Result::transpose))
}

/// Makes a list of `len` null items. Before Python 3.12, this may start the garbage collector,
/// which can run Python code.
///
/// # Safety
///
/// Python must not be given the list until every item is set. Nor may Python code run meanwhile,
/// unless the garbage collector has stopped tracking the list.
pub unsafe fn unfilled_list(py: Python<'_>, len: usize) -> PyResult<Bound<'_, PyList>> {
    // SAFETY: the thread is attached, and the result is a new list or an error.
    unsafe {
        let list = guarded!(PyList_New(len as isize => isize) -> Object);
        Ok(Bound::from_owned_ptr_or_err(py, list)?.cast_into_unchecked())
    }
}

/// Makes the tuple `(first, second)`. Like [`unfilled_list`], this may start the garbage collector.
pub fn pair<'py>(
    first: Bound<'py, PyAny>,
    second: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyTuple>> {
    // SAFETY: the thread is attached. The new tuple has two empty slots, and each slot takes over
    // one owned reference.
    unsafe {
        let pair =
            Bound::from_owned_ptr_or_err(first.py(), guarded!(PyTuple_New(2 => isize) -> Object))?;
        ffi::PyTuple_SET_ITEM(pair.as_ptr(), 0, first.into_ptr());
        ffi::PyTuple_SET_ITEM(pair.as_ptr(), 1, second.into_ptr());
        Ok(pair.cast_into_unchecked())
    }
}
