//! The methods of `CoreBPE` that take many texts.

use corebpe::{Batch, EncodedBatch, EncodedPairs, Text};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::core_bpe::CoreBPE;
use crate::arguments::{side_named, truncation_named};
use crate::buffer::Buffer;
use crate::keys::from_dict;
use crate::objects::Any;
use crate::policy::Policy;
use crate::{arrow, call, id_lists, results, spare, texts};

from_dict! {
    /// The options of a call on many texts, from `named` in `_encoding/__init__.py`.
    pub struct BatchOptions<'py> {
        allowed_special: Option<Bound<'py, PyAny>>,
        disallowed_special: Option<Bound<'py, PyAny>>,
        num_threads: Option<i64>,
        prefix: Vec<u32>,
        suffix: Vec<u32>,
        max_length: Option<usize>,
        never_doubles: bool,
    }
}

impl CoreBPE {
    /// Calls `work` with a batch that has these options. `size` is from [`call::size`].
    fn with_batch<T: Send>(
        &self,
        py: Python<'_>,
        size: usize,
        policy: &Policy,
        options: &BatchOptions<'_>,
        work: impl FnOnce(Batch<'_>) -> corebpe::Result<T> + Send,
    ) -> PyResult<T> {
        let &BatchOptions {
            num_threads, ref prefix, ref suffix, never_doubles, max_length, ..
        } = options;
        call::batch(py, &self.bpe, size, num_threads, |batch| {
            let batch = for_model(batch, never_doubles).special(&policy.special);
            work(batch.prefix(prefix).suffix(suffix).max_tokens(max_length.unwrap_or(usize::MAX)))
        })
    }

    fn encode_texts(
        &self,
        py: Python<'_>,
        texts: &[Text<'_>],
        policy: &Policy,
        options: &BatchOptions<'_>,
    ) -> PyResult<EncodedBatch> {
        let size = call::size(texts, options.max_length.unwrap_or(usize::MAX));
        self.with_batch(py, size, policy, options, |batch| {
            batch.encode_reusing(texts, spare::take(size))
        })
    }

    fn encode_pairs(
        &self,
        py: Python<'_>,
        [first, second]: [&[Text<'_>]; 2],
        options: &BatchOptions<'_>,
        truncation: &str,
    ) -> PyResult<EncodedPairs> {
        let (policy, truncation) = (
            Policy::new(&self.bpe, options.allowed_special.as_ref(), None)?,
            truncation_named(truncation)?,
        );
        let size = call::size(first, usize::MAX) + call::size(second, usize::MAX);
        self.with_batch(py, size, &policy, options, |batch| {
            batch.encode_pairs(first, second, truncation)
        })
    }

    fn encode_string_pairs(
        &self,
        [first, second]: [Any<'_, '_>; 2],
        options: &BatchOptions<'_>,
        truncation: &str,
    ) -> PyResult<EncodedPairs> {
        let (py, first, second) = (first.py(), texts::collect(first)?, texts::collect(second)?);
        self.encode_pairs(
            py,
            [&texts::borrow_all(&first)?, &texts::borrow_all(&second)?],
            options,
            truncation,
        )
    }

    fn encode_strings(
        &self,
        batch: Any<'_, '_>,
        options: &BatchOptions<'_>,
    ) -> PyResult<EncodedBatch> {
        let policy = Policy::new(
            &self.bpe,
            options.allowed_special.as_ref(),
            options.disallowed_special.as_ref(),
        )?;
        let strings = texts::collect(batch)?;
        for (index, string) in strings.iter().enumerate() {
            policy.refuse_other_strings(string, Some(index))?;
        }
        self.encode_texts(batch.py(), &texts::borrow_all(&strings)?, &policy, options)
    }
}

#[pymethods]
impl CoreBPE {
    fn _encode_batch<'py>(
        &self,
        texts: Any<'_, 'py>,
        options: BatchOptions<'py>,
    ) -> PyResult<Bound<'py, PyList>> {
        to_lists(texts.py(), self.encode_strings(texts, &options)?)
    }

    fn _encode_flat(
        &self,
        texts: Any<'_, '_>,
        options: BatchOptions<'_>,
    ) -> PyResult<(Buffer, Buffer)> {
        self.encode_strings(texts, &options).map(Buffer::of_batch)
    }

    /// Encodes Arrow string arrays. The caller must view each as the binary type with the same
    /// layout, as `as_bytes` in `_data/arrow.py` does.
    fn _encode_arrow(
        &self,
        py: Python<'_>,
        arrays: Vec<Bound<'_, PyAny>>,
        options: BatchOptions<'_>,
    ) -> PyResult<(Buffer, Buffer)> {
        let policy = Policy::new(&self.bpe, options.allowed_special.as_ref(), None)?;
        let arrays = arrays.iter().map(arrow::import).collect::<PyResult<Vec<_>>>()?;
        let texts = py.detach(|| arrow::borrow_all(&arrays))?;
        self.encode_texts(py, &texts, &policy, &options).map(Buffer::of_batch)
    }

    /// Returns the ids, the offsets of the rows, and the type ids.
    fn _encode_pairs(
        &self,
        first: Any<'_, '_>,
        second: Any<'_, '_>,
        options: BatchOptions<'_>,
        truncation: &str,
    ) -> PyResult<(Buffer, Buffer, Buffer)> {
        self.encode_string_pairs([first, second], &options, truncation).map(to_buffers)
    }

    /// [`Self::_encode_pairs`] for the arrays that [`Self::_encode_arrow`] takes.
    fn _encode_arrow_pairs(
        &self,
        py: Python<'_>,
        first: Vec<Bound<'_, PyAny>>,
        second: Vec<Bound<'_, PyAny>>,
        options: BatchOptions<'_>,
        truncation: &str,
    ) -> PyResult<(Buffer, Buffer, Buffer)> {
        let import =
            |arrays: Vec<_>| arrays.iter().map(arrow::import).collect::<PyResult<Vec<_>>>();
        let (first, second) = (import(first)?, import(second)?);
        let (first, second) = py.detach(|| (arrow::borrow_all(&first), arrow::borrow_all(&second)));
        self.encode_pairs(py, [&first?, &second?], &options, truncation).map(to_buffers)
    }

    fn _count_batch<'py>(
        &self,
        texts: Any<'_, 'py>,
        allowed: Option<Any<'_, '_>>,
        num_threads: Option<i64>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, policy) = (texts.py(), Policy::new(&self.bpe, allowed, None)?.special);
        let strings = texts::collect(texts)?;
        let texts = texts::borrow_all(&strings)?;
        let size = call::size(&texts, usize::MAX);
        let counts = call::batch(py, &self.bpe, size, num_threads, |batch| {
            for_model(batch, add_special_tokens).special(&policy).count(&texts)
        })?;
        results::list(py, counts, |count| results::int(py, count))
    }

    /// Returns the padded ids, the attention mask and any type ids, and the `(rows, width)` shape of
    /// each. `pairs` has the second texts, how to truncate, and whether the type ids are wanted.
    fn _encode_padded(
        &self,
        texts: Any<'_, '_>,
        pairs: Option<(Bound<'_, PyAny>, String, bool)>,
        options: BatchOptions<'_>,
        pad_id: Option<i64>,
        padding_side: &str,
        pad_to_longest: bool,
    ) -> PyResult<(Vec<Buffer>, (usize, usize))> {
        let pad_id = pad_id.or(self.bpe.pad_id().map(i64::from)).ok_or_else(|| {
            PyValueError::new_err("This vocabulary has no token to pad with; pass pad_id")
        })?;
        let min_width = options.max_length.filter(|_| !pad_to_longest).unwrap_or(0);
        let side = side_named("padding_side", padding_side)?;
        let (batch, type_ids) = match pairs {
            None => (self.encode_strings(texts, &options)?, None),
            Some((second, truncation, wants_types)) => {
                let pairs = self.encode_string_pairs([texts, &second], &options, &truncation)?;
                (pairs.ids, wants_types.then_some(pairs.type_ids))
            }
        };
        let (padded, type_ids) = call::interruptible(texts.py(), batch.ids().len(), || {
            let type_ids = type_ids.map(|rows| rows.pad(min_width, 0, side)).transpose()?;
            Ok((batch.pad(min_width, pad_id, side)?, type_ids))
        })?;
        let arrays = [padded.ids, padded.mask].into_iter().chain(type_ids.map(|rows| rows.ids));
        Ok((arrays.map(Buffer::of_int64).collect(), (batch.len(), padded.width)))
    }
}

fn to_buffers(pairs: EncodedPairs) -> (Buffer, Buffer, Buffer) {
    let (ids, offsets) = Buffer::of_batch(pairs.ids);
    (ids, offsets, Buffer::of_batch(pairs.type_ids).0)
}

pub(super) fn for_model(batch: Batch<'_>, add_special_tokens: bool) -> Batch<'_> {
    if add_special_tokens { batch.add_special_tokens() } else { batch }
}

fn to_lists(py: Python<'_>, batch: EncodedBatch) -> PyResult<Bound<'_, PyList>> {
    let lists = results::list(py, batch.iter(), |ids| id_lists::to_list(py, ids));
    drop(spare::Recycled(batch.into_parts().0));
    lists
}
