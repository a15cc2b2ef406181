//! The methods of `CoreBPE` that encode one text.

use std::cell::Cell;

use corebpe::{SpecialPolicy, Text};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::core_bpe::CoreBPE;
use super::many_texts::for_model;
use crate::buffer::Buffer;
use crate::objects::Any;
use crate::{call, id_lists, results, texts};

thread_local! {
    /// Reusable buffers for a short text's UTF-8 and its ids. With them, a call allocates only the
    /// list that it returns.
    static SCRATCH: Cell<(Vec<u8>, Vec<u32>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

impl CoreBPE {
    /// Encodes one text, and passes its ids to `finish`.
    #[inline]
    pub(super) fn with_ids<T>(
        &self,
        text: &Bound<'_, PyString>,
        policy: &SpecialPolicy,
        finish: impl FnOnce(&[u32]) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, text) = (text.py(), texts::borrow(text)?);
        if text.len() >= call::THREADS_FROM {
            return finish(&self.encode_one(py, text, policy, None, false)?);
        }
        let (mut utf8, mut ids) = SCRATCH.try_with(Cell::take).unwrap_or_default();
        ids.clear();
        call::detached(py, text.len(), || {
            self.bpe.encode_into(text.to_utf8(&mut utf8), policy, &mut ids)
        })?;
        let result = finish(&ids);
        let _ = SCRATCH.try_with(|scratch| scratch.set((utf8, ids)));
        result
    }

    #[inline]
    pub(super) fn list_of_ids<'py>(
        &self,
        text: &Bound<'py, PyString>,
        policy: &SpecialPolicy,
        max_tokens: Option<usize>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = text.py();
        if max_tokens.is_none() && !add_special_tokens {
            return self.with_ids(text, policy, |ids| id_lists::to_list(py, ids));
        }
        let text = texts::borrow(text)?;
        id_lists::to_list(py, &self.encode_one(py, text, policy, max_tokens, add_special_tokens)?)
    }

    fn encode_one(
        &self,
        py: Python<'_>,
        text: Text<'_>,
        policy: &SpecialPolicy,
        max_tokens: Option<usize>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<u32>> {
        let max_tokens = max_tokens.unwrap_or(usize::MAX);
        call::batch(py, &self.bpe, call::size(&[text], max_tokens), None, |batch| {
            for_model(batch, add_special_tokens)
                .special(policy)
                .max_tokens(max_tokens)
                .encode_one(text)
        })
    }
}

#[pymethods]
impl CoreBPE {
    fn encode_ordinary<'py>(&self, text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyList>> {
        self.list_of_ids(text, &SpecialPolicy::AS_TEXT, None, false)
    }

    #[pyo3(signature = (text, allowed_special, disallowed_special=None, max_tokens=None, add_special_tokens=false))]
    fn encode<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Option<Any<'_, 'py>>,
        disallowed_special: Option<Any<'_, 'py>>,
        max_tokens: Option<usize>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let policy = self.policy_for(text, allowed_special, disallowed_special)?;
        self.list_of_ids(text, &policy, max_tokens, add_special_tokens)
    }

    #[pyo3(signature = (text, allowed_special, disallowed_special=None, add_special_tokens=false))]
    pub(super) fn encode_to_tiktoken_buffer(
        &self,
        text: &Bound<'_, PyString>,
        allowed_special: Option<Any<'_, '_>>,
        disallowed_special: Option<Any<'_, '_>>,
        add_special_tokens: bool,
    ) -> PyResult<Buffer> {
        let policy = self.policy_for(text, allowed_special, disallowed_special)?;
        self.encode_one(text.py(), texts::borrow(text)?, &policy, None, add_special_tokens)
            .map(Buffer::of_ids)
    }

    #[pyo3(signature = (text, allowed_special, disallowed_special=None))]
    fn encode_with_unstable<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Option<Any<'_, '_>>,
        disallowed_special: Option<Any<'_, '_>>,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let policy = self.policy_for(text, allowed_special, disallowed_special)?;
        let (py, text) = (text.py(), texts::borrow(text)?);
        let bpe = self.bpe.with_threads(1);
        let (stable, completions) = call::interruptible(py, call::LARGE, || {
            bpe.encode_with_unstable(text.try_to_utf8(&mut Vec::new())?, &policy)
        })?;
        let completions = results::list(py, completions, |ids| id_lists::to_list(py, &ids))?;
        Ok((id_lists::to_list(py, &stable)?, completions))
    }

    fn encode_single_piece<'py>(
        &self,
        py: Python<'py>,
        piece: &[u8],
    ) -> PyResult<Bound<'py, PyList>> {
        id_lists::to_list(
            py,
            &call::interruptible(py, piece.len(), || self.bpe.encode_piece(piece))?,
        )
    }

    fn _encode_bytes<'py>(&self, py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyList>> {
        let bpe = self.bpe.with_threads(call::threads(py, bytes.len(), None)?);
        id_lists::to_list(py, &call::interruptible(py, bytes.len(), || bpe.encode_bytes(bytes))?)
    }
}
