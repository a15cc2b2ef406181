//! Parses `"left"` or `"right"` as a [`Side`].

use corebpe::Side;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub fn side_named(argument: &str, name: &str) -> PyResult<Side> {
    match name {
        "left" => Ok(Side::Left),
        "right" => Ok(Side::Right),
        _ => Err(PyValueError::new_err(format!(
            "{argument} is {name:?}; it must be \"left\" or \"right\""
        ))),
    }
}
