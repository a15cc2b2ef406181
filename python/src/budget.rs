//! The methods of `CoreBPE` that fit text to a number of tokens, and the streaming decoder.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corebpe::{Side, Text};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::core_bpe::{Any, CoreBPE};
use crate::errors::IntoPython;
use crate::{call, ids, texts};

pub fn side(argument: &str, name: &str) -> PyResult<Side> {
    match name {
        "left" => Ok(Side::Left),
        "right" => Ok(Side::Right),
        _ => Err(PyValueError::new_err(format!(
            "{argument} is {name:?}; it must be \"left\" or \"right\""
        ))),
    }
}

#[pymethods]
impl CoreBPE {
    fn _count(
        &self,
        text: &Bound<'_, PyString>,
        allowed: Option<Any<'_, '_>>,
        max_tokens: Option<usize>,
    ) -> PyResult<usize> {
        let policy = self.policy_for(text, allowed, None)?;
        let (py, text, max_tokens) =
            (text.py(), texts::borrow(text)?, max_tokens.unwrap_or(usize::MAX));
        call::batch(py, &self.bpe, (call::size(&[text], max_tokens), None), |batch| {
            batch.special(&policy).max_tokens(max_tokens).count_one(text)
        })
    }

    fn _truncate<'py>(
        &self,
        text: &Bound<'py, PyString>,
        max_tokens: usize,
        cut: &str,
        allowed: Option<Any<'_, '_>>,
    ) -> PyResult<Bound<'py, PyString>> {
        let (policy, side) = (self.policy_for(text, allowed, None)?, side("side", cut)?);
        let (py, mut buffer) = (text.py(), Vec::new());
        let text = texts::utf8(text, &mut buffer)?;
        let size = text.len().min(max_tokens.saturating_mul(16));
        Ok(PyString::new(
            py,
            call::detached(py, size, || self.bpe.truncate(text, max_tokens, side, &policy))?,
        ))
    }

    fn _chunks<'py>(
        &self,
        text: &Bound<'py, PyString>,
        sizes: (usize, usize),
        allowed: Option<Any<'_, '_>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, policy, mut buffer) =
            (text.py(), self.policy_for(text, allowed, None)?, Vec::new());
        let text = texts::utf8(text, &mut buffer)?;
        let chunks =
            call::detached(py, text.len(), || self.bpe.chunks(text, sizes.0, sizes.1, &policy))?;
        PyList::new(py, chunks.iter().map(|chunk| chunk.text))
    }

    fn _encode_with_offsets<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed: Option<Any<'_, '_>>,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let (py, policy) = (text.py(), self.policy_for(text, allowed, None)?);
        let (original, mut buffer) = (texts::borrow(text)?, Vec::new());
        let text = texts::utf8(text, &mut buffer)?;
        let (ids, spans) =
            call::detached(py, text.len(), || self.bpe.encode_with_offsets(text, &policy))?;
        let indexes = if text.is_ascii() { Vec::new() } else { index_of_each_byte(text, original) };
        let index = |byte: usize| indexes.get(byte).copied().unwrap_or(byte);
        let spans = PyList::new(py, spans.iter().map(|span| (index(span.start), index(span.end))))?;
        Ok((ids::to_list(py, &ids)?, spans))
    }

    fn _decode_stream(&self, skip_special: bool, skip_padding: bool) -> DecodeStream {
        DecodeStream {
            stream: self.bpe.decode_stream().skip_special(skip_special).into(),
            skip_padding,
        }
    }
}

/// For each byte of `utf8`, and for its end, the index in `original` of the character there.
fn index_of_each_byte(utf8: &str, original: Text<'_>) -> Vec<usize> {
    let (mut indexes, mut index) = (Vec::with_capacity(utf8.len() + 1), 0);
    for character in utf8.chars() {
        indexes.resize(indexes.len() + character.len_utf8(), index);
        // Python counts a pair of surrogates as two characters.
        index += match original {
            Text::Utf32(units) if units[index] == u32::from(character) => 1,
            _ => character.len_utf16(),
        };
    }
    indexes.push(index);
    indexes
}

/// Decodes one id at a time, and gives only whole characters. Make one with `Encoding.decode_stream`.
#[pyclass(frozen, module = "corebpe")]
pub struct DecodeStream {
    stream: Mutex<corebpe::DecodeStream>,
    skip_padding: bool,
}

impl DecodeStream {
    fn lock(&self) -> MutexGuard<'_, corebpe::DecodeStream> {
        self.stream.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl DecodeStream {
    /// The characters that this id completes, which may be none.
    fn step(&self, id: Any<'_, '_>) -> PyResult<String> {
        if self.skip_padding && id.extract::<i64>().is_ok_and(|id| id < 0) {
            return Ok(String::new());
        }
        let id = ids::extract_one(id, None)?;
        self.lock().step(id).into_python()
    }

    /// What is held back: nothing, or U+FFFD if the ids stopped inside a character.
    fn flush(&self) -> String {
        self.lock().flush()
    }
}
