//! The methods of `CoreBPE` that decode ids, and the `DecodeStream` class.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corebpe::{Decoder, Error};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use super::handle::CoreBPE;
use crate::errors::IntoPython;
use crate::indexes::Cursor;
use crate::objects::Any;
use crate::{call, id_lists, results, texts};

fn decoder(bpe: &corebpe::CoreBPE, skip_special: bool, skip_padding: bool) -> Decoder<'_> {
    let decoder = bpe.decoder().skip_special(skip_special);
    if skip_padding { decoder.skip_id(id_lists::PADDING) } else { decoder }
}

#[pymethods]
impl CoreBPE {
    #[pyo3(signature = (tokens, skip_special=false, skip_padding=false))]
    fn decode_bytes<'py>(
        &self,
        tokens: Any<'_, 'py>,
        skip_special: bool,
        skip_padding: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let (py, ids) = (tokens.py(), id_lists::extract(tokens, skip_padding)?);
        let decoder = decoder(&self.bpe, skip_special, skip_padding);
        // For a few ids, watching for Ctrl-C would cost a tenth of the call.
        let bytes = match ids.len() < call::RELEASE_FROM {
            true => decoder.decode_bytes(&ids).into_python(),
            false => call::interruptible(py, ids.len(), || decoder.decode_bytes(&ids)),
        };
        results::bytes(py, &bytes?)
    }

    /// Like `decode_bytes`, with U+FFFD wherever the tokenizer's own library puts it.
    fn _decode_lossy<'py>(
        &self,
        tokens: Any<'_, 'py>,
        skip_special: bool,
        skip_padding: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let (py, ids) = (tokens.py(), id_lists::extract(tokens, skip_padding)?);
        let decoder = decoder(&self.bpe, skip_special, skip_padding);
        results::string(py, &call::interruptible(py, ids.len(), || decoder.decode_lossy(&ids))?)
    }

    fn _decode_batch<'py>(
        &self,
        rows: Any<'_, 'py>,
        num_threads: Option<i64>,
        skip_special: bool,
        skip_padding: bool,
        is_lossy: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, rows) = (rows.py(), id_lists::extract_rows(rows, skip_padding)?);
        let size = rows.iter().map(Vec::len).sum();
        let bpe = self.bpe.with_threads(call::threads(py, size, num_threads)?);
        let decoder = decoder(&bpe, skip_special, skip_padding);
        let decoded = call::interruptible(py, size, || match is_lossy {
            true => Ok(decoder.decode_lossy_batch(&rows)?.into_iter().map(Vec::from).collect()),
            false => decoder.decode_bytes_batch(&rows),
        })?;
        results::list(py, decoded, |bytes| results::bytes(py, &bytes))
    }

    fn _decode_with_offsets<'py>(
        &self,
        tokens: Any<'_, 'py>,
    ) -> PyResult<(Bound<'py, PyString>, Bound<'py, PyList>)> {
        let (py, ids) = (tokens.py(), id_lists::extract(tokens, false)?);
        let decoder = self.bpe.decoder();
        let decoded = call::interruptible(py, ids.len(), || Ok(decoder.decode_with_offsets(&ids)))?;
        if let Err(Error::InvalidUtf8 { .. }) = decoded {
            // As in tiktoken, the exception is Python's own `UnicodeDecodeError`.
            PyString::from_bytes(py, &decoder.decode_bytes(&ids).into_python()?)?;
        }
        let (text, offsets) = decoded.into_python()?;
        let string = results::string(py, &text)?;
        let mut cursor = Cursor::new(&text, texts::borrow(&string)?);
        let offsets = results::list(py, offsets, |byte| results::int(py, cursor.index_of(byte)))?;
        Ok((string, offsets))
    }

    fn _decode_stream(&self, skip_special: bool, skip_padding: bool) -> DecodeStream {
        DecodeStream {
            stream: self.bpe.decode_stream().skip_special(skip_special).into(),
            skip_padding,
        }
    }
}

/// Decodes one id at a time, and returns only whole characters. Make one with
/// `Encoding.decode_stream`.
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
        match id_lists::extract_or_padding(id, self.skip_padding, None)? {
            id_lists::PADDING if self.skip_padding => Ok(String::new()),
            id => self.lock().step(id).into_python(),
        }
    }

    /// Empties the stream. Returns U+FFFD if the ids stopped inside a character, and otherwise an
    /// empty string.
    fn flush(&self) -> String {
        self.lock().flush()
    }
}
