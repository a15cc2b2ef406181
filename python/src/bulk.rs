//! The methods of `CoreBPE` that take many texts, or many rows of ids.

use corebpe::{EncodedBatch, Text};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::budget::side;
use crate::buffer::Buffer;
use crate::core_bpe::{Any, CoreBPE};
use crate::policy::Policy;
use crate::{arrow, call, ids, results, spare, texts};

/// The options of a bulk call: `(allowed, disallowed, num_threads, prefix, suffix, max_tokens)`.
#[derive(FromPyObject)]
pub struct Options<'py>(
    Option<Bound<'py, PyAny>>,
    Option<Bound<'py, PyAny>>,
    Option<i64>,
    Vec<u32>,
    Vec<u32>,
    Option<usize>,
);

impl CoreBPE {
    fn encode_texts(
        &self,
        py: Python<'_>,
        texts: &[Text<'_>],
        policy: &Policy,
        options: &Options<'_>,
    ) -> PyResult<EncodedBatch> {
        let &Options(_, _, num_threads, ref prefix, ref suffix, max_tokens) = options;
        let size = call::size(texts, max_tokens.unwrap_or(usize::MAX));
        call::batch(py, &self.bpe, (size, num_threads), |batch| {
            let batch = batch.special(&policy.special).prefix(prefix).suffix(suffix);
            let batch = batch.max_tokens(max_tokens.unwrap_or(usize::MAX));
            batch.encode_reusing(texts, spare::take(size))
        })
    }

    fn encode_strings(&self, batch: Any<'_, '_>, options: &Options<'_>) -> PyResult<EncodedBatch> {
        let policy = Policy::new(&self.bpe, options.0.as_ref(), options.1.as_ref())?;
        let strings = texts::collect(batch)?;
        for (index, string) in strings.iter().enumerate() {
            policy.refuse_strangers(string, Some(index))?;
        }
        self.encode_texts(batch.py(), &texts::borrow_all(&strings)?, &policy, options)
    }
}

#[pymethods]
impl CoreBPE {
    fn _encode_batch<'py>(
        &self,
        texts: Any<'_, 'py>,
        options: Options<'py>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, batch) = (texts.py(), self.encode_strings(texts, &options)?);
        let lists = results::list(py, batch.iter(), |ids| ids::to_list(py, ids));
        drop(spare::Recycled(batch.into_parts().0));
        lists
    }

    fn _encode_flat(&self, texts: Any<'_, '_>, options: Options<'_>) -> PyResult<(Buffer, Buffer)> {
        self.encode_strings(texts, &options).map(Buffer::of_batch)
    }

    /// `arrays` hold strings, viewed as the binary type of the same layout.
    fn _encode_arrow(
        &self,
        py: Python<'_>,
        arrays: Vec<Bound<'_, PyAny>>,
        options: Options<'_>,
    ) -> PyResult<(Buffer, Buffer)> {
        let policy = Policy::new(&self.bpe, options.0.as_ref(), None)?;
        let arrays = arrays.iter().map(arrow::import).collect::<PyResult<Vec<_>>>()?;
        let texts = py.detach(|| arrow::borrow_all(&arrays))?;
        self.encode_texts(py, &texts, &policy, &options).map(Buffer::of_batch)
    }

    fn _count_batch<'py>(
        &self,
        texts: Any<'_, 'py>,
        allowed: Option<Any<'_, '_>>,
        num_threads: Option<i64>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, policy) = (texts.py(), Policy::new(&self.bpe, allowed, None)?.special);
        let strings = texts::collect(texts)?;
        let texts = texts::borrow_all(&strings)?;
        let size = call::size(&texts, usize::MAX);
        let counts = call::batch(py, &self.bpe, (size, num_threads), |batch| {
            batch.special(&policy).count(&texts)
        })?;
        results::list(py, counts, |count| results::int(py, count))
    }

    fn _decode_batch<'py>(
        &self,
        rows: Any<'_, 'py>,
        num_threads: Option<i64>,
        skips: (bool, bool),
    ) -> PyResult<Bound<'py, PyList>> {
        let py = rows.py();
        let rows = ids::extract_rows(rows, |row| self.ids_to_decode(row, skips))?;
        let size = rows.iter().map(Vec::len).sum();
        let bpe = self.bpe.with_threads(call::threads(py, size, num_threads)?);
        let decoded = call::interruptible(py, size, || bpe.decode_bytes_batch(&rows))?;
        results::list(py, decoded, |bytes| results::bytes(py, &bytes))
    }

    /// The ids, the mask, and their shape.
    fn _encode_padded(
        &self,
        texts: Any<'_, '_>,
        options: Options<'_>,
        padding: (usize, i64, String),
    ) -> PyResult<(Buffer, Buffer, (usize, usize))> {
        let (min_width, pad_id, padding_side) = padding;
        let side = side("padding_side", &padding_side)?;
        let batch = self.encode_strings(texts, &options)?;
        let padded = call::interruptible(texts.py(), batch.ids().len(), || {
            batch.pad(min_width, pad_id, side).map_err(|error| match error {
                corebpe::Error::InvalidArgument(_) => corebpe::Error::OutOfMemory,
                other => other,
            })
        })?;
        Ok((
            Buffer::of_int64(padded.ids),
            Buffer::of_int64(padded.mask),
            (batch.len(), padded.width),
        ))
    }
}
