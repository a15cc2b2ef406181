//! Helpers for Python objects of any type.

use pyo3::prelude::*;

pub type Any<'a, 'py> = &'a Bound<'py, PyAny>;

/// The name of an object's type, for error messages.
pub fn type_name(object: &Bound<'_, PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "object".to_owned(), |name| name.to_string())
}
