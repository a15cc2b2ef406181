//! The conversations of one block, labelled. That happens while the block is parsed, so that a
//! conversation that cannot be labelled is a bad record like any other.

use super::block::{Block, Record};
use super::csv::RowParser;
use super::json;
use super::nesting::{Nested, find};
use crate::chat::rows::columns::{add_packed, add_plain, empty_columns};
use crate::chat::rows::labeller::{Buffers, Labeller};
use crate::chat::{Column, Data};
use crate::corpus::problems::{Problem, Remedy};
use crate::corpus::split::hash_of_conversation;
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Conversations {
    /// Each has a row for each conversation. In a job that packs, those rows are then joined.
    pub columns: Vec<Column>,
    /// For each conversation, the hash that decides its split. A pair has that of its chosen side.
    pub hashes: Vec<u64>,
    buffers: Buffers,
}

impl Conversations {
    /// Empties the columns, and keeps their memory.
    pub fn clear(&mut self, names: &[&'static str]) {
        if self.columns.is_empty() {
            self.columns = empty_columns(names);
        }
        self.columns.iter_mut().for_each(Column::clear);
        self.hashes.clear();
    }

    /// The columns of ids. There are two for preference pairs.
    pub fn id_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.name.ends_with("input_ids"))
    }

    /// Labels one record. The outer error ends the job.
    pub fn add(&mut self, labeller: &Labeller, row: Data<'_>) -> Result<Result<(), Problem>> {
        let is_paired = labeller.is_paired(|_| false);
        let mut hash = None;
        let see =
            |messages: &[Data<'_>]| _ = hash.get_or_insert_with(|| hash_of_conversation(messages));
        match labeller.label(row, is_paired, &mut self.buffers, see) {
            Ok(Ok([labelled])) if labeller.pack => {
                let ids = bytemuck::cast_slice(&labelled.ids);
                add_packed(&mut self.columns, ids, &labelled.labels)?;
                self.columns.iter_mut().for_each(Column::end_row);
            }
            Ok(Ok(sides)) => add_plain(&mut self.columns, sides)?,
            Ok(Err(misfit)) if misfit.is_dropped => {
                return Ok(Err(Problem { is_dropped: true, ..misfit.cause.into() }));
            }
            Ok(Err(misfit)) => return Ok(Err(Remedy::ForChat(misfit.advice).mends(misfit.cause))),
            // Another run might not meet these, so they must not decide what is skipped.
            Err(failure @ (Error::Interrupted | Error::OutOfMemory)) => return Err(failure),
            Err(cause) => return Ok(Err(cause.to_string().into())),
        }
        self.hashes.extend(hash);
        Ok(Ok(()))
    }
}

/// A record's fields, without those that are null. For CSV, the record must be the current row of `csv`.
pub(super) fn row_of<'a>(
    labeller: &'a Labeller,
    block: &'a Block,
    record: &Record,
    csv: Option<&'a RowParser<'_>>,
) -> Result<Data<'a>, Problem> {
    #[cfg(feature = "parquet")]
    if let Some((rows, rows_before)) = &block.table {
        let row =
            crate::chat::rows::arrow::value(rows, (record.end.offset - rows_before - 1) as usize);
        return row.map_err(|cause| cause.to_string().into());
    }
    let mut row =
        csv.map_or_else(|| json::row(&block.bytes[record.bytes.clone()]), RowParser::row)?;
    for name in labeller.named_columns().filter(|name| name.contains('.')) {
        if let Some(value) = find(&&row, name).cloned() {
            row.set(name, value);
        }
    }
    Ok(row)
}

impl Nested for &Data<'_> {
    fn field(&self, key: &str) -> Option<Self> {
        self.get(key)
    }

    fn keys(&self) -> Vec<String> {
        self.names().map(str::to_owned).collect()
    }
}
