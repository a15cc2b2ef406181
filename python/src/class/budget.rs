//! The methods of `CoreBPE` that count tokens, fit text to a token limit, or find token offsets.
//! The offsets that they return are Python string indexes, not bytes.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::core_bpe::CoreBPE;
use super::many_texts::for_model;
use crate::arguments::side_named;
use crate::indexes::Cursor;
use crate::objects::Any;
use crate::{call, id_lists, results, texts};

/// Estimates how much text truncation reads for each token that it keeps. It reads a few times as
/// much as fits.
const BYTES_READ_PER_TOKEN: usize = 16;

#[pymethods]
impl CoreBPE {
    fn _count(
        &self,
        text: &Bound<'_, PyString>,
        allowed: Option<Any<'_, '_>>,
        max_tokens: Option<usize>,
        add_special_tokens: bool,
    ) -> PyResult<usize> {
        let policy = self.policy_for(text, allowed, None)?;
        let (py, text, max_tokens) =
            (text.py(), texts::borrow(text)?, max_tokens.unwrap_or(usize::MAX));
        // A limit may be below the number of tokens that the model adds.
        let (prefix, suffix) = self.bpe.template();
        let limit = max_tokens.max(prefix.len() + suffix.len());
        let count = call::batch(py, &self.bpe, call::size(&[text], limit), None, |batch| {
            for_model(batch, add_special_tokens).special(&policy).max_tokens(limit).count_one(text)
        })?;
        Ok(count.min(max_tokens))
    }

    fn _truncate<'py>(
        &self,
        text: &Bound<'py, PyString>,
        max_tokens: usize,
        cut: &str,
        allowed: Option<Any<'_, '_>>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let (policy, side) = (self.policy_for(text, allowed, None)?, side_named("side", cut)?);
        let (py, mut buffer) = (text.py(), Vec::new());
        let (text, buffer) = (texts::borrow(text)?, &mut buffer);
        let size = text.len().min(max_tokens.saturating_mul(BYTES_READ_PER_TOKEN));
        let kept = call::interruptible(py, size, || {
            let truncate = if add_special_tokens {
                corebpe::CoreBPE::truncate_for_model
            } else {
                corebpe::CoreBPE::truncate
            };
            truncate(&self.bpe, text.try_to_utf8(buffer)?, max_tokens, side, &policy)
        })?;
        results::string(py, kept)
    }

    fn _encode_with_offsets<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed: Option<Any<'_, '_>>,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let (py, policy) = (text.py(), self.policy_for(text, allowed, None)?);
        let (original, buffer) = (texts::borrow(text)?, &mut Vec::new());
        let (text, (ids, spans)) = call::interruptible(py, original.len(), || {
            let text = original.try_to_utf8(buffer)?;
            Ok((text, self.bpe.encode_with_offsets(text, &policy)?))
        })?;
        let [mut starts, mut ends] = [Cursor::new(text, original); 2];
        let spans =
            spans.into_iter().map(|span| starts.index_of(span.start)..ends.index_of(span.end));
        Ok((id_lists::to_list(py, &ids)?, results::spans(py, spans)?))
    }
}
