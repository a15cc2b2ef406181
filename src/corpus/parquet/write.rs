//! A Parquet shard: an `input_ids` column, after any kept ones.

use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_json::ReaderBuilder;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::columns::{Columns, as_object};

/// A row group ends at about this many bytes, so that where it ends depends on its rows alone.
const GROUP_BYTES: usize = 8 << 20;

pub(in crate::corpus) struct Table<W: Write + Send> {
    writer: ArrowWriter<W>,
    schema: SchemaRef,
    columns: Columns,
    ids: ListBuilder<Int32Builder>,
    /// The kept fields of the rows in `ids`, as JSON.
    kept: String,
    rows: usize,
    bytes: usize,
}

impl<W: Write + Send> Table<W> {
    pub fn new(out: W, columns: &Columns) -> io::Result<Self> {
        let ids = Field::new("input_ids", DataType::new_list(DataType::Int32, true), true);
        let fields: Vec<_> = columns.0.iter().cloned().chain([ids.into()]).collect();
        let schema = Arc::new(Schema::new(fields));
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = ArrowWriter::try_new(out, Arc::clone(&schema), Some(properties))?;
        let (ids, kept, rows, bytes) = Default::default();
        Ok(Self { writer, schema, columns: columns.clone(), ids, kept, rows, bytes })
    }

    pub fn push(&mut self, ids: &[u32], kept: &str) -> io::Result<()> {
        self.ids.values().append_slice(bytemuck::cast_slice(ids));
        self.ids.append(true);
        if !kept.is_empty() {
            self.kept += &as_object(kept);
        }
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + size_of_val(ids) + kept.len() + 16);
        if self.bytes < GROUP_BYTES { Ok(()) } else { self.end_group() }
    }

    fn end_group(&mut self) -> io::Result<()> {
        let (rows, kept) = (take(&mut self.rows), take(&mut self.kept));
        let mut columns: Vec<ArrayRef> = Vec::new();
        if !kept.is_empty() {
            let schema = Arc::new(Schema::new(self.columns.0.clone()));
            let reader = ReaderBuilder::new(schema).with_batch_size(rows).build(kept.as_bytes());
            for batch in reader.map_err(io::Error::other)? {
                columns.extend_from_slice(batch.map_err(io::Error::other)?.columns());
            }
        }
        columns.push(Arc::new(self.ids.finish()));
        let batch =
            RecordBatch::try_new(Arc::clone(&self.schema), columns).map_err(io::Error::other)?;
        self.bytes = 0;
        self.writer.write(&batch)?;
        Ok(self.writer.flush()?)
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.rows > 0 {
            self.end_group()?;
        }
        Ok(self.writer.into_inner()?)
    }
}
