//! `Encoding.encode` and `Encoding.encode_ordinary`. On a short text, a Python method in front of these
//! would take a tenth of the time, so they are put into that class themselves.
//!
//! pyo3 can add methods only to its own classes, and stored pickles need `Encoding` to be a plain one. So
//! they are declared as functions of a module. To CPython those are the same as methods, with the module
//! in the place of `self`.

#![allow(unsafe_code)]

use std::ffi::CString;

use corebpe::SpecialPolicy;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyList, PyString, PyType};

use super::core_bpe::CoreBPE;
use crate::arguments::at_least;
use crate::callbacks;
use crate::keys::key;
use crate::objects::Any;

/// An argument that may be left out, which is not the same as passing `None`.
struct Passed<'py>(Option<Bound<'py, PyAny>>);

impl<'py> FromPyObject<'_, 'py> for Passed<'py> {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Some(value.to_owned())))
    }
}

impl Passed<'_> {
    fn is_true(&self) -> PyResult<bool> {
        self.0.as_ref().map_or(Ok(false), callbacks::is_true)
    }
}

fn core_of<'py>(encoding: Any<'_, 'py>) -> PyResult<Bound<'py, CoreBPE>> {
    Ok(callbacks::get_attribute(encoding, key!(encoding.py(), "_core_bpe"))?.cast_into()?)
}

#[pyfunction(pass_module)]
#[pyo3(signature = (text, *, add_special_tokens=Passed(None)))]
fn encode_ordinary<'py>(
    encoding: &Bound<'py, PyModule>,
    text: &Bound<'py, PyString>,
    add_special_tokens: Passed<'py>,
) -> PyResult<Bound<'py, PyList>> {
    let (core, adds) = (core_of(encoding.as_any())?, add_special_tokens.is_true()?);
    core.get().list_of_ids(text, &SpecialPolicy::AS_TEXT, None, adds)
}

#[pyfunction(pass_module)]
#[pyo3(signature = (text, *, allowed_special=None, disallowed_special=Passed(None), max_tokens=None, add_special_tokens=Passed(None)))]
fn encode<'py>(
    encoding: &Bound<'py, PyModule>,
    text: &Bound<'py, PyString>,
    allowed_special: Option<Any<'_, 'py>>,
    disallowed_special: Passed<'py>,
    max_tokens: Option<Any<'_, 'py>>,
    add_special_tokens: Passed<'py>,
) -> PyResult<Bound<'py, PyList>> {
    let (core, adds) = (core_of(encoding.as_any())?, add_special_tokens.is_true()?);
    let (core, disallowed) = (core.get(), disallowed_special.0.as_ref());
    let Some(max_tokens) = max_tokens else {
        let policy = match (allowed_special, disallowed) {
            (None, None) => SpecialPolicy::REFUSE,
            _ => {
                core.policy_for(text, allowed_special, disallowed.or(Some(key!(text.py(), "all"))))?
            }
        };
        return core.list_of_ids(text, &policy, None, adds);
    };
    let max_tokens = at_least(0, "max_tokens", max_tokens)? as usize;
    if disallowed_special.is_true()? {
        core.encode_to_tiktoken_buffer(text, allowed_special, disallowed, false)?;
    }
    core.list_of_ids(text, &core.policy_for(text, allowed_special, None)?, Some(max_tokens), adds)
}

/// Replaces the two methods of `class`, and keeps their docstrings.
#[pyfunction(pass_module, signature = (class, /))]
pub fn implement_encode(module: &Bound<'_, PyModule>, class: &Bound<'_, PyType>) -> PyResult<()> {
    let special = "allowed_special=(), disallowed_special='all', max_tokens=None, ";
    replace_method(class, &wrap_pyfunction!(encode, module)?, special)?;
    replace_method(class, &wrap_pyfunction!(encode_ordinary, module)?, "")
}

fn replace_method(
    class: &Bound<'_, PyType>,
    function: &Bound<'_, PyCFunction>,
    keywords: &str,
) -> PyResult<()> {
    let name = function.getattr("__name__")?.cast_into::<PyString>()?;
    let doc =
        class.getattr(&name)?.getattr("__doc__")?.extract::<Option<String>>()?.unwrap_or_default();
    // `inspect.signature` reads the first line.
    let doc = format!("{name}($self, /, text, *, {keywords}add_special_tokens=False)\n--\n\n{doc}");
    // SAFETY: `function` is a C function, whose definition is static. The copy and its docstring are
    // leaked, so they outlive the method. The function treats its first argument as any object.
    let method = unsafe {
        let definition = *(*function.as_ptr().cast::<ffi::PyCFunctionObject>()).m_ml;
        let definition =
            Box::new(ffi::PyMethodDef { ml_doc: CString::new(doc)?.into_raw(), ..definition });
        let method = ffi::PyDescr_NewMethod(class.as_type_ptr(), Box::into_raw(definition));
        Bound::from_owned_ptr_or_err(class.py(), method)?
    };
    class.setattr(name, method)
}
