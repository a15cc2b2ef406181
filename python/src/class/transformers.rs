//! The methods of `CoreBPE` that stand in for a `tokenizers.Tokenizer`, for `accelerate`. Each takes
//! that class's own settings, and returns `None` for what only that class can answer. That
//! includes a text with surrogates, which it refuses and corebpe would mend.

use std::iter::repeat_n;

use corebpe::internal::{
    OffsetSettings, Padding, PostProcessor, Trim, covering, cut_left, map_on_threads, memory,
    offsets_as_tokenizers,
};
use corebpe::{Side, SpecialPolicy};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::core_bpe::CoreBPE;
use crate::arguments::side_named;
use crate::errors::IntoPython;
use crate::keys::{from_dict, key};
use crate::objects::Any;
use crate::{call, id_lists, results, spare, texts};

/// `Settings` in `_transformers/snapshot.py`. The flag says whether special tokens are split.
#[derive(FromPyObject)]
pub struct Settings(Option<TruncationSettings>, Option<PaddingSettings>, bool);

from_dict! {
    /// The `truncation` dict of a `tokenizers.Tokenizer`.
    struct TruncationSettings {
        max_length: usize,
        direction: String,
    }
}

from_dict! {
    /// The `padding` dict of a `tokenizers.Tokenizer`.
    struct PaddingSettings {
        length: Option<usize>,
        pad_to_multiple_of: Option<usize>,
        direction: String,
        pad_id: u32,
        pad_type_id: u32,
    }
}

const NO_PADDING: Padding = Padding { width: 0, side: Side::Right };

impl PaddingSettings {
    fn side(&self) -> PyResult<Side> {
        side_named("direction", &self.direction)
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

/// Whether a post-processor gives type ids, and the `add_prefix_space` of each step that trims offsets.
#[pyfunction]
pub fn read_post_processor(json: &[u8]) -> PyResult<(bool, Option<Vec<bool>>)> {
    let PostProcessor { has_type_ids, trims, .. } = PostProcessor::parse(json).into_python()?;
    Ok((has_type_ids, trims.map(|trims| trims.iter().map(|trim| trim.keeps_prefix).collect())))
}

/// 1 for each token that overlaps one of `spans`, and otherwise 0.
#[pyfunction]
pub fn covering_mask<'py>(
    offsets: &Bound<'py, PyList>,
    spans: Vec<(usize, usize)>,
) -> PyResult<Bound<'py, PyList>> {
    let (mut ranges, mut mask) = (memory::with_capacity(offsets.len()).into_python()?, Vec::new());
    for pair in offsets {
        ranges.push(pair.extract().map(|(start, end)| start..end)?);
    }
    memory::reserve(&mut mask, ranges.len()).into_python()?;
    mask.resize(ranges.len(), 0);
    spans.into_iter().for_each(|(start, end)| mask[covering(&ranges, &(start..end))].fill(1));
    id_lists::to_list(offsets.py(), &mask)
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

    /// The ids of the texts with those `masks` that are wanted, and the width that they are padded to.
    fn _encode_rows<'py>(
        &self,
        texts: Any<'_, 'py>,
        adds_special: bool,
        settings: Settings,
        masks: (bool, bool, bool),
    ) -> PyResult<Option<(Bound<'py, PyDict>, usize)>> {
        let Settings(truncation, asked, splits_special) = settings;
        let (py, strings, policy) = (texts.py(), texts::collect(texts)?, policy(splits_special));
        let (texts, (max_tokens, cut)) = (texts::borrow_all(&strings)?, limit(truncation)?);
        if texts.iter().any(|&text| texts::has_surrogates(text)) {
            return Ok(None);
        }
        let (prefix, suffix) = if adds_special { self.bpe.template() } else { Default::default() };
        let wanted = if cut == Side::Right { max_tokens } else { usize::MAX };
        let size = call::size(&texts, wanted);
        let mut batch = call::batch(py, &self.bpe, size, None, |batch| {
            let batch = batch.special(&policy).prefix(prefix).suffix(suffix).max_tokens(wanted);
            batch.encode_reusing(&texts, spare::take(size))
        })?;
        if cut == Side::Left {
            cut_left(&mut batch, prefix.len(), max_tokens);
        }
        let (padding, pad_id, pad_type_id) = match &asked {
            Some(asked) => {
                let step = asked.pad_to_multiple_of.unwrap_or(1);
                (
                    Padding::of(&batch, asked.length, step, asked.side()?),
                    asked.pad_id,
                    asked.pad_type_id,
                )
            }
            None => (NO_PADDING, 0, 0),
        };

        let (columns, mut row) = (PyDict::new(py), Vec::new());
        type Fill<'a> = &'a dyn Fn(&mut Vec<u32>, &[u32]) -> corebpe::Result<()>;
        // Without padding, a row that is all `same` is made faster by repeating one item.
        let mut add = |name, same: Option<u32>, fill: Fill<'_>| {
            let same = same.map(|same| id_lists::to_list(py, &[same])).transpose()?;
            let column = results::list(py, &batch, |ids| match &same {
                Some(same) if padding.width <= ids.len() => results::repeated(same, ids.len()),
                _ => {
                    row.clear();
                    fill(&mut row, ids).into_python()?;
                    id_lists::to_list(py, &row)
                }
            });
            columns.set_item(name, column?)
        };
        add(key!(py, "input_ids"), None, &|row, ids| {
            padding.append(row, ids.iter().copied(), ids.len(), pad_id)
        })?;
        let (wants_types, wants_attention, wants_special) = masks;
        if wants_types {
            add(key!(py, "token_type_ids"), Some(0), &|row, ids| {
                padding.append(row, repeat_n(0, ids.len()), ids.len(), pad_type_id)
            })?;
        }
        if wants_attention {
            add(key!(py, "attention_mask"), Some(1), &|row, ids| {
                padding.append_mask(row, ids.len())
            })?;
        }
        if wants_special {
            add(key!(py, "special_tokens_mask"), None, &|row, ids| {
                let own = prefix.len()..ids.len() - suffix.len();
                padding.append(
                    row,
                    (0..ids.len()).map(|at| u32::from(!own.contains(&at))),
                    ids.len(),
                    1,
                )
            })?;
        }
        drop(spare::Recycled(batch.into_parts().0));
        Ok(Some((columns, padding.width)))
    }

    /// The offsets of each text's row, or `None` in place of a text's. Any padding must have a length.
    /// `trims` is from [`read_post_processor`].
    fn _offset_rows<'py>(
        &self,
        texts: Any<'_, 'py>,
        adds_special: bool,
        settings: Settings,
        trims: Vec<bool>,
    ) -> PyResult<Bound<'py, PyList>> {
        let Settings(truncation, asked, splits_special) = settings;
        let (py, strings, policy) = (texts.py(), texts::collect(texts)?, &policy(splits_special));
        let (texts, (max_tokens, cut)) = (texts::borrow_all(&strings)?, limit(truncation)?);
        let trims = &Vec::from_iter(trims.into_iter().map(|keeps_prefix| Trim { keeps_prefix }));
        let (prefix, suffix) = if adds_special { self.bpe.template() } else { Default::default() };
        let max_tokens = max_tokens.saturating_sub(prefix.len() + suffix.len());
        let (settings, size) =
            (OffsetSettings { policy, max_tokens, cut, trims }, call::size(&texts, usize::MAX));
        let padding = match asked {
            Some(asked) => Padding { width: asked.length.unwrap_or(0), side: asked.side()? },
            None => NO_PADDING,
        };
        let offsets = |text: &corebpe::Text<'_>| {
            offsets_as_tokenizers(&self.bpe, text.try_to_utf8(&mut Vec::new())?, settings)
        };
        let threads = call::threads(py, size, None)?;
        let rows = call::interruptible(py, size, || {
            map_on_threads(&texts, |text| text.len(), threads, offsets)
        })?;
        let mut row = Vec::new();
        results::list(py, rows, |own| {
            let Some(own) = own else { return Ok(py.None().into_bound(py)) };
            let len = prefix.len() + own.len() + suffix.len();
            let all = repeat_n(0..0, prefix.len()).chain(own).chain(repeat_n(0..0, suffix.len()));
            padding.append(&mut row, all, len, 0..0).into_python()?;
            results::spans(py, row.drain(..)).map(Bound::into_any)
        })
    }
}
