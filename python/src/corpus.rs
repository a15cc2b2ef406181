//! The command line, and its corpus job for `corebpe.ray`.

use std::ffi::OsString;
use std::path::PathBuf;

use corebpe::corpus::{Job, Output};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::core_bpe::CoreBPE;
use crate::errors::IntoPython;

#[pyfunction]
pub fn run_cli(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| corebpe::cli::run(arguments))
}

/// A job and its output. `options` and `output` are the Rust types of those names, as JSON.
#[pyclass(frozen, module = "corebpe._native")]
pub struct CorpusJob(Job, Output);

#[pymethods]
impl CorpusJob {
    #[new]
    fn new(
        core: &Bound<'_, CoreBPE>,
        inputs: Vec<PathBuf>,
        options: &str,
        output: &str,
        threads: usize,
    ) -> PyResult<Self> {
        let wrong = |error: serde_json::Error| {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            PyValueError::new_err(format!("an option is wrong: {cause}"))
        };
        let (options, output) = (serde_json::from_str(options), serde_json::from_str(output));
        let (options, output) = (options.map_err(wrong)?, output.map_err(wrong)?);
        let bpe = core.get().bpe.with_threads(threads);
        Ok(Self(core.py().detach(|| Job::new(&bpe, &inputs, options)).into_python()?, output))
    }

    /// Checks the job and readies its folder. Returns the most ranks that can have work.
    fn prepare(&self, py: Python<'_>) -> PyResult<usize> {
        py.detach(|| self.0.prepare_shards(&self.1)).into_python()
    }

    /// Returns how many tokens this rank wrote, and how many records it skipped.
    fn write(&self, py: Python<'_>) -> PyResult<(u64, u64)> {
        let summary = py.detach(|| self.0.write_shards(&self.1)).into_python()?;
        Ok((summary.tokens, summary.skipped))
    }
}
