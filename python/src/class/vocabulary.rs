//! The methods of `CoreBPE` that add tokens to it and export it.

use std::collections::BTreeMap;

use corebpe::{ExportFormat, ExportOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::core_bpe::CoreBPE;
use crate::objects::Any;
use crate::{call, callbacks};

#[pymethods]
impl CoreBPE {
    fn _with_tokens(&self, py: Python<'_>, tokens: Vec<String>, special: bool) -> PyResult<Self> {
        let bpe = self.bpe.clone();
        let add =
            move || bpe.with_tokens(&Vec::from_iter(tokens.iter().map(String::as_str)), special);
        call::abandonable(py, add).map(Self::from)
    }

    fn _old_ids(&self, py: Python<'_>, original: &Self) -> PyResult<BTreeMap<u32, Vec<u32>>> {
        call::interruptible(py, call::LARGE, || self.bpe.old_ids(&original.bpe))
            .map(BTreeMap::from_iter)
    }

    fn _export(&self, folder: Any<'_, '_>, format: &str, overwrite: bool) -> PyResult<()> {
        let mut options = ExportOptions::default();
        options.overwrite = overwrite;
        options.format = match format {
            "huggingface" => ExportFormat::HuggingFace,
            "tiktoken" => ExportFormat::Tiktoken,
            _ => {
                let problem =
                    format!("format is {format:?}; it must be \"huggingface\" or \"tiktoken\"");
                return Err(PyValueError::new_err(problem));
            }
        };
        let (py, folder) = (folder.py(), callbacks::path(folder)?);
        call::detached(py, call::LARGE, || self.bpe.export(folder, options))
    }
}
