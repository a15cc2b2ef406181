//! Writes one Parquet shard. It has any kept columns first, and then an `input_ids` column.
//!
//! Rows are buffered and encoded in short runs, which bounds memory. Where a run or a row group
//! ends depends only on the shard's own rows. So the file's bytes do not depend on how the rows
//! were divided into blocks.

use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::long_row;
use crate::corpus::columns::{Columns, KeptRow, json};
use crate::corpus::read::Kept;

const GROUP_BYTES: usize = 8 << 20;
const RUN_IDS: usize = 256 << 10;
const RUN_WEIGHT: usize = 4 << 20;

/// A row with more ids than this gets its own row group, and is encoded by [`long_row`].
const LONG_ROW_IDS: usize = 1 << 20;

/// The overhead that each row adds to the size of its row group, on top of its values.
const ROW_BYTES: usize = 16;

/// The kept fields of some rows that are yet to be encoded.
#[derive(Default)]
enum Run {
    #[default]
    Empty,
    Json {
        objects: String,
        rows: usize,
        weight: usize,
    },
    Arrow {
        first: KeptRow,
        rows: usize,
    },
}

pub(crate) struct Table<W: Write + Send> {
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    columns: Columns,
    ids_field: FieldRef,
    /// A writer for each leaf column of the open row group. The last one is for the ids.
    writers: Vec<ArrowColumnWriter>,
    group_bytes: usize,
    ids: ListBuilder<Int32Builder>,
    kept: Run,
}

impl<W: Write + Send> Table<W> {
    pub fn new(out: W, columns: &Columns) -> io::Result<Self> {
        let ids_field: FieldRef =
            Field::new("input_ids", DataType::new_list(DataType::Int32, true), true).into();
        let fields: Vec<_> = columns.fields.iter().chain([&ids_field]).cloned().collect();
        // The offset index is off because it requires each page to start a row. The pages of a long
        // row do not.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let writer = ArrowWriter::try_new(out, Schema::new(fields).into(), Some(properties))?;
        let (file, factory) = writer.into_serialized_writer()?;
        let (writers, group_bytes, ids, kept) = Default::default();
        let columns = columns.clone();
        Ok(Self { file, factory, columns, ids_field, writers, group_bytes, ids, kept })
    }

    pub fn push(&mut self, ids: &[u32], kept: Kept<'_>) -> io::Result<()> {
        self.add_row(ids, kept).map_err(system_cause)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.end_group(None).and_then(|()| self.file.into_inner()).map_err(system_cause)
    }

    fn add_row(&mut self, ids: &[u32], kept: Kept<'_>) -> Result<()> {
        let is_long = ids.len() > LONG_ROW_IDS;
        if is_long {
            self.end_group(None)?;
        }
        if self.writers.is_empty() {
            self.writers =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        self.group_bytes += size_of_val(ids) + kept.bytes() + ROW_BYTES;
        self.add_kept(kept)?;
        if is_long {
            return self.end_group(Some(ids));
        }
        self.ids.values().append_slice(bytemuck::cast_slice(ids));
        self.ids.append(true);
        if self.ids.values_ref().values_slice().len() >= RUN_IDS {
            self.encode_ids()?;
        }
        if self.group_bytes < GROUP_BYTES { Ok(()) } else { self.end_group(None) }
    }

    fn add_kept(&mut self, kept: Kept<'_>) -> Result<()> {
        match (&mut self.kept, kept) {
            (_, Kept::Json(json)) if json.is_empty() => {}
            (Run::Json { objects, rows, weight }, Kept::Json(json)) if *weight < RUN_WEIGHT => {
                *objects += &json::as_object(&json);
                (*rows, *weight) = (*rows + 1, *weight + self.columns.weight(&json));
            }
            (Run::Arrow { first, rows }, Kept::Row(row))
                if Arc::ptr_eq(&first.columns, &row.columns)
                    && row.index == first.index + *rows =>
            {
                *rows += 1;
            }
            (_, kept) => {
                self.encode_kept()?;
                self.kept = match kept {
                    Kept::Row(first) => Run::Arrow { first, rows: 1 },
                    Kept::Json(json) => {
                        let weight = self.columns.weight(&json);
                        Run::Json { objects: json::as_object(&json), rows: 1, weight }
                    }
                };
            }
        }
        Ok(())
    }

    fn encode_kept(&mut self) -> Result<()> {
        let arrays = match take(&mut self.kept) {
            Run::Empty => return Ok(()),
            Run::Json { objects, rows, .. } => json::decode(&objects, rows, &self.columns.fields)?,
            Run::Arrow { first, rows } => {
                first.columns.iter().map(|column| column.slice(first.index, rows)).collect()
            }
        };
        let mut writers = self.writers.iter_mut();
        let mut columns = self.columns.fields.iter().zip(&arrays);
        columns.try_for_each(|(field, array)| encode(field, array, &mut writers))
    }

    fn encode_ids(&mut self) -> Result<()> {
        let ids: ArrayRef = Arc::new(self.ids.finish());
        encode(&self.ids_field, &ids, &mut self.writers.iter_mut().rev())
    }

    /// Writes the open row group to the file. If the group is one long row, `long_ids` holds its
    /// ids.
    fn end_group(&mut self, long_ids: Option<&[u32]>) -> Result<()> {
        if self.writers.is_empty() {
            return Ok(());
        }
        self.encode_kept()?;
        match long_ids {
            Some(_) => drop(self.writers.pop()),
            None => self.encode_ids()?,
        }
        let schema = self.file.schema_descr();
        let ids_column = schema.column(schema.num_columns() - 1);
        let mut group = self.file.next_row_group()?;
        for writer in take(&mut self.writers) {
            writer.close()?.append_to_row_group(&mut group)?;
        }
        if let Some(ids) = long_ids {
            let (bytes, description) = long_row::encode(ids, ids_column)?;
            group.append_column(&bytes, description)?;
        }
        self.group_bytes = 0;
        group.close().map(drop)
    }
}

/// Writes each leaf column of `array` to the next of `writers`.
fn encode<'a>(
    field: &Field,
    array: &ArrayRef,
    writers: &mut impl Iterator<Item = &'a mut ArrowColumnWriter>,
) -> Result<()> {
    compute_leaves(field, array)?.iter().zip(writers).try_for_each(|(leaf, out)| out.write(leaf))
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
