//! Borrows the strings of Arrow arrays, through the Arrow PyCapsule interface. No text is copied,
//! and every string is checked to be valid UTF-8.

#![allow(unsafe_code)]

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::{ArrayRef, make_array};
use corebpe::Text;
use corebpe::internal::memory;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::IntoPython;
use crate::{call, callbacks};

pub fn import(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let capsules = callbacks::call_method(array, "__arrow_c_array__")?;
    let (schema, array): (Bound<'_, PyCapsule>, Bound<'_, PyCapsule>) = capsules.extract()?;
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: the interface guarantees that capsules with these names hold these structs, and
    // `capsules` keeps them alive. `from_raw` moves the array out and leaves an empty one, so its
    // capsule does not release it a second time.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    data.map(make_array).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Borrows every row of `arrays` as a text. A null becomes an empty text. The arrays' offsets must
/// have been validated, which `as_bytes` in `_arrow.py` does.
pub fn borrow_all(arrays: &[ArrayRef]) -> PyResult<Vec<Text<'_>>> {
    /// The number of bytes between checks for Ctrl-C.
    const STRETCH: usize = 32 << 20;
    let rows = arrays.iter().map(|array| array.len()).sum();
    let (mut texts, mut unchecked) = (memory::with_capacity(rows).into_python()?, 0);
    for array in arrays {
        let rows: Box<dyn Iterator<Item = Option<&[u8]>>> = if let Some(rows) =
            array.as_binary_opt::<i32>()
        {
            Box::new(rows.iter())
        } else if let Some(rows) = array.as_binary_opt::<i64>() {
            Box::new(rows.iter())
        } else if let Some(rows) = array.as_binary_view_opt() {
            Box::new(rows.iter())
        } else {
            return Err(PyTypeError::new_err(format!("expected bytes, not {}", array.data_type())));
        };
        for row in rows {
            unchecked += size_of::<Text<'_>>() + row.map_or(0, <[u8]>::len);
            if unchecked > STRETCH {
                unchecked = call::signals().map(|()| 0)?;
            }
            // Arrow leaves it to producers to check their strings, and not all of them do.
            texts.push(Text::Utf8(simdutf8::basic::from_utf8(row.unwrap_or_default()).map_err(
                |_| {
                    let index = texts.len();
                    PyValueError::new_err(format!("the text at index {index} is not valid UTF-8"))
                },
            )?));
        }
    }
    Ok(texts)
}
