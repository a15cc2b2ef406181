//! The entry point of the `corebpe` command, and the corpus job that `corebpe.ray` runs.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use corebpe::corpus::{Event, Job, Output};
use corebpe::internal::{Mention, Naming, named_job};
use pyo3::prelude::*;

use crate::arguments::from_json;
use crate::call;
use crate::class::CoreBPE;
use crate::errors::IntoPython;

#[pyfunction]
pub fn run_cli(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| corebpe::cli::run(arguments))
}

/// Makes messages spell each option as a keyword argument of `corebpe.ray.tokenize`.
const AS_KEYWORDS: Naming = Naming(|mention| match mention {
    Mention::Option(option) => format!("`{option}`"),
    Mention::Value { option, value } => format!("{option}={value:?}"),
    Mention::Resume => "resume=True".into(),
    Mention::Overwrite => "overwrite=True".into(),
});

/// A corpus job and its output. The constructor's `options` and `output` are the JSON forms of
/// `corebpe::corpus::Options` and `corebpe::corpus::Output`.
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
        let (options, output) = (from_json(options)?, from_json(output)?);
        let bpe = core.get().bpe.with_threads(threads);
        let job = call::interruptible(core.py(), call::LARGE, || {
            named_job(AS_KEYWORDS, &bpe, &inputs, options)
        })?;
        let (sender, warnings) = mpsc::channel();
        let job = job.observe(move |event| {
            if let Event::Warned(warning) = event {
                drop(sender.send(warning.to_string()));
            }
        });
        Ok(Self { job, output, warnings: warnings.into() })
    }

    /// Checks the job and prepares its output folder. Returns the largest number of ranks that
    /// could all be given work.
    fn prepare(&self, py: Python<'_>) -> PyResult<usize> {
        call::interruptible(py, call::LARGE, || self.job.prepare_shards(&self.output))
    }

    /// Returns how many tokens this rank wrote, how many records it skipped, and which files the job
    /// left out, in words.
    fn write(&self, py: Python<'_>) -> PyResult<(u64, u64, String)> {
        let summary = py.detach(|| self.job.write_shards(&self.output)).into_python()?;
        Ok((summary.tokens, summary.skipped, summary.left_out.to_string()))
    }

    /// Returns the warnings that have come up since the last call.
    fn warnings(&self) -> Vec<String> {
        self.warnings.lock().map_or(Vec::new(), |warnings| warnings.try_iter().collect())
    }
}
