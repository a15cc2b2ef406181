//! The classes that stand in for a `tokenizers.Tokenizer` and its results, for `accelerate`. They take
//! that class's own settings, and return `None` for what only that class can answer. That includes a
//! text with surrogates, which it refuses and corebpe would mend.

use std::sync::Arc;

use corebpe::internal::{
    self, CallSettings, Column, Inputs, Limit, NO_INDEX, PadTo, covering, memory,
};
use corebpe::{SpecialPolicy, Text};
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyDict, PyList, PyString};

use super::core_bpe::CoreBPE;
use crate::arguments::{side_named, truncation_named};
use crate::errors::IntoPython;
use crate::keys::{from_dict, key};
use crate::{call, id_lists, results, spare, texts};

/// `Settings` in `_transformers/snapshot.py`. The flag says whether special tokens are split.
#[derive(FromPyObject)]
pub struct Settings(Option<TruncationSettings>, Option<PaddingSettings>, bool);

from_dict! {
    /// The `truncation` dict of a `tokenizers.Tokenizer`.
    struct TruncationSettings {
        max_length: usize,
        stride: usize,
        strategy: String,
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

impl Settings {
    fn of_call(self, adds_special: bool, overflows: bool) -> PyResult<CallSettings> {
        let limit = |TruncationSettings { max_length, stride, strategy, direction }| {
            let (strategy, side) =
                (truncation_named(&strategy)?, side_named("direction", &direction)?);
            PyResult::Ok(Limit { max_length, stride, strategy, side })
        };
        let padding = |asked: PaddingSettings| {
            PyResult::Ok(PadTo {
                length: asked.length,
                multiple: asked.pad_to_multiple_of.unwrap_or(1),
                side: side_named("direction", &asked.direction)?,
                id: asked.pad_id,
                type_id: asked.pad_type_id,
            })
        };
        let (limit, padding) = (self.0.map(limit).transpose()?, self.1.map(padding).transpose()?);
        Ok(CallSettings { adds_special, splits_special: self.2, overflows, limit, padding })
    }
}

/// The strings of a call. They are held, so a caller may change its lists before it asks for word ids.
struct Strings {
    all: Vec<Py<PyString>>,
    word_bounds: Option<Vec<usize>>,
    are_pairs: bool,
}

impl Strings {
    /// Each of the one or two `columns` is a list of texts, or of lists of words.
    fn new(columns: &[Bound<'_, PyList>], are_words: bool) -> PyResult<Self> {
        let (mut all, mut word_bounds) = (Vec::new(), are_words.then(|| vec![0]));
        let push = |all: &mut _, text: Bound<'_, PyAny>| {
            memory::push(all, text.cast_into()?.unbind()).into_python()
        };
        for item in columns.iter().flatten() {
            let Some(bounds) = &mut word_bounds else {
                push(&mut all, item)?;
                continue;
            };
            item.cast::<PyList>()?.iter().try_for_each(|word| push(&mut all, word))?;
            memory::push(bounds, all.len()).into_python()?;
        }
        Ok(Self { all, word_bounds, are_pairs: columns.len() == 2 })
    }

    /// Runs `work` on the texts, and tells it their size and how many threads to use.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Inputs<'_>, usize, usize) -> corebpe::Result<T> + Send,
    ) -> PyResult<T> {
        let mut texts: Vec<Text<'_>> = memory::with_capacity(self.all.len()).into_python()?;
        for string in &self.all {
            texts.push(texts::borrow(string.bind(py))?);
        }
        let inputs = Inputs {
            texts: &texts,
            word_bounds: self.word_bounds.as_deref(),
            are_pairs: self.are_pairs,
        };
        let size = call::size(&texts, usize::MAX);
        let threads = call::threads(py, size, None)?;
        call::interruptible(py, size, || work(inputs, size, threads))
    }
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

#[pyclass(frozen, module = "corebpe._native")]
pub struct StandIn {
    inner: Arc<internal::StandIn>,
    core: CoreBPE,
}

#[pymethods]
impl StandIn {
    #[new]
    fn new(py: Python<'_>, tokenizer: PyBackedStr, processor: PyBackedBytes) -> PyResult<Self> {
        let inner = call::abandonable(py, move || {
            internal::StandIn::new(tokenizer.as_bytes(), &processor)
        })?;
        Ok(Self { core: inner.bpe.clone().into(), inner: Arc::new(inner) })
    }

    fn core(&self) -> CoreBPE {
        self.inner.bpe.clone().into()
    }

    fn has_type_ids(&self) -> bool {
        self.inner.has_type_ids()
    }

    fn id_of_any_text(&self) -> Option<u32> {
        self.inner.id_of_any_text()
    }

    /// The ids of one text, with no start or end token.
    fn encode_one<'py>(
        &self,
        text: &Bound<'py, PyString>,
        splits_special: bool,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        let policy = if splits_special { SpecialPolicy::AS_TEXT } else { SpecialPolicy::ALLOW };
        let to_list = |ids: &[u32]| id_lists::to_list(text.py(), ids);
        let is_taken = !texts::has_surrogates(texts::borrow(text)?)
            && (!splits_special || self.inner.splits_alike());
        is_taken.then(|| self.core.with_ids(text, &policy, to_list)).transpose()
    }

    /// The rows of a call, and their ids with those `masks` that are wanted. The `flags` say whether the
    /// texts are words, whether special tokens are added, and whether overflowing windows make rows.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<Bound<'py, PyList>>,
        flags: (bool, bool, bool),
        settings: Settings,
        masks: (bool, bool, bool),
    ) -> PyResult<Option<(Rows, Bound<'py, PyDict>)>> {
        let (are_words, adds_special, overflows) = flags;
        let (strings, settings) =
            (Strings::new(&columns, are_words)?, settings.of_call(adds_special, overflows)?);
        let encoded = strings.run(py, |inputs, size, threads| {
            match inputs.texts.iter().any(|&text| texts::has_surrogates(text)) {
                true => Ok(None),
                false => self.inner.encode(inputs, settings, threads, spare::take(size)),
            }
        })?;
        let Some((rows, ids)) = encoded else { return Ok(None) };

        let (data, mut row) = (PyDict::new(py), Vec::new());
        // A row that is all `same` is made faster by repeating one item.
        let mut add = |name, column, same: Option<u32>| {
            let same = same.map(|same| id_lists::to_list(py, &[same])).transpose()?;
            let lists = results::list(py, 0..rows.count(), |index| {
                match (&same, rows.unpadded_len(index)) {
                    (Some(same), len) if rows.width() <= len => results::repeated(same, len),
                    _ => {
                        rows.write(index, column, &mut row).into_python()?;
                        id_lists::to_list(py, &row)
                    }
                }
            });
            data.set_item(name, lists?)
        };
        add(key!(py, "input_ids"), Column::Ids(&ids), None)?;
        let (wants_types, wants_attention, wants_special) = masks;
        if wants_types {
            add(
                key!(py, "token_type_ids"),
                Column::TypeIds,
                Some(0).filter(|_| !strings.are_pairs),
            )?;
        }
        if wants_attention {
            add(key!(py, "attention_mask"), Column::Attention, Some(1))?;
        }
        if wants_special {
            add(key!(py, "special_tokens_mask"), Column::Special, None)?;
        }
        drop(spare::Recycled(ids));
        Ok(Some((
            Rows { stand_in: Arc::clone(&self.inner), strings, rows, word_ids: OnceBox::new() },
            data,
        )))
    }
}

/// The rows of one call. It gives what the call did not ask for at once.
#[pyclass(frozen, module = "corebpe._native")]
pub struct Rows {
    stand_in: Arc<internal::StandIn>,
    strings: Strings,
    rows: internal::Rows,
    word_ids: OnceBox<Vec<Vec<u32>>>,
}

impl Rows {
    /// One row of word ids or sequence ids.
    fn indexes<'py>(
        &self,
        py: Python<'py>,
        row: usize,
        column: Column<'_>,
    ) -> PyResult<Bound<'py, PyList>> {
        let mut indexes = Vec::new();
        self.rows.write(row, column, &mut indexes).into_python()?;
        results::list(py, indexes, |index| match index {
            NO_INDEX => Ok(py.None().into_bound(py)),
            _ => results::int(py, index as usize),
        })
    }
}

#[pymethods]
impl Rows {
    fn count(&self) -> usize {
        self.rows.count()
    }

    fn width(&self) -> usize {
        self.rows.width()
    }

    /// The index of the input that each row is from.
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        results::list(py, 0..self.rows.count(), |row| results::int(py, self.rows.input_of(row)))
    }

    fn sequence_ids<'py>(
        &self,
        py: Python<'py>,
        row: usize,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        let is_known = row < self.rows.count() && self.stand_in.knows_sequence_ids();
        is_known.then(|| self.indexes(py, row, Column::SequenceIds)).transpose()
    }

    fn word_ids<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Option<Bound<'py, PyList>>> {
        let find = || {
            self.strings.run(py, |inputs, _, threads| {
                self.stand_in.word_ids(&self.rows, inputs, threads).map(Box::new)
            })
        };
        let word_ids = self.word_ids.get_or_try_init(find)?;
        (row < self.rows.count())
            .then(|| self.indexes(py, row, Column::WordIds(word_ids)))
            .transpose()
    }

    /// The offsets of each row, or `None` for all those of an input.
    fn offsets<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let rows = self
            .strings
            .run(py, |inputs, _, threads| self.stand_in.offsets(&self.rows, inputs, threads))?;
        results::list(py, rows, |row| match row {
            Some(spans) => results::spans(py, spans).map(Bound::into_any),
            None => Ok(py.None().into_bound(py)),
        })
    }
}
