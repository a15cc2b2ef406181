//! The class `Trainer`, to which `_encoding/learning.py` feeds texts.

use std::cell::Cell;
use std::ops::ControlFlow;

use corebpe::Progress;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::class::CoreBPE;
use crate::errors::IntoPython;
use crate::keys::from_dict;
use crate::objects::Any;
use crate::policy::Policy;
use crate::{arrow, call, callbacks, texts};

/// It is empty once it has finished.
#[pyclass(module = "corebpe._native")]
pub struct Trainer(Option<corebpe::Trainer>);

from_dict! {
    /// The options that both kinds of training have, from a dict.
    pub struct Settings<'py> {
        min_frequency: u64,
        max_token_bytes: Option<usize>,
        allowed_special: Option<Bound<'py, PyAny>>,
        num_threads: Option<i64>,
    }
}

impl Trainer {
    fn with(py: Python<'_>, trainer: corebpe::Trainer, settings: Settings<'_>) -> PyResult<Self> {
        let policy = Policy::new(trainer.base(), settings.allowed_special.as_ref(), None)?;
        let trainer = trainer
            .min_frequency(settings.min_frequency)
            .max_token_bytes(settings.max_token_bytes.unwrap_or(usize::MAX))
            .special(policy.special)
            .threads(call::threads(py, call::LARGE, settings.num_threads)?);
        Ok(Self(Some(trainer)))
    }
}

fn finished() -> PyErr {
    PyValueError::new_err("this trainer has finished; make a new one")
}

#[pymethods]
impl Trainer {
    #[new]
    fn new(
        py: Python<'_>,
        vocab_size: usize,
        pattern: &str,
        special_tokens: Vec<String>,
        settings: Settings<'_>,
    ) -> PyResult<Self> {
        let specials = Vec::from_iter(special_tokens.iter().map(String::as_str));
        let trainer = corebpe::Trainer::new(vocab_size, pattern, &specials);
        Self::with(py, trainer.into_python()?, settings)
    }

    #[staticmethod]
    fn extending(
        py: Python<'_>,
        base: &CoreBPE,
        new_tokens: usize,
        settings: Settings<'_>,
    ) -> PyResult<Self> {
        Self::with(py, corebpe::Trainer::extending(&base.bpe, new_tokens).into_python()?, settings)
    }

    fn feed(&self, batch: Any<'_, '_>) -> PyResult<()> {
        let (trainer, strings) = (self.0.as_ref().ok_or_else(finished)?, texts::collect(batch)?);
        let texts = texts::borrow_all(&strings)?;
        call::interruptible(batch.py(), call::LARGE, || trainer.feed_texts(&texts))
    }

    fn feed_arrow(&self, array: Any<'_, '_>) -> PyResult<()> {
        let (trainer, arrays) = (self.0.as_ref().ok_or_else(finished)?, [arrow::import(array)?]);
        let texts = array.py().detach(|| arrow::borrow_all(&arrays))?;
        call::interruptible(array.py(), call::LARGE, || trainer.feed_texts(&texts))
    }

    /// Returns the tokenizer, and perhaps a warning. `show` is called from time to time, with how
    /// many tokens are learned and how many are wanted.
    fn finish(&mut self, py: Python<'_>, show: Py<PyAny>) -> PyResult<(CoreBPE, Option<String>)> {
        let trainer = self.0.take().ok_or_else(finished)?;
        let report = |py: Python<'_>, Progress { learned, wanted, .. }| {
            callbacks::check_signals(py)?;
            callbacks::call_with(show.bind(py), (learned, wanted).into_pyobject(py)?.as_any())
                .map(drop)
        };
        let trained = py.detach(|| {
            let raised = Cell::new(None);
            let trained = trainer.finish_with(|progress| {
                match Python::try_attach(|py| report(py, progress)) {
                    Some(Err(error)) => {
                        raised.set(Some(error));
                        ControlFlow::Break(())
                    }
                    _ => ControlFlow::Continue(()),
                }
            });
            raised.take().map_or_else(|| trained.into_python(), Err)
        })?;
        Ok((trained.bpe.into(), trained.warning))
    }
}
