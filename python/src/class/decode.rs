//! The methods of `CoreBPE` that decode ids, and the `DecodeStream` class.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corebpe::{Decoder, Error};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use super::core_bpe::CoreBPE;
use crate::errors::IntoPython;
use crate::id_lists::NonIds;
use crate::indexes::Cursor;
use crate::objects::Any;
use crate::{call, id_lists, results, texts};

/// The options `skip_special`, `skip_padding` and `skip_unknown`.
#[derive(Clone, Copy)]
struct Skips {
    special: bool,
    non_ids: NonIds,
}

impl Skips {
    fn new(special: bool, padding: bool, unknown: bool) -> Self {
        let non_ids = match (padding, unknown) {
            (_, true) => NonIds::All,
            (true, _) => NonIds::Negative,
            _ => NonIds::None,
        };
        Self { special, non_ids }
    }

    fn decoder(self, bpe: &corebpe::CoreBPE) -> Decoder<'_> {
        let decoder = bpe.decoder().skip_special(self.special);
        match self.non_ids {
            NonIds::None => decoder,
            NonIds::Negative => decoder.skip_id(id_lists::PADDING),
            NonIds::All => decoder.skip_unknown(true),
        }
    }
}

#[pymethods]
impl CoreBPE {
    #[pyo3(signature = (tokens, skip_special=false, skip_padding=false, skip_unknown=false))]
    fn decode_bytes<'py>(
        &self,
        tokens: Any<'_, 'py>,
        skip_special: bool,
        skip_padding: bool,
        skip_unknown: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let skips = Skips::new(skip_special, skip_padding, skip_unknown);
        let (py, ids) = (tokens.py(), id_lists::extract(tokens, skips.non_ids)?);
        let decoder = skips.decoder(&self.bpe);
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
        skip_unknown: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let skips = Skips::new(skip_special, skip_padding, skip_unknown);
        let (py, ids) = (tokens.py(), id_lists::extract(tokens, skips.non_ids)?);
        let decoder = skips.decoder(&self.bpe);
        results::string(py, &call::interruptible(py, ids.len(), || decoder.decode_lossy(&ids))?)
    }

    fn _decode_batch<'py>(
        &self,
        rows: Any<'_, 'py>,
        num_threads: Option<i64>,
        skip_special: bool,
        skip_padding: bool,
        skip_unknown: bool,
        is_lossy: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let skips = Skips::new(skip_special, skip_padding, skip_unknown);
        let (py, rows) = (rows.py(), id_lists::extract_rows(rows, skips.non_ids)?);
        let size = rows.iter().map(Vec::len).sum();
        let bpe = self.bpe.with_threads(call::threads(py, size, num_threads)?);
        let decoder = skips.decoder(&bpe);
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
        let (py, ids) = (tokens.py(), id_lists::extract(tokens, NonIds::None)?);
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

    fn _decode_stream(
        &self,
        stop: Vec<String>,
        prompt: Any<'_, '_>,
        skip_special: bool,
        skip_padding: bool,
        skip_unknown: bool,
    ) -> PyResult<DecodeStream> {
        let non_ids = Skips::new(skip_special, skip_padding, skip_unknown).non_ids;
        let mut ids = id_lists::extract(prompt, non_ids)?;
        ids.retain(|&id| !non_ids.stands_for_one(id));
        let stream = self.bpe.decode_stream().skip_special(skip_special).skip_unknown(skip_unknown);
        let stream =
            call::interruptible(prompt.py(), ids.len(), || stream.stop(stop)?.after_prompt(&ids))?;
        Ok(DecodeStream { stream: stream.into(), non_ids })
    }
}

/// Decodes one id at a time, and returns only whole characters. Make one with
/// `Encoding.decode_stream`.
#[pyclass(frozen, module = "corebpe")]
pub struct DecodeStream {
    stream: Mutex<corebpe::DecodeStream>,
    non_ids: NonIds,
}

impl DecodeStream {
    fn lock(&self) -> MutexGuard<'_, corebpe::DecodeStream> {
        self.stream.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl DecodeStream {
    /// The text that this id adds, which may be none.
    fn step(&self, id: Any<'_, '_>) -> PyResult<String> {
        match id_lists::extract_or_padding(id, self.non_ids, None)? {
            id if self.non_ids.stands_for_one(id) => Ok(String::new()),
            id => self.lock().step(id).into_python(),
        }
    }

    /// Returns whatever was held back, with U+FFFD if the ids ended inside a character.
    fn flush(&self) -> String {
        self.lock().flush()
    }

    /// The stop string that ended the text, or `None` until one does.
    #[getter]
    fn stopped(&self) -> Option<String> {
        self.lock().stopped().map(str::to_owned)
    }
}
