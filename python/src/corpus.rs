//! The command line, and its corpus job for `corebpe.ray`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use corebpe::corpus::{Event, Job, Output};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call;
use crate::core_bpe::CoreBPE;
use crate::errors::IntoPython;

#[pyfunction]
pub fn run_cli(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| corebpe::cli::run(arguments))
}

/// A job and its output. `options` and `output` are the Rust types of those names, as JSON.
#[pyclass(frozen, module = "corebpe._native")]
pub struct CorpusJob {
    job: Job,
    output: Output,
    warnings: Mutex<mpsc::Receiver<String>>,
}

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
        let job = call::interruptible(core.py(), call::LARGE, || Job::new(&bpe, &inputs, options))?;
        let (sender, warnings) = mpsc::channel();
        let job = job.observe(move |event| match event {
            Event::Warned(warning) => drop(sender.send(warning.to_string())),
            Event::LooksLikeJson(path) => {
                let advice = "this is read as plain text; if it is JSON Lines, pass field=\"text\"";
                drop(sender.send(format!("{}: {advice}", path.display())));
            }
            _ => {}
        });
        Ok(Self { job, output, warnings: warnings.into() })
    }

    /// Checks the job and readies its folder. Returns the most ranks that can have work.
    fn prepare(&self, py: Python<'_>) -> PyResult<usize> {
        call::interruptible(py, call::LARGE, || self.job.prepare_shards(&self.output))
    }

    /// Returns how many tokens this rank wrote, and how many records it skipped.
    fn write(&self, py: Python<'_>) -> PyResult<(u64, u64)> {
        let summary = py.detach(|| self.job.write_shards(&self.output)).into_python()?;
        Ok((summary.tokens, summary.skipped))
    }

    /// The warnings since this was last called.
    fn warnings(&self) -> Vec<String> {
        self.warnings.lock().map_or(Vec::new(), |warnings| warnings.try_iter().collect())
    }
}
