//! The keys of dicts, as Python strings that are made once.
//!
//! pyo3's `intern!` and `from_item_all` make theirs under a lock, and let go of the GIL meanwhile. A
//! child that is forked at that moment would wait for the lock for ever. These macros take none.

macro_rules! key {
    ($py:expr, $text:expr) => {{
        static KEY: once_cell::race::OnceBox<Py<pyo3::types::PyString>> =
            once_cell::race::OnceBox::new();
        KEY.get_or_init(|| Box::new(pyo3::types::PyString::intern($py, $text).unbind())).bind($py)
    }};
}

/// Declares a struct that is read from a dict, which has a key for each field.
macro_rules! from_dict {
    (
        $(#[$doc:meta])* $visible:vis struct $name:ident $(<$life:lifetime>)? {
            $($(#[$field_doc:meta])* $field:ident: $kind:ty,)*
        }
    ) => {
        $(#[$doc])* $visible struct $name $(<$life>)? { $($(#[$field_doc])* $field: $kind,)* }

        impl<'py> FromPyObject<'_, 'py> for $name $(<$life>)? {
            type Error = PyErr;

            fn extract(dict: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                Ok(Self { $($field: {
                    let value = dict.get_item($crate::keys::key!(dict.py(), stringify!($field)))?;
                    value.extract::<$kind>().map_err(Into::<PyErr>::into)?
                },)* })
            }
        }
    };
}

pub(crate) use {from_dict, key};
