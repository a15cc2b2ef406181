//! Borrows the strings of Arrow arrays, through the Arrow PyCapsule interface. No text is copied.
//! Every offset is checked, and every string is checked to be valid UTF-8.

#![allow(unsafe_code)]

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::{ArrayRef, make_array};
use arrow_data::ArrayData;
use arrow_schema::ArrowError;
use corebpe::Text;
use corebpe::internal::memory;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::IntoPython;
use crate::{call, callbacks};

/// Takes over an array. Arrow's safe accessors trust its offsets, so those are validated first.
pub fn import(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let (py, capsules) = (array.py(), callbacks::call_method(array, "__arrow_c_array__")?);
    let (schema, array): (Bound<'_, PyCapsule>, Bound<'_, PyCapsule>) = capsules.extract()?;
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: the interface guarantees that capsules with these names hold these structs, and
    // `capsules` keeps them alive. `from_raw` moves the array out and leaves an empty one, so its
    // capsule does not release it a second time.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    let checked = |data: ArrayData| py.detach(|| validate(&data)).map(|()| make_array(data));
    data.and_then(checked).map_err(|cause| {
        PyValueError::new_err(format!("This Arrow column is damaged ({cause}); make it again"))
    })
}

/// Like `validate_full`, but allows a null in a field that is declared to have none, as pyarrow does.
fn validate(data: &ArrayData) -> Result<(), ArrowError> {
    data.validate()?;
    data.validate_values()?;
    data.child_data().iter().try_for_each(validate)
}

/// Borrows every row of `arrays` as a text. A null becomes an empty text.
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
