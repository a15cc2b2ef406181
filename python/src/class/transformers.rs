//! The methods of `CoreBPE` that stand in for a `tokenizers.Tokenizer`, for `accelerate`. Each takes
//! that class's own settings, and returns `None` for what only that class can answer. That
//! includes a text with surrogates, which it refuses and corebpe would mend.

use std::num::NonZeroUsize;

use corebpe::internal::{
    Margins, OffsetSettings, Padding, Trim, cut_left, encode_reusing, map_on_threads,
    offsets_as_tokenizers, try_to_utf8,
};
use corebpe::{Side, SpecialPolicy};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::core_bpe::CoreBPE;
use super::many_texts::to_lists;
use crate::arguments::side_named;
use crate::objects::Any;
use crate::{call, callbacks, id_lists, results, spare, texts};

type Lists<'py> = Bound<'py, PyList>;

/// The `truncation` dict of a `tokenizers.Tokenizer`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct TruncationSettings {
    max_length: usize,
    direction: String,
}

/// The `padding` dict of a `tokenizers.Tokenizer`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PaddingSettings {
    length: Option<usize>,
    pad_to_multiple_of: Option<usize>,
    direction: String,
}

impl PaddingSettings {
    fn to_padding(&self) -> PyResult<Padding> {
        let multiple_of = self.pad_to_multiple_of.and_then(NonZeroUsize::new);
        Ok(Padding {
            width: self.length,
            multiple_of: multiple_of.unwrap_or(NonZeroUsize::MIN),
            side: side_named("direction", &self.direction)?,
        })
    }
}

/// The most ids in a row, and the side that loses the others.
fn limit(truncation: Option<TruncationSettings>) -> PyResult<(usize, Side)> {
    truncation.map_or(
        Ok((usize::MAX, Side::Right)),
        |TruncationSettings { max_length, direction }| {
            Ok((max_length, side_named("direction", &direction)?))
        },
    )
}

fn policy(splits_special: bool) -> SpecialPolicy {
    if splits_special { SpecialPolicy::AS_TEXT } else { SpecialPolicy::ALLOW }
}

#[pymethods]
impl CoreBPE {
    /// The ids of one text, with no start or end token.
    fn _encode_row<'py>(
        &self,
        text: &Bound<'py, PyString>,
        splits_special: bool,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        let to_list = |ids: &[u32]| id_lists::to_list(text.py(), ids);
        let is_taken = !texts::has_surrogates(texts::borrow(text)?);
        is_taken.then(|| self.with_ids(text, &policy(splits_special), to_list)).transpose()
    }

    /// The ids of each text, without padding. If `padding` is given, it also returns how many
    /// padding ids go on the left and on the right of each row.
    fn _encode_rows<'py>(
        &self,
        texts: Any<'_, 'py>,
        splits_special: bool,
        template: (Vec<u32>, Vec<u32>),
        truncation: Option<TruncationSettings>,
        padding: Option<PaddingSettings>,
    ) -> PyResult<Option<(Lists<'py>, Option<Lists<'py>>)>> {
        let (py, strings, policy) = (texts.py(), texts::collect(texts)?, policy(splits_special));
        let (texts, (max_tokens, cut)) = (texts::borrow_all(&strings)?, limit(truncation)?);
        if texts.iter().any(|&text| texts::has_surrogates(text)) {
            return Ok(None);
        }
        let (prefix, suffix) = template;
        let wanted = if cut == Side::Right { max_tokens } else { usize::MAX };
        let size = call::size(&texts, wanted);
        let mut batch = call::batch(py, &self.bpe, size, None, |batch| {
            let batch = batch.special(&policy).prefix(&prefix).suffix(&suffix).max_tokens(wanted);
            encode_reusing(batch, &texts, spare::take(size))
        })?;
        if cut == Side::Left {
            cut_left(&mut batch, prefix.len(), max_tokens);
        }
        let margins = padding.map(|settings| {
            results::list(py, settings.to_padding()?.margins(&batch), |Margins { left, right }| {
                callbacks::pair(results::int(py, left)?, results::int(py, right)?)
            })
        });
        Ok(Some((to_lists(py, batch)?, margins.transpose()?)))
    }

    /// The offsets of each text's own tokens, or `None` in place of a text's. `trims` has the
    /// `add_prefix_space` of each post-processor that trims offsets.
    fn _offset_rows<'py>(
        &self,
        texts: Any<'_, 'py>,
        splits_special: bool,
        added: usize,
        truncation: Option<TruncationSettings>,
        trims: Vec<bool>,
    ) -> PyResult<Lists<'py>> {
        let (py, strings, policy) = (texts.py(), texts::collect(texts)?, &policy(splits_special));
        let (texts, (max_tokens, cut)) = (texts::borrow_all(&strings)?, limit(truncation)?);
        let trims = &Vec::from_iter(trims.into_iter().map(|keeps_prefix| Trim { keeps_prefix }));
        let max_tokens = max_tokens.saturating_sub(added);
        let (settings, size) =
            (OffsetSettings { policy, max_tokens, cut, trims }, call::size(&texts, usize::MAX));
        let threads = call::threads(py, size, None)?;
        let rows = call::interruptible(py, size, || {
            map_on_threads(
                &texts,
                |text| text.len(),
                threads,
                |&text| {
                    offsets_as_tokenizers(&self.bpe, try_to_utf8(text, &mut Vec::new())?, settings)
                },
            )
        })?;
        results::list(py, rows, |row| match row {
            Some(spans) => results::spans(py, spans).map(Bound::into_any),
            None => Ok(py.None().into_bound(py)),
        })
    }
}
