//! The conversations of one block, labelled. That happens while the block is parsed, so that a
//! conversation that cannot be labelled is a bad record like any other.

use super::block::{Block, Record};
use super::csv::RowParser;
use super::json;
use super::nesting::{Nested, find};
use super::pass::Pass;
use crate::chat::read::columns::NamedSet;
use crate::chat::read::layouts::Sample;
use crate::chat::rows::columns::{add_packed, add_plain, empty_columns};
use crate::chat::rows::labeller::{Buffers, Labeller, Made};
use crate::chat::rows::misfit::Misfit;
#[cfg(feature = "cli")]
use crate::chat::rows::review::Review;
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
    /// The fields that the user named, and that some record has, even as a null.
    pub named_fields: NamedSet,
    /// One for each record, in a pass that reviews them. The columns then stay empty.
    #[cfg(feature = "cli")]
    pub reviews: Vec<Review>,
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
        #[cfg(feature = "cli")]
        self.reviews.clear();
    }

    /// The columns of ids. There are two for preference pairs.
    pub fn id_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.name.ends_with("input_ids"))
    }

    /// Labels one record, and returns how many rows it has become. The outer error ends the job.
    #[cfg_attr(not(feature = "cli"), allow(unused_variables))]
    pub fn add(
        &mut self,
        labeller: &Labeller,
        pass: &Pass<'_>,
        row: Data<'_>,
    ) -> Result<Result<usize, Problem>> {
        let (kind, mut hash) = (labeller.kind(&[]), None);
        self.named_fields |= labeller.names.found_in(row.names());
        #[cfg(feature = "cli")]
        if let Some(reviewer) = pass.reviewer {
            return Ok(as_record(reviewer.review(row, kind, &mut self.buffers))?.map(|review| {
                self.changes.push(review.changes);
                self.reviews.push(review);
                1
            }));
        }
        let see =
            |one: &Sample<'_>| _ = hash.get_or_insert_with(|| hash_of_conversation(&one.messages));
        let Made { labelled, verdict, mut changes } =
            match as_record(labeller.label(row, kind, &mut self.buffers, see))? {
                Ok(made) => made,
                Err(problem) => return Ok(Err(problem)),
            };
        let rows = labelled.chunks(kind.sides());
        for sides in rows.clone() {
            if labeller.options.pack {
                add_packed(
                    &mut self.columns,
                    bytemuck::cast_slice(&sides[0].ids),
                    &sides[0].labels,
                )?;
                self.columns.iter_mut().for_each(Column::end_row);
            } else {
                add_plain(&mut self.columns, sides, verdict)?;
            }
            self.hashes.extend(hash);
            self.changes.push(std::mem::take(&mut changes));
        }
        Ok(Ok(rows.len()))
    }
}

/// Tells what is wrong with a record, which is the inner error, from what ends the job.
fn as_record<T>(labelled: Result<Result<T, Misfit>>) -> Result<Result<T, Problem>> {
    Ok(match labelled {
        Ok(Ok(made)) => Ok(made),
        Ok(Err(misfit)) if misfit.is_dropped => {
            Err(Problem { is_dropped: true, ..misfit.cause.into() })
        }
        Ok(Err(misfit)) => Err(Remedy::ForChat(misfit.advice).mends(misfit.cause)),
        // Another run might not meet these, so they must not decide what is skipped.
        Err(failure @ (Error::Interrupted | Error::OutOfMemory)) => return Err(failure),
        Err(cause) => Err(cause.to_string().into()),
    })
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
