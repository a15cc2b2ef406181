//! Writes one Parquet shard. It has any kept columns first, then KTO's label if there is one, and
//! then the lists of numbers, such as `input_ids`.
//!
//! Each full row group is encoded as a chore, and written once the groups before it have been.
//! Where a group ends depends only on the shard's own rows.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem::take;

use arrow_schema::{DataType, Field, Fields, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory,
};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::group::{Group, verdict_field};
use super::long_row;
use crate::chat::rows::columns::VERDICT;
use crate::corpus::columns::Columns;
use crate::corpus::write::item::ShardRow;
use crate::sys::threads::chores::{Chore, Chores};

const GROUP_BYTES: usize = 8 << 20;

/// A row with more ids than this gets its own row group, and is encoded by [`long_row`].
const LONG_ROW_IDS: usize = 1 << 20;

pub(crate) struct Table<W: Write + Send> {
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    columns: Columns,
    lists: Fields,
    chores: Chores,
    /// The groups that are full but not yet written, in order.
    encoding: VecDeque<Chore<Result<Vec<ArrowColumnChunk>>>>,
    open: Group,
    /// The writers of the open group, if some of it had to be encoded early.
    early_writers: Option<Vec<ArrowColumnWriter>>,
}

impl<W: Write + Send> Table<W> {
    pub fn new(out: W, columns: &Columns, lists: &[&str], chores: &Chores) -> io::Result<Self> {
        let list = |name: &&str| Field::new(*name, DataType::new_list(DataType::Int32, true), true);
        let verdict = lists.contains(&VERDICT).then(|| verdict_field().into());
        let lists = Fields::from_iter(lists.iter().filter(|&&name| name != VERDICT).map(list));
        let fields: Vec<_> = columns.fields.iter().chain(&verdict).chain(&lists).cloned().collect();
        // The offset index is off because it requires each page to start a row. The pages of a long
        // row do not.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let writer = ArrowWriter::try_new(out, Schema::new(fields).into(), Some(properties))?;
        let (file, factory) = writer.into_serialized_writer()?;
        let (columns, chores, (encoding, open)) =
            (columns.clone(), chores.clone(), Default::default());
        Ok(Self { file, factory, columns, lists, chores, encoding, open, early_writers: None })
    }

    pub fn push(&mut self, row: ShardRow<'_>) -> io::Result<()> {
        let is_long = row.tokens > LONG_ROW_IDS;
        if is_long { self.add_long_row(row) } else { self.add_row(row) }.map_err(system_cause)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.write_all().and_then(|()| self.file.into_inner()).map_err(system_cause)
    }

    fn add_row(&mut self, row: ShardRow<'_>) -> Result<()> {
        let lists = row.lists().take(self.lists.len()).enumerate();
        lists.for_each(|(column, list)| self.open.add_list(column, &list.values));
        self.add_verdict(&row);
        self.open.add_kept(row.kept, &self.columns);
        if self.open.bytes >= GROUP_BYTES {
            self.end_group()?;
        } else if self.open.borrowed_bytes >= 3 * GROUP_BYTES {
            let mut writers = self.take_writers()?;
            self.open.encode_ended_runs(&self.columns, &mut writers)?;
            self.early_writers = Some(writers);
        }
        while let Some(group) = self.encoding.pop_front_if(|group| group.is_done()) {
            self.write_group(group.wait()?, None)?;
        }
        Ok(())
    }

    fn add_long_row(&mut self, row: ShardRow<'_>) -> Result<()> {
        self.write_all()?;
        let mut writers = self.take_writers()?;
        writers.truncate(writers.len() - self.lists.len());
        self.open.add_kept(row.kept.clone(), &self.columns);
        self.add_verdict(&row);
        let chunks = take(&mut self.open).encode(&self.columns, &[], writers)?;
        self.write_group(chunks, Some(&row))
    }

    /// A row has its verdict after its lists.
    fn add_verdict(&mut self, row: &ShardRow<'_>) {
        self.open
            .verdicts
            .extend(row.lists().nth(self.lists.len()).map(|list| list.values[0] == 1));
    }

    /// The column writers of the open group.
    fn take_writers(&mut self) -> Result<Vec<ArrowColumnWriter>> {
        let index = self.file.flushed_row_groups().len() + self.encoding.len();
        self.early_writers.take().map_or_else(|| self.factory.create_column_writers(index), Ok)
    }

    fn end_group(&mut self) -> Result<()> {
        let (group, writers) = (take(&mut self.open), self.take_writers()?);
        let (columns, lists) = (self.columns.clone(), self.lists.clone());
        let encode = move || group.encode(&columns, &lists, writers);
        self.encoding.push_back(self.chores.add(encode));
        Ok(())
    }

    /// Writes every row so far.
    fn write_all(&mut self) -> Result<()> {
        if self.open.bytes > 0 {
            self.end_group()?;
        }
        // Other threads take chores from the front, so this one starts at the back.
        let groups = Vec::from_iter(self.encoding.drain(..).rev().map(Chore::wait));
        groups.into_iter().rev().try_for_each(|chunks| self.write_group(chunks?, None))
    }

    /// If the group is one `long` row, `chunks` lacks its lists.
    fn write_group(
        &mut self,
        chunks: Vec<ArrowColumnChunk>,
        long: Option<&ShardRow<'_>>,
    ) -> Result<()> {
        let other_columns = self.file.schema_descr().columns()[chunks.len()..].to_vec();
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        for (list, column) in long.into_iter().flat_map(ShardRow::lists).zip(other_columns) {
            let (bytes, description) = long_row::encode(&list.values, column)?;
            group.append_column(&bytes, description)?;
        }
        group.close().map(drop)
    }
}

/// Extracts the I/O error from a Parquet error. The library's wrapper would hide its kind and its
/// OS error code.
fn system_cause(error: parquet::errors::ParquetError) -> io::Error {
    match error {
        parquet::errors::ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        other => other.into(),
    }
}
