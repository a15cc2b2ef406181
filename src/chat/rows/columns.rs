//! Rows for training, held as columns.

use super::changes::Changes;
use super::packing;
use crate::chat::choices::Layout;
use crate::chat::labels::{IGNORED, Labelled};
use crate::error::Result;
use crate::sys::{interrupt, memory};

/// The column that says whether a KTO row's answer is good. It has one value in each row.
pub(crate) const VERDICT: &str = "label";

/// What one row for training holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowKind {
    Plain,
    Packed,
    /// A chosen and a rejected conversation.
    Pair,
    /// A conversation and its [`VERDICT`].
    Judged,
}

impl RowKind {
    /// The kind that a layout gives, before any packing.
    pub fn of(layout: Option<Layout>) -> Self {
        match layout {
            Some(Layout::Preference) => Self::Pair,
            Some(Layout::Kto) => Self::Judged,
            _ => Self::Plain,
        }
    }

    /// How many conversations are in a row before any packing.
    pub fn sides(self) -> usize {
        if self == Self::Pair { 2 } else { 1 }
    }

    /// The names of the columns. They start with the ids and the labels of each side.
    pub fn column_names(self, has_masks: bool) -> &'static [&'static str] {
        const PAIR: [&str; 6] = [
            "chosen_input_ids",
            "chosen_labels",
            "rejected_input_ids",
            "rejected_labels",
            "chosen_attention_mask",
            "rejected_attention_mask",
        ];
        match (self, has_masks) {
            (Self::Plain, false) => &["input_ids", "labels"],
            (Self::Plain, true) => &["input_ids", "labels", "attention_mask"],
            (Self::Packed, _) => &["input_ids", "labels", "position_ids", "seq_lengths"],
            (Self::Pair, false) => &PAIR[..4],
            (Self::Pair, true) => &PAIR,
            (Self::Judged, false) => &["input_ids", "labels", VERDICT],
            (Self::Judged, true) => &["input_ids", "labels", "attention_mask", VERDICT],
        }
    }
}

/// A column with a list of numbers in each row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// Its name, such as `input_ids`.
    pub name: &'static str,
    /// The numbers of all rows, end to end.
    pub values: Vec<i32>,
    /// Row `i` is `values[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<usize>,
}

impl Column {
    /// Removes every row, and keeps the memory.
    pub(crate) fn clear(&mut self) {
        self.values.clear();
        self.offsets.truncate(1);
    }

    /// Makes a row of the values that are in none yet.
    pub(crate) fn end_row(&mut self) {
        self.offsets.push(self.values.len());
    }

    pub(crate) fn row(&self, index: usize) -> &[i32] {
        &self.values[self.offsets[index]..self.offsets[index + 1]]
    }

    /// The numbers of each row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[i32]> {
        self.offsets.array_windows().map(|&[start, end]| &self.values[start..end])
    }
}

/// What [`ChatMapper::map`](super::ChatMapper::map) gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrainingRows {
    /// `input_ids` and `labels`. Packing adds `position_ids` and `seq_lengths`. Preference pairs have
    /// `chosen_input_ids`, `chosen_labels`, `rejected_input_ids` and `rejected_labels` instead. KTO rows
    /// add `label`, which has one number in each row: 1 for a good answer, and 0 for a bad one.
    pub columns: Vec<Column>,
    /// The index of the input row behind each row or packed sequence in `columns`. That of a dropped
    /// conversation is missing, and that of a split one is repeated.
    pub kept: Vec<usize>,
    /// How many conversations were cut, split and dropped.
    pub changes: Changes,
    /// The index of each bad row that was [skipped](super::ChatMapper::skip_bad_rows), and what is
    /// wrong with it.
    pub skipped: Vec<(usize, String)>,
}

impl TrainingRows {
    /// The column with this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Packs rows of ids and labels, none of which is longer than `max_length`.
    pub(crate) fn packed(self, max_length: usize) -> Result<Self> {
        let (ids, labels) = (&self.columns[0], &self.columns[1]);
        let (mut columns, mut kept) =
            (empty_columns(RowKind::Packed.column_names(false)), Vec::new());
        for column in &mut columns[..3] {
            memory::reserve(&mut column.values, ids.values.len())?;
        }
        for members in packing::pack(&Vec::from_iter(ids.rows().map(<[_]>::len)), max_length)? {
            for member in members {
                interrupt::poll(ids.row(member).len())?;
                add_packed(&mut columns, ids.row(member), labels.row(member))?;
                kept.push(self.kept[member]);
            }
            columns.iter_mut().for_each(Column::end_row);
        }
        Ok(Self { columns, kept, ..self })
    }
}

pub(crate) fn empty_columns(names: &[&'static str]) -> Vec<Column> {
    names.iter().map(|name| Column { name, values: Vec::new(), offsets: vec![0] }).collect()
}

/// Adds a row with one conversation, or with a pair.
pub(crate) fn add_plain(
    columns: &mut [Column],
    sides: &[Labelled],
    verdict: Option<bool>,
) -> Result<()> {
    let mut unfilled = columns.iter_mut().map(|column| &mut column.values);
    let lists = sides.iter().flat_map(|side| [bytemuck::cast_slice(&side.ids), &side.labels[..]]);
    lists.zip(&mut unfilled).try_for_each(|(list, values)| memory::extend(values, list))?;
    if let Some(verdict) = verdict {
        unfilled.next_back().into_iter().for_each(|values| values.push(verdict.into()));
    }
    for (side, mask) in sides.iter().zip(unfilled) {
        memory::reserve(mask, side.ids.len())?;
        mask.resize(mask.len() + side.ids.len(), 1);
    }
    columns.iter_mut().for_each(Column::end_row);
    Ok(())
}

/// Adds a conversation to a packed row, which has not ended yet.
pub(crate) fn add_packed(columns: &mut [Column], ids: &[i32], labels: &[i32]) -> Result<()> {
    columns[..3].iter_mut().try_for_each(|list| memory::reserve(&mut list.values, ids.len()))?;
    columns[0].values.extend(ids);
    // A first token would be predicted from the end of another conversation.
    columns[1].values.extend([IGNORED].iter().chain(&labels[1..]));
    columns[2].values.extend(0..ids.len() as i32);
    columns[3].values.push(ids.len() as i32);
    Ok(())
}
