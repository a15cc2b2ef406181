//! What `from_pretrained` needs: loading a model through a function that downloads its files, and
//! the Hub cache's records of the files that a model lacks.

use std::path::PathBuf;

use corebpe::internal::{CachedModel, ModelFiles, load_model};
use pyo3::prelude::*;

use crate::class::CoreBPE;
use crate::objects::Any;
use crate::{call, callbacks};

/// `fetch(name)` returns the path of a file of the model, or `None` if the model has no such file.
/// The result is `None` if the model has no tokenizer.
#[pyfunction]
pub fn from_model(fetch: Any<'_, '_>) -> PyResult<Option<CoreBPE>> {
    let py = fetch.py();
    let files = ModelFiles::find(|name| {
        let path = callbacks::call_with(fetch, (name,).into_pyobject(py)?.as_any())?;
        (!path.is_none()).then(|| callbacks::path(&path)).transpose()
    })?;
    let load = |files| call::abandonable(py, move || load_model(&files)).map(CoreBPE::from);
    files.map(load).transpose()
}

#[pyfunction]
pub fn is_recorded_as_missing(cache: PathBuf, model: &str, revision: &str, file: &str) -> bool {
    CachedModel::open(&cache, model, revision).is_some_and(|model| model.has(file) == Some(false))
}

#[pyfunction]
pub fn record_as_missing(cache: PathBuf, model: &str, revision: &str, file: &str) {
    if let Some(model) = CachedModel::open(&cache, model, revision) {
        model.record_missing(file);
    }
}
