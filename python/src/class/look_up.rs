//! The methods of `CoreBPE` that look up its vocabulary.

use corebpe::Marker;
use corebpe::internal::{doubt_about_end, fits_tiktoken, tiktoken_pattern, tiktoken_ranks};
use pyo3::exceptions::{PyKeyError, PyOverflowError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyList, PyString};

use super::core_bpe::CoreBPE;
use crate::errors::IntoPython;
use crate::objects::Any;
use crate::{call, callbacks, id_lists, results};

#[pymethods]
impl CoreBPE {
    fn encode_single_token(&self, piece: &Bound<'_, PyBytes>) -> PyResult<u32> {
        self.bpe
            .token_id(piece.as_bytes())
            .ok_or_else(|| PyKeyError::new_err(piece.clone().unbind()))
    }

    fn decode_single_token_bytes<'py>(&self, token: Any<'_, 'py>) -> PyResult<Bound<'py, PyBytes>> {
        let id = id_lists::extract_one(token)?;
        let unknown = || PyKeyError::new_err(format!("id {id} is not in the vocabulary"));
        results::bytes(token.py(), self.bpe.token_bytes(id).ok_or_else(unknown)?)
    }

    fn token_byte_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mut tokens: Vec<&[u8]> = self.bpe.tokens().map(|(token, _)| token).collect();
        tokens.sort_unstable();
        results::list(py, tokens, |token| results::bytes(py, token))
    }

    fn _fits_tiktoken(&self) -> bool {
        fits_tiktoken(&self.bpe)
    }

    fn _has_byte_tokens(&self) -> bool {
        self.bpe.has_byte_tokens()
    }

    fn _normalizes(&self) -> bool {
        self.bpe.normalizes()
    }

    fn _special_tokens(&self) -> Vec<(&str, u32)> {
        self.bpe.special_tokens().collect()
    }

    fn _added_tokens(&self) -> Vec<(&str, u32)> {
        self.bpe.added_tokens().collect()
    }

    fn _ranks<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let ranks = PyDict::new(py);
        for (token, id) in call::detached(py, call::LARGE, || tiktoken_ranks(&self.bpe))? {
            ranks.set_item(results::bytes(py, &token)?, id)?;
        }
        Ok(ranks)
    }

    /// `record(id, bytes, kind)` for each token.
    fn _vocabulary<'py>(&self, record: Any<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
        let py = record.py();
        results::list(py, self.bpe.vocabulary(), |token| {
            let kind = PyString::intern(py, &format!("{:?}", token.kind).to_lowercase());
            let fields = (token.id, results::bytes(py, token.bytes)?, kind).into_pyobject(py)?;
            callbacks::call_with(record, fields.as_any())
        })
    }

    fn _is_special(&self, id: Any<'_, '_>) -> bool {
        id_lists::extract_one(id).is_ok_and(|id| self.bpe.is_special(id))
    }

    fn _max_token_id(&self) -> u32 {
        self.bpe.max_token_id()
    }

    fn _pattern(&self) -> PyResult<String> {
        tiktoken_pattern(&self.bpe).into_python()
    }

    fn _is_vectorized(&self) -> bool {
        self.bpe.is_vectorized()
    }

    fn _bos_id(&self) -> Option<u32> {
        self.bpe.bos_id()
    }

    fn _eos_id(&self) -> Option<u32> {
        self.bpe.eos_id()
    }

    fn _max_length(&self) -> Option<usize> {
        self.bpe.max_length()
    }

    fn _pad_id(&self) -> Option<u32> {
        self.bpe.pad_id()
    }

    fn _doubt_about_end(&self) -> Option<String> {
        doubt_about_end(&self.bpe)
    }

    fn _bos_ids(&self, given: Any<'_, '_>) -> PyResult<Option<Vec<u32>>> {
        Ok(marker(given)?.and_then(|marker| self.bpe.bos_ids(&marker)))
    }

    fn _eos_ids(&self, given: Any<'_, '_>) -> PyResult<Option<Vec<u32>>> {
        Ok(marker(given)?.and_then(|marker| self.bpe.eos_ids(&marker)))
    }

    fn _template(&self) -> (&[u32], &[u32]) {
        self.bpe.template()
    }
}

/// Converts a `bos` or `eos` argument. `True` means the vocabulary's own token, a string is a
/// token's text, and an integer is a token's id. Returns `None` for an integer that cannot be an
/// id, such as -1.
fn marker(given: Any<'_, '_>) -> PyResult<Option<Marker>> {
    Ok(Some(match given.cast::<PyString>() {
        _ if given.is_instance_of::<PyBool>() => Marker::Own,
        Ok(text) => Marker::Token(text.to_str()?.into()),
        Err(_) => match id_lists::extract_one(given) {
            Err(error) if error.is_instance_of::<PyOverflowError>(given.py()) => return Ok(None),
            id => Marker::Id(id?),
        },
    }))
}
