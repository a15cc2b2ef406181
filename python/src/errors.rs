//! Converts Rust errors to Python exceptions. Each has the type that tiktoken raises in the same
//! case.

use std::error::Error as _;
use std::io;

use corebpe::Error;
use pyo3::exceptions::{
    PyFileExistsError, PyKeyError, PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError,
};
use pyo3::prelude::*;

pub trait IntoPython<T> {
    fn into_python(self) -> PyResult<T>;
}

impl<T> IntoPython<T> for corebpe::Result<T> {
    fn into_python(self) -> PyResult<T> {
        self.map_err(|error| exception(&error))
    }
}

pub fn exception(error: &Error) -> PyErr {
    match error.root_cause() {
        Error::UnknownEncoding { name, advice } => {
            PyValueError::new_err(format!("Unknown encoding {name}; {advice}"))
        }
        Error::UnknownId { .. } => PyKeyError::new_err(error.to_string()),
        Error::Io(cause) => match errno(cause) {
            // Given an errno, `OSError` picks the subclass itself, such as `FileNotFoundError`.
            Some(number) => PyOSError::new_err((number, error.to_string())),
            None => io::Error::new(cause.kind(), error.to_string()).into(),
        },
        Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        Error::Conflict(_) => PyFileExistsError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::RefusedSpecial { token } => match error {
            Error::InItem { index, .. } => disallowed(token, Some(*index)),
            _ => disallowed(token, None),
        },
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// The first errno in the chain of causes. Only Unix gives one, because Windows error codes are not
/// errno values.
fn errno(error: &io::Error) -> Option<i32> {
    let own = error.raw_os_error().filter(|_| cfg!(unix));
    own.or_else(|| errno(error.source()?.downcast_ref()?))
}

pub fn disallowed(token: &str, index: Option<usize>) -> PyErr {
    let text = index.map_or("The text".to_owned(), |index| format!("The text at index {index}"));
    PyValueError::new_err(format!(
        "{text} holds the disallowed special token {token:?}. To get its id, pass \
         allowed_special={{{token:?}}}. To encode it as ordinary text, pass disallowed_special=()."
    ))
}
