//! The methods of `CoreBPE` that fit text to a number of tokens, and the streaming decoder.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corebpe::{Side, Text};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::core_bpe::{Any, CoreBPE};
use crate::errors::IntoPython;
use crate::{call, callbacks, ids, results, texts};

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
        let (text, buffer) = (texts::borrow_as_utf8_if_free(text)?, &mut buffer);
        let size = text.len().min(max_tokens.saturating_mul(16));
        let kept = call::interruptible(py, size, || {
            self.bpe.truncate(text.try_to_utf8(buffer)?, max_tokens, side, &policy)
        })?;
        results::string(py, kept)
    }

    fn _chunks<'py>(
        &self,
        text: &Bound<'py, PyString>,
        sizes: (usize, usize),
        allowed: Option<Any<'_, '_>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, policy, mut buffer) =
            (text.py(), self.policy_for(text, allowed, None)?, Vec::new());
        let (text, buffer) = (texts::borrow_as_utf8_if_free(text)?, &mut buffer);
        let chunks = call::interruptible(py, text.len(), || {
            self.bpe.chunks(text.try_to_utf8(buffer)?, sizes.0, sizes.1, &policy)
        })?;
        results::list(py, chunks, |chunk| results::string(py, chunk.text))
    }

    fn _encode_with_offsets<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed: Option<Any<'_, '_>>,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let (py, policy) = (text.py(), self.policy_for(text, allowed, None)?);
        let (original, buffer) = (texts::borrow_as_utf8_if_free(text)?, &mut Vec::new());
        let (text, (ids, spans)) = call::interruptible(py, original.len(), || {
            let text = original.try_to_utf8(buffer)?;
            Ok((text, self.bpe.encode_with_offsets(text, &policy)?))
        })?;
        let [mut starts, mut ends] = [Cursor { utf8: text, original, byte: 0, index: 0 }; 2];
        let spans = results::list(py, spans, |span| {
            let (start, end) = (starts.index_of(span.start), ends.index_of(span.end));
            callbacks::pair(results::int(py, start)?, results::int(py, end)?)
        })?;
        Ok((ids::to_list(py, &ids)?, spans))
    }

    fn _decode_stream(&self, skip_special: bool, skip_padding: bool) -> DecodeStream {
        DecodeStream {
            stream: self.bpe.decode_stream().skip_special(skip_special).into(),
            skip_padding,
        }
    }
}

/// One place in a text, both as a byte of its UTF-8 and as an index in the Python string.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    utf8: &'a str,
    original: Text<'a>,
    byte: usize,
    index: usize,
}

impl Cursor<'_> {
    /// Moves to `byte`, which is quick if that is a little further on.
    fn index_of(&mut self, byte: usize) -> usize {
        if matches!(self.original, Text::Utf8(_)) {
            return byte;
        }
        // Python counts a pair of surrogates as two characters.
        let original = self.original;
        let width = |character: char, index: usize| match original {
            Text::Utf32(units) if units[index] == u32::from(character) => 1,
            _ => character.len_utf16(),
        };
        for character in self.utf8[byte.min(self.byte)..self.byte].chars().rev() {
            self.index -= width(character, self.index - 1);
        }
        for character in self.utf8[self.byte..byte.max(self.byte)].chars() {
            self.index += width(character, self.index);
        }
        self.byte = byte;
        self.index
    }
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
        match ids::extract_or_padding(id, self.skip_padding, None)? {
            ids::PADDING if self.skip_padding => Ok(String::new()),
            id => self.lock().step(id).into_python(),
        }
    }

    /// What is held back: nothing, or U+FFFD if the ids stopped inside a character.
    fn flush(&self) -> String {
        self.lock().flush()
    }
}
