//! A table, all of whose rows have the same columns, as the Python binding gets one.

use arrow_array::{Array, StructArray};

use super::arrow;
use super::columns::TrainingRows;
use super::labeller::Labeller;
use super::mapper::ChatMapper;
use crate::chat::data::Data;
use crate::chat::read::nulls::drop_filled;
use crate::error::{Result, refused};

/// The rows of a table.
pub enum ChatTable<'a> {
    /// Objects of columns, which may have the nulls that Arrow fills in. A row that could not be
    /// converted has the cause in its place.
    Objects(&'a [Result<Data<'a>, String>]),
    /// A table in Arrow.
    Arrow {
        /// Consecutive batches, which must be valid.
        batches: &'a [StructArray],
        /// What `datasets` says of the table in its metadata.
        description: Option<&'a str>,
    },
}

/// Gives a table's row by its index.
pub(crate) type RowGetter<'a> = Box<dyn Fn(usize) -> Result<Data<'a>> + Sync + 'a>;

impl<'a> ChatTable<'a> {
    /// Maps this table, which has the columns `names`.
    pub fn map(self, mapper: &ChatMapper, names: &[&str], threads: usize) -> Result<TrainingRows> {
        let (count, row) = self.rows(&mapper.labeller)?;
        mapper.map_rows(count, mapper.labeller.kind(names), threads, &row)
    }

    /// How many rows there are, and how to get each for `labeller`.
    pub(crate) fn rows(self, labeller: &Labeller) -> Result<(usize, RowGetter<'a>)> {
        Ok(match self {
            Self::Objects(rows) => {
                let row = move |index: usize| {
                    let mut row = rows[index].as_ref().map_err(refused)?.borrowed();
                    drop_filled(&mut row);
                    Ok(row)
                };
                (rows.len(), Box::new(row))
            }
            Self::Arrow { batches, description } => {
                if let Some(first) = batches.first() {
                    labeller.check_classes(first.fields(), description)?;
                }
                let mut starts = vec![0];
                batches
                    .iter()
                    .for_each(|batch| starts.push(starts[starts.len() - 1] + batch.len()));
                let count = starts[batches.len()];
                let row = move |index| {
                    let batch = starts.partition_point(|&start| start <= index) - 1;
                    arrow::value(&batches[batch], index - starts[batch])
                };
                (count, Box::new(row))
            }
        })
    }
}
