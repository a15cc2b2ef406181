//! Rows for training, held as columns.

use super::packing;
use crate::chat::labels::IGNORED;
use crate::error::Result;
use crate::sys::{interrupt, memory};

pub(super) const PLAIN: [&str; 2] = ["input_ids", "labels"];
pub(super) const PAIRED: [&str; 4] =
    ["chosen_input_ids", "chosen_labels", "rejected_input_ids", "rejected_labels"];
pub(super) const PACKED: [&str; 4] = ["input_ids", "labels", "position_ids", "seq_lengths"];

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
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, values: Vec::new(), offsets: vec![0] }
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
    /// `chosen_input_ids`, `chosen_labels`, `rejected_input_ids` and `rejected_labels` instead.
    pub columns: Vec<Column>,
    /// The index of each input row that was not dropped, in the order in which they are in `columns`.
    pub kept: Vec<usize>,
}

impl TrainingRows {
    /// The column with this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Packs rows of ids and labels, none of which is longer than `max_length`.
    pub(crate) fn packed(&self, max_length: usize) -> Result<Self> {
        let [ids, labels] = [0, 1].map(|at| Vec::from_iter(self.columns[at].rows()));
        let (mut columns, mut kept) = (PACKED.map(Column::new), Vec::new());
        let [all_ids, all_labels, positions, lengths] = &mut columns;
        for column in [&mut *all_ids, all_labels, positions] {
            memory::reserve(&mut column.values, self.columns[0].values.len())?;
        }
        for members in packing::pack(&Vec::from_iter(ids.iter().map(|row| row.len())), max_length)?
        {
            for member in members {
                let len = ids[member].len();
                interrupt::poll(len)?;
                all_ids.values.extend(ids[member]);
                // A first token would be predicted from the end of another conversation.
                all_labels.values.extend([IGNORED].iter().chain(&labels[member][1..]));
                positions.values.extend(0..len as i32);
                lengths.values.push(len as i32);
                kept.push(self.kept[member]);
            }
            for column in [&mut *all_ids, all_labels, positions, lengths] {
                column.offsets.push(column.values.len());
            }
        }
        Ok(Self { columns: columns.into(), kept })
    }
}
