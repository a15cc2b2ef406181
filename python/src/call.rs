//! Running Rust on Python's behalf: when to let go of the GIL, how many threads, and Ctrl-C.

use std::cell::Cell;

use corebpe::{Batch, CoreBPE, Text};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::IntoPython;

/// Less work than this takes a few microseconds, and getting the GIL back could take far longer.
const RELEASE_FROM: usize = 2 << 10;

/// Less work than this stays on one thread, so nobody needs to find out how many there may be.
pub const THREADS_FROM: usize = 32 << 10;

/// How many characters, or bytes for UTF-8, will be read, which is a fair measure of the work.
pub fn size(texts: &[Text<'_>], max_tokens: usize) -> usize {
    texts.iter().map(|text| text.len().min(max_tokens.saturating_mul(4)) + 1).sum()
}

/// Runs `work`, without the GIL unless `size` is tiny.
#[inline]
pub fn detached<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce() -> corebpe::Result<T> + Send,
) -> PyResult<T> {
    if size < RELEASE_FROM { work() } else { py.detach(work) }.into_python()
}

pub fn threads(py: Python<'_>, size: usize, asked: Option<i64>) -> PyResult<usize> {
    match asked {
        Some(asked @ 1..) => Ok(usize::try_from(asked).unwrap_or(usize::MAX)),
        Some(asked) => {
            Err(PyValueError::new_err(format!("num_threads is {asked}; it must be 1 or more")))
        }
        None if size < THREADS_FROM => Ok(1),
        None => py.import("corebpe._threads")?.call_method0("default_threads")?.extract(),
    }
}

/// Runs `work` without the GIL, and gives it a check that says whether a signal handler raised.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce(&dyn Fn() -> bool) -> corebpe::Result<T> + Send,
) -> PyResult<T> {
    detached(py, size, || {
        let raised = Cell::new(None);
        let result = work(&|| {
            let signals = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
            signals.map_err(|error| raised.set(Some(error))).is_err()
        });
        raised.take().map_or(result.map(Ok), |error| Ok(Err(error)))
    })?
}

/// Runs a batch call on the right number of threads, and lets Ctrl-C stop it.
pub fn batch<T: Send>(
    py: Python<'_>,
    bpe: &CoreBPE,
    (size, num_threads): (usize, Option<i64>),
    work: impl FnOnce(Batch<'_>) -> corebpe::Result<T> + Send,
) -> PyResult<T> {
    let threads = threads(py, size, num_threads)?;
    interruptible(py, size, |interrupt| work(bpe.batch().threads(threads).interrupt(interrupt)))
}

/// For loops that hold the GIL, with `step` counting up from zero.
pub fn check_signals_sometimes(py: Python<'_>, step: usize) -> PyResult<()> {
    if step % 1024 == 1023 { py.check_signals() } else { Ok(()) }
}
