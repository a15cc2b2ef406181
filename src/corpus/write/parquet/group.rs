//! Collects the rows of one Parquet row group, and encodes them. Collecting is quick, and must
//! happen in order. Encoding and compressing are slow, and any thread may do them.
//!
//! Rows are encoded in short runs, which bounds the library's memory. Where a run ends depends only
//! on the group's own rows, and on the batches of a Parquet input.
//! So the bytes do not depend on how the rows were divided into blocks.

use std::mem::take;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_schema::{DataType, Field, FieldRef};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::errors::Result;

use crate::chat::rows::columns::VERDICT;
use crate::corpus::columns::{Columns, KeptRow, json};
use crate::corpus::read::Kept;

const RUN_IDS: usize = 256 << 10;
const RUN_WEIGHT: usize = 4 << 20;

/// The overhead that each row adds to the size of its row group, on top of its values.
const ROW_BYTES: usize = 16;

/// The kept fields of some consecutive rows.
enum KeptRun {
    Json { objects: String, rows: usize, weight: usize },
    Arrow { first: KeptRow, rows: usize },
}

impl KeptRun {
    fn encode(self, columns: &Columns, writers: &mut [ArrowColumnWriter]) -> Result<()> {
        let arrays = match self {
            Self::Json { objects, rows, .. } => json::decode(&objects, rows, &columns.fields)?,
            Self::Arrow { first, rows } => {
                first.columns.iter().map(|column| column.slice(first.index, rows)).collect()
            }
        };
        let (mut writers, mut columns) = (writers.iter_mut(), columns.fields.iter().zip(&arrays));
        columns.try_for_each(|(field, array)| write(field, array, &mut writers))
    }
}

#[derive(Default)]
pub(super) struct Group {
    pub bytes: usize,
    /// The size of the input batches that `kept` keeps alive. If most of their rows were skipped, it
    /// is far more than `bytes`.
    pub borrowed_bytes: usize,
    kept: Vec<KeptRun>,
    /// It is empty unless the rows are for KTO.
    pub verdicts: Vec<bool>,
    lists: Vec<ListColumn>,
}

#[derive(Default)]
struct ListColumn {
    full_runs: Vec<ArrayRef>,
    open_run: ListBuilder<Int32Builder>,
}

impl Group {
    pub fn add_list(&mut self, column: usize, values: &[i32]) {
        self.bytes += size_of_val(values);
        self.lists.resize_with(self.lists.len().max(column + 1), ListColumn::default);
        let ListColumn { full_runs, open_run } = &mut self.lists[column];
        open_run.values().append_slice(values);
        open_run.append(true);
        if open_run.values_ref().values_slice().len() >= RUN_IDS {
            full_runs.push(Arc::new(open_run.finish()));
        }
    }

    pub fn add_kept(&mut self, kept: Kept<'_>, columns: &Columns) {
        self.bytes += kept.bytes() + ROW_BYTES;
        match (self.kept.last_mut(), kept) {
            (_, Kept::Json(json)) if json.is_empty() => {}
            (Some(KeptRun::Json { objects, rows, weight }), Kept::Json(json))
                if *weight < RUN_WEIGHT =>
            {
                *objects += &json::as_object(&json);
                (*rows, *weight) = (*rows + 1, *weight + columns.weight(&json));
            }
            (Some(KeptRun::Arrow { first, rows }), Kept::Row(row))
                if Arc::ptr_eq(&first.columns, &row.columns)
                    && row.index == first.index + *rows =>
            {
                *rows += 1;
            }
            (last, Kept::Row(row)) => {
                if !matches!(last, Some(KeptRun::Arrow { first, .. }) if Arc::ptr_eq(&first.columns, &row.columns))
                {
                    self.borrowed_bytes += row.bytes * row.columns.first().map_or(0, Array::len);
                }
                self.kept.push(KeptRun::Arrow { first: row, rows: 1 });
            }
            (_, Kept::Json(json)) => {
                let weight = columns.weight(&json);
                self.kept.push(KeptRun::Json { objects: json::as_object(&json), rows: 1, weight });
            }
        }
    }

    /// Encodes the runs of kept fields that can grow no more, which frees their input batches. The
    /// same `writers` must later go to [`Self::encode`].
    pub fn encode_ended_runs(
        &mut self,
        columns: &Columns,
        writers: &mut [ArrowColumnWriter],
    ) -> Result<()> {
        self.borrowed_bytes = 0;
        let mut ended = self.kept.drain(..self.kept.len().saturating_sub(1));
        ended.try_for_each(|run| run.encode(columns, writers))
    }

    /// `writers` has one for each leaf of the kept columns, one for any verdicts, and then one for
    /// each of `lists`.
    pub fn encode(
        mut self,
        columns: &Columns,
        lists: &[FieldRef],
        mut writers: Vec<ArrowColumnWriter>,
    ) -> Result<Vec<ArrowColumnChunk>> {
        take(&mut self.kept).into_iter().try_for_each(|run| run.encode(columns, &mut writers))?;
        let first = writers.len() - lists.len();
        if !self.verdicts.is_empty() {
            let verdicts: ArrayRef = Arc::new(BooleanArray::from(self.verdicts));
            write(&verdict_field(), &verdicts, &mut writers[first - 1..].iter_mut())?;
        }
        for ((field, mut list), writer) in lists.iter().zip(self.lists).zip(&mut writers[first..]) {
            list.full_runs.push(Arc::new(list.open_run.finish()));
            let mut runs = list.full_runs.into_iter();
            runs.try_for_each(|run| write(field, &run, &mut std::iter::once(&mut *writer)))?;
        }
        writers.into_iter().map(ArrowColumnWriter::close).collect()
    }
}

pub(super) fn verdict_field() -> Field {
    Field::new(VERDICT, DataType::Boolean, true)
}

/// Writes each leaf column of `array` to the next of `writers`.
fn write<'a>(
    field: &Field,
    array: &ArrayRef,
    writers: &mut impl Iterator<Item = &'a mut ArrowColumnWriter>,
) -> Result<()> {
    compute_leaves(field, array)?.iter().zip(writers).try_for_each(|(leaf, out)| out.write(leaf))
}
