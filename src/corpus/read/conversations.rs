//! The conversations of one block, labelled. That happens while the block is parsed, so that a
//! conversation that cannot be labelled is a bad record like any other.

use super::block::{Block, Record};
use super::csv::RowParser;
use super::json;
use super::nesting::{Nested, find};
use crate::chat::message::Message;
use crate::chat::rows::columns::{add_packed, add_plain, empty_columns};
use crate::chat::rows::labeller::{Buffers, Labeller, Made};
use crate::chat::{Changes, Column, Data};
use crate::corpus::problems::{Problem, Remedy};
use crate::corpus::split::hash_of_conversation;
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Conversations {
    /// A conversation has one row in each, or several. In a job that packs, rows are then joined.
    pub columns: Vec<Column>,
    /// For each row, the hash of its conversation, which decides its split. A pair has that of its
    /// chosen side.
    pub hashes: Vec<u64>,
    /// For each row. What became of a conversation is counted in its first.
    pub changes: Vec<Changes>,
    /// Whether any record has the field of tools, even as a null.
    pub has_tools_field: bool,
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
        self.changes.clear();
    }

    /// The columns of ids. There are two for preference pairs.
    pub fn id_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.name.ends_with("input_ids"))
    }

    /// Labels one record, and returns how many rows it has become. The outer error ends the job.
    pub fn add(&mut self, labeller: &Labeller, row: Data<'_>) -> Result<Result<usize, Problem>> {
        let (is_paired, mut hash) = (labeller.is_paired(&[]), None);
        self.has_tools_field |= labeller.names.have_tools(row.names());
        let see = |all: &[Message<'_>]| _ = hash.get_or_insert_with(|| hash_of_conversation(all));
        let Made { labelled, mut changes } =
            match labeller.label(row, is_paired, &mut self.buffers, see) {
                Ok(Ok(made)) => made,
                Ok(Err(misfit)) if misfit.is_dropped => {
                    return Ok(Err(Problem { is_dropped: true, ..misfit.cause.into() }));
                }
                Ok(Err(misfit)) => {
                    return Ok(Err(Remedy::ForChat(misfit.advice).mends(misfit.cause)));
                }
                // Another run might not meet these, so they must not decide what is skipped.
                Err(failure @ (Error::Interrupted | Error::OutOfMemory)) => return Err(failure),
                Err(cause) => return Ok(Err(cause.to_string().into())),
            };
        let rows = labelled.chunks(1 + usize::from(is_paired));
        for sides in rows.clone() {
            if labeller.options.pack {
                add_packed(
                    &mut self.columns,
                    bytemuck::cast_slice(&sides[0].ids),
                    &sides[0].labels,
                )?;
                self.columns.iter_mut().for_each(Column::end_row);
            } else {
                add_plain(&mut self.columns, sides)?;
            }
            self.hashes.extend(hash);
            self.changes.push(std::mem::take(&mut changes));
        }
        Ok(Ok(rows.len()))
    }
}

/// A record's fields. For JSON, `bytes` has them. For CSV, the record must be the current row of `csv`.
#[cfg_attr(not(feature = "parquet"), allow(unused_variables))]
pub(super) fn row_of<'a>(
    labeller: &'a Labeller,
    block: &'a Block,
    record: &Record,
    bytes: &'a [u8],
    csv: Option<&'a RowParser<'_>>,
) -> Result<Data<'a>, Problem> {
    #[cfg(feature = "parquet")]
    if let Some((rows, rows_before)) = &block.table {
        let row =
            crate::chat::rows::arrow::value(rows, (record.end.offset - rows_before - 1) as usize);
        return row.map_err(|cause| cause.to_string().into());
    }
    let mut row = csv.map_or_else(|| json::row(bytes), RowParser::row)?;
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
