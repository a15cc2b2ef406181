//! Checks the plain arguments of a call. An error names the argument as the caller spelled it.

use corebpe::{Side, Truncation};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::callbacks;
use crate::objects::Any;

/// Checks that `value` is a whole number of at least `least`, and returns it as a plain `int`. The
/// result is capped at `sys.maxsize`. No real text has that many tokens.
#[pyfunction]
pub fn at_least(least: isize, name: &str, value: Any<'_, '_>) -> PyResult<isize> {
    let number = callbacks::index(value).map_err(|_| {
        PyTypeError::new_err(format!("{name} is {value:?}; it must be a whole number"))
    })?;
    if number.lt(least)? {
        return Err(PyValueError::new_err(format!(
            "{name} is {number}; here it must be {least} or more"
        )));
    }
    Ok(number.extract().unwrap_or(isize::MAX))
}

pub fn side_named(argument: &str, name: &str) -> PyResult<Side> {
    match name {
        "left" => Ok(Side::Left),
        "right" => Ok(Side::Right),
        _ => Err(PyValueError::new_err(format!(
            "{argument} is {name:?}; it must be \"left\" or \"right\""
        ))),
    }
}

pub fn truncation_named(name: &str) -> PyResult<Truncation> {
    match name {
        "longest_first" => Ok(Truncation::LongestFirst),
        "only_first" => Ok(Truncation::OnlyFirst),
        "only_second" => Ok(Truncation::OnlySecond),
        _ => Err(PyValueError::new_err(format!(
            "truncation is {name:?}; it must be \"longest_first\", \"only_first\" or \"only_second\""
        ))),
    }
}

/// Reads one of the crate's structs of options, from keywords that the package wrote as JSON.
pub fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let wrong = |what: &str, cause| PyValueError::new_err(format!("{what} is wrong: {cause}"));
    let keywords: Map<_, Value> =
        serde_json::from_str(json).map_err(|cause| wrong("an option", cause))?;
    // serde does not say which field is wrong. Each has a default, so each can be tried alone.
    for (name, value) in &keywords {
        T::deserialize(json!({ name: value })).map_err(|cause| wrong(name, cause))?;
    }
    T::deserialize(keywords).map_err(|cause| wrong("an option", cause))
}
