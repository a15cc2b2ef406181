//! What `from_pretrained` needs: loading a model through an object that downloads its files, and
//! the Hub cache's records of the files that a model lacks.

use std::path::PathBuf;

use corebpe::internal::{CachedModel, MORE_TEMPLATES, ModelFiles, Need, Repository, load_model};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::class::CoreBPE;
use crate::objects::Any;
use crate::{call, callbacks};

/// The two functions of `_Model` in `_constructors/hub.py`.
struct Downloads<'a, 'py> {
    fetch: Any<'a, 'py>,
    list: Any<'a, 'py>,
}

impl Repository for Downloads<'_, '_> {
    type Error = PyErr;

    fn file(&mut self, name: &str, need: Need) -> PyResult<Option<PathBuf>> {
        let arguments = (name, need == Need::Certain).into_pyobject(self.fetch.py())?;
        let path = callbacks::call_with(self.fetch, arguments.as_any())?;
        (!path.is_none()).then(|| callbacks::path(&path)).transpose()
    }

    fn template_files(&mut self) -> PyResult<Vec<String>> {
        let arguments = PyTuple::new(self.list.py(), [MORE_TEMPLATES])?;
        callbacks::call_with(self.list, arguments.as_any())?.extract()
    }
}

/// `fetch(name, must_know)` returns the path of a file of the model, or `None` if the model has no
/// such file. `list(folder)` returns the names in one of its folders. The result is `None` if the
/// model has no tokenizer.
#[pyfunction]
pub fn from_model<'py>(fetch: Any<'_, 'py>, list: Any<'_, 'py>) -> PyResult<Option<CoreBPE>> {
    let files = ModelFiles::find(&mut Downloads { fetch, list })?;
    let load = |files| call::abandonable(fetch.py(), move || load_model(&files)).map(CoreBPE::from);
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
