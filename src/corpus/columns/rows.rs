//! The kept fields of rows that go from Parquet or Arrow to Parquet.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::FieldRef;

use super::conform::conform;
use super::dictionaries::shrunk;
use super::types::{Columns, misfit};
use crate::corpus::problems::Problem;

/// The kept columns of one batch of rows, converted to the types that they have in the shards.
#[derive(Clone)]
pub(crate) struct KeptRows {
    columns: Arc<[ArrayRef]>,
    rows_before: u64,
    bytes_per_row: usize,
}

#[derive(Clone)]
pub(crate) struct KeptRow {
    pub columns: Arc<[ArrayRef]>,
    pub index: usize,
    pub bytes: usize,
}

impl KeptRows {
    pub fn new(batch: &RecordBatch, rows_before: u64, columns: &Columns) -> Result<Self, Problem> {
        let column = |field: &FieldRef| {
            let found = shrunk(&batch[field.name()]).map_err(|cause| cause.to_string())?;
            conform(&found, field.data_type()).ok_or_else(|| misfit(field, found.data_type()))
        };
        let columns: Arc<[_]> =
            columns.fields.iter().map(column).collect::<Result<_, Problem>>()?;
        let bytes = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0);
        let bytes_per_row = columns.iter().map(bytes).sum::<usize>() / batch.num_rows().max(1);
        Ok(Self { columns, rows_before, bytes_per_row })
    }

    /// Looks up a row by its number in the input file, counting from 1.
    pub fn row(&self, number: u64) -> KeptRow {
        let index = (number - self.rows_before - 1) as usize;
        KeptRow { columns: Arc::clone(&self.columns), index, bytes: self.bytes_per_row }
    }
}
