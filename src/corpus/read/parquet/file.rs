//! An open Parquet file, and the Arrow types that its columns are read as.

use std::fmt::Display;
use std::io::{BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::corpus::columns::conform::with_children;
use crate::corpus::inputs::open::{OpenInput, Section};
use crate::corpus::read::block::BLOCK_BYTES;

/// The most rows in a batch. Batches are sized by the average row, and some rows may be far larger,
/// so even a small average must not give a long batch.
const MAX_BATCH_ROWS: i64 = 256;

/// Runs a call into the Parquet library, which can panic on a damaged file. An error or a panic
/// becomes a message for the user.
pub(super) fn guarded<T, E: Display>(work: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(|| work().map_err(|error| error.to_string())));
    outcome.unwrap_or_else(|_| Err("its contents contradict each other".into())).map_err(|cause| {
        format!("the Parquet file is cut short or damaged ({cause}); copy it again")
    })
}

impl Length for OpenInput {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for OpenInput {
    type T = BufReader<Section>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.section(start)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(len as u64) > self.bytes {
            return Err(ParquetError::EOF("a page lies past the end of the file".into()));
        }
        let mut bytes = vec![0; len];
        self.section(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub(super) struct ParquetFile {
    input: OpenInput,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    /// The columns named in `as_written` get the Arrow types that the file's writer recorded. All
    /// others get Parquet's plain types.
    pub fn new(input: &OpenInput, as_written: &[String]) -> Result<Self, String> {
        let metadata = guarded(|| {
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
            let plain = ArrowReaderMetadata::load(input, options.clone())?;
            let written = match as_written {
                [] => plain.clone(),
                _ => ArrowReaderMetadata::try_new(plain.metadata().clone(), Default::default())?,
            };
            let choose = |(plain, written): (&FieldRef, &FieldRef)| {
                if as_written.contains(plain.name()) { widened(written) } else { viewed(plain) }
            };
            let pairs = plain.schema().fields().iter().zip(written.schema().fields());
            let schema = Schema::new(pairs.map(choose).collect::<Fields>());
            ArrowReaderMetadata::try_new(
                plain.metadata().clone(),
                options.with_schema(schema.into()),
            )
        })?;
        Ok(Self { input: input.clone(), metadata })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    pub fn groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    /// Reads the given columns of one row group, in batches of about one block each.
    pub fn batches(
        &self,
        group: usize,
        columns: &[usize],
    ) -> Result<ParquetRecordBatchReader, String> {
        guarded(|| {
            let stored = &self.groups()[group];
            let row_bytes = stored.total_byte_size() / stored.num_rows().max(1);
            let mask =
                ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
            let (input, metadata) = (self.input.clone(), self.metadata.clone());
            ParquetRecordBatchReaderBuilder::new_with_metadata(input, metadata)
                .with_row_groups(vec![group])
                .with_projection(mask)
                .with_batch_size(
                    (BLOCK_BYTES as i64 / row_bytes.max(1)).clamp(1, MAX_BATCH_ROWS) as usize
                )
                .build()
        })
    }
}

/// Changes a string or binary column to a view type, whose values point into their page. A string
/// that the file stores once for many rows is then held in memory only once.
fn viewed(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        _ => return in_offset_time(field),
    })
}

/// Changes each timestamp's time zone to `+00:00`. Parquet's only zone is UTC, but Arrow needs a
/// time zone database to understand the name "UTC".
fn in_offset_time(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("+00:00".into())),
        _ => return with_children(field, in_offset_time),
    })
}

/// Gives a dictionary of strings 32-bit keys, and changes any other dictionary to a plain column. A
/// shard combines rows from many files, so its dictionary may outgrow narrower keys.
fn widened(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Dictionary(_, values) if values.is_string() => {
            DataType::Dictionary(DataType::Int32.into(), values.clone())
        }
        DataType::Dictionary(_, values) => (**values).clone(),
        _ => return with_children(field, widened),
    })
}
