//! Maps a table, all of whose rows have the same columns, as the Python binding gets one.

use arrow_array::{Array, StructArray};

use super::arrow;
use super::columns::TrainingRows;
use super::mapper::ChatMapper;
use crate::chat::data::Data;
use crate::chat::read::nulls::drop_filled;
use crate::error::Result;

/// The rows of a table.
pub enum ChatTable<'a> {
    /// Objects of columns, which may have the nulls that Arrow fills in.
    Objects(&'a [Data<'a>]),
    /// Consecutive batches, which must be valid.
    Arrow(&'a [StructArray]),
}

impl ChatTable<'_> {
    /// Maps this table, which has the columns `names`.
    pub fn map(self, mapper: &ChatMapper, names: &[&str], threads: usize) -> Result<TrainingRows> {
        let is_paired = mapper.0.is_paired(names);
        match self {
            Self::Objects(rows) => mapper.map_rows(rows.len(), is_paired, threads, &|index| {
                let mut row = rows[index].borrowed();
                drop_filled(&mut row);
                Ok(row)
            }),
            Self::Arrow(batches) => {
                let mut starts = vec![0];
                batches
                    .iter()
                    .for_each(|batch| starts.push(starts[starts.len() - 1] + batch.len()));
                mapper.map_rows(starts[batches.len()], is_paired, threads, &|index| {
                    let batch = starts.partition_point(|&start| start <= index) - 1;
                    arrow::value(&batches[batch], index - starts[batch])
                })
            }
        }
    }
}
