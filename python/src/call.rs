//! Running Rust on Python's behalf: when to let go of the GIL, how many threads, and Ctrl-C.

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use corebpe::{Batch, CoreBPE, Text};
use once_cell::race::OnceBox;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::callbacks;
use crate::errors::IntoPython;

/// Less work than this takes a few microseconds, and getting the GIL back could take far longer.
const RELEASE_FROM: usize = 2 << 10;

/// Less work than this stays on one thread, so nobody needs to find out how many there may be.
pub const THREADS_FROM: usize = 32 << 10;

/// The size of work that is not measured in characters, and may be long.
pub const LARGE: usize = usize::MAX;

/// A little less than a token has in English, on average.
const BYTES_PER_TOKEN: usize = 4;

/// The function that says how many threads to use when a call is not told.
pub static DEFAULT_THREADS: OnceBox<Py<PyAny>> = OnceBox::new();

/// How many characters, or bytes for UTF-8, will be read, which is a fair measure of the work.
pub fn size(texts: &[Text<'_>], max_tokens: usize) -> usize {
    texts.iter().map(|text| text.len().min(max_tokens.saturating_mul(BYTES_PER_TOKEN)) + 1).sum()
}

/// Runs `work`, without the GIL unless `size` is tiny. Nothing stops it, so it should be short.
#[inline]
pub fn detached<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce() -> corebpe::Result<T> + Send,
) -> PyResult<T> {
    if size < RELEASE_FROM { work() } else { py.detach(work) }.into_python()
}

/// As [`detached`], but if a signal's handler raises, the work stops, and this raises the same.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce() -> corebpe::Result<T> + Send,
) -> PyResult<T> {
    detached(py, size, || {
        let raised = Cell::new(None);
        let should_stop = || signals().map_err(|error| raised.set(Some(error))).is_err();
        let result = corebpe::internal::interruptible(&should_stop, work);
        raised.take().map_or(result.map(Ok), |error| Ok(Err(error)))
    })?
}

/// For loading a tokenizer, which is mostly other libraries' work and cannot be stopped. It runs on
/// a thread of its own, which Ctrl-C leaves to finish alone.
pub fn abandonable<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> corebpe::Result<T> + Send + Sync + 'static,
) -> PyResult<T> {
    const PATIENCE: Duration = Duration::from_millis(20);
    let work = Arc::new(Mutex::new(Some(work)));
    let run = move || work.lock().ok().and_then(|mut work| work.take()).expect("it runs once")();
    py.detach(|| {
        let (working, finished) = mpsc::channel::<()>();
        let run_there = run.clone();
        let Ok(thread) = thread::Builder::new().spawn(move || (run_there(), drop(working)).0)
        else {
            return Ok(run());
        };
        while finished.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            signals()?;
        }
        PyResult::Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?
    .into_python()
}

/// Runs the handlers of any signals, for a thread that has let go of the GIL.
pub fn signals() -> PyResult<()> {
    Python::try_attach(callbacks::check_signals).unwrap_or(Ok(()))
}

pub fn threads(py: Python<'_>, size: usize, asked: Option<i64>) -> PyResult<usize> {
    match asked {
        Some(asked @ 1..) => Ok(usize::try_from(asked).unwrap_or(usize::MAX)),
        Some(asked) => {
            Err(PyValueError::new_err(format!("num_threads is {asked}; it must be 1 or more")))
        }
        None if size < THREADS_FROM => Ok(1),
        None => {
            DEFAULT_THREADS.get().map_or(Ok(1), |count| callbacks::call(count.bind(py))?.extract())
        }
    }
}

/// Runs a batch call on the right number of threads, and lets Ctrl-C stop it.
pub fn batch<T: Send>(
    py: Python<'_>,
    bpe: &CoreBPE,
    size: usize,
    num_threads: Option<i64>,
    work: impl FnOnce(Batch<'_>) -> corebpe::Result<T> + Send,
) -> PyResult<T> {
    let threads = threads(py, size, num_threads)?;
    interruptible(py, size, || work(bpe.batch().threads(threads)))
}
