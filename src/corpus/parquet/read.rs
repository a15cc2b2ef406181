//! Rows of a Parquet file as blocks of records.

use std::collections::VecDeque;
use std::fmt::Display;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, RecordBatch};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};

use super::columns::with_children;
use crate::corpus::Options;
use crate::corpus::read::{BLOCK_BYTES, Block, Kind, Part, Progress, Record, offer, too_long};
use crate::error::{Error, Result};

type Outcome<T> = std::result::Result<T, String>;

/// Runs the Parquet library, which can panic on a damaged file.
fn guarded<T, E: Display>(work: impl FnOnce() -> std::result::Result<T, E>) -> Outcome<T> {
    let outcome = catch_unwind(AssertUnwindSafe(|| work().map_err(|error| error.to_string())));
    outcome.unwrap_or_else(|_| Err("its contents contradict each other".into())).map_err(|cause| {
        format!("the Parquet file is cut short or damaged ({cause}); copy it again")
    })
}

struct Opened {
    file: File,
    metadata: ArrowReaderMetadata,
}

impl Opened {
    fn new(path: &Path) -> Outcome<Self> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        // Without the writer's hints, every kind of string column is read as one plain kind.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = guarded(|| {
            let found = ArrowReaderMetadata::load(&file, options.clone())?;
            let fields: Fields =
                found.schema().fields().iter().map(|field| in_offset_time(field)).collect();
            if fields == *found.schema().fields() {
                return Ok(found);
            }
            let options = options.with_schema(Schema::new(fields).into());
            ArrowReaderMetadata::try_new(found.metadata().clone(), options)
        })?;
        Ok(Self { file, metadata })
    }

    /// The batches of some columns of one row group, of about a block each.
    fn batches(&self, group: usize, columns: &[usize]) -> Outcome<ParquetRecordBatchReader> {
        guarded(|| {
            let stored = self.metadata.metadata().row_group(group);
            let row_bytes = stored.total_byte_size() / stored.num_rows().max(1);
            let mask =
                ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
            ParquetRecordBatchReaderBuilder::new_with_metadata(
                self.file.try_clone()?,
                self.metadata.clone(),
            )
            .with_row_groups(vec![group])
            .with_projection(mask)
            .with_batch_size((BLOCK_BYTES as i64 / row_bytes.max(1)).clamp(1, 256) as usize)
            .build()
        })
    }
}

/// Parquet's one time zone is UTC, which Arrow knows by that name only with a database of zones.
fn in_offset_time(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("+00:00".into())),
        _ => return with_children(field, in_offset_time),
    })
}

pub(super) fn schema_of(path: &Path) -> Outcome<SchemaRef> {
    Ok(Opened::new(path)?.metadata.schema().clone())
}

pub(in crate::corpus) struct Rows<'a> {
    opened: Opened,
    options: &'a Options,
    columns: Vec<usize>,
    part: Part,
    /// The row groups still to do, each with the number of rows before it in the file.
    groups: VecDeque<(usize, u64)>,
    batches: Option<ParquetRecordBatchReader>,
    /// The number of the last row read, and how many rows of the part are done, and there are.
    row: u64,
    done: u64,
    total: u64,
}

impl<'a> Rows<'a> {
    pub fn open(path: &Path, part: Part, options: &'a Options) -> Outcome<Self> {
        let opened = Opened::new(path)?;
        let (schema, field) = (opened.metadata.schema(), options.field());
        let offer = || offer(schema.fields().iter().map(|field| field.name()));
        match schema.column_with_name(field).map(|(_, found)| found.data_type()) {
            Some(DataType::Utf8 | DataType::Binary) => {}
            Some(other) => {
                Err(format!("the field {field:?} is {other}, not a string; {}", offer()))?
            }
            None => Err(format!("there is no field {field:?}; {}", offer()))?,
        }
        let names = options.keep.iter().map(String::as_str).chain([field]);
        let column = |name| {
            schema
                .index_of(name)
                .map_err(|_| format!("there is no field {name:?} to keep; {}", offer()))
        };
        let columns = names.map(column).collect::<Outcome<_>>()?;

        let (mut groups, mut rows_before, mut total) = (VecDeque::new(), 0u64, 0u64);
        let mut start = 0;
        for (index, group) in opened.metadata.metadata().row_groups().iter().enumerate() {
            // Every group must fall in exactly one part, and in order, whatever the file claims.
            let claimed = group.columns().first().map_or(0, |column| column.data_page_offset());
            start = u64::try_from(claimed).unwrap_or(0).max(start);
            let rows = u64::try_from(group.num_rows()).unwrap_or(0);
            if part.range.contains(&start) {
                groups.push_back((index, rows_before));
                total = total.saturating_add(rows);
            }
            rows_before = rows_before.saturating_add(rows);
        }
        Ok(Self { opened, options, columns, part, groups, batches: None, row: 0, done: 0, total })
    }

    pub fn consumed(&self) -> u64 {
        (u128::from(self.part.bytes) * u128::from(self.done) / u128::from(self.total.max(1))) as u64
    }

    pub fn read(&mut self, block: &mut Block) -> Progress {
        block.kind = Kind::Rows;
        let read = self
            .next_batch()
            .and_then(|batch| batch.map(|batch| self.add(&batch, block)).transpose());
        block.lines_before = self.row;
        match read {
            Ok(Some(())) => return Progress::More,
            Ok(None) => {}
            Err(problem) => {
                let problem = format!("after row {}: {problem}", self.row);
                block.push_problem(0, self.part.end(), problem);
            }
        }
        Progress::Finished
    }

    fn next_batch(&mut self) -> Outcome<Option<RecordBatch>> {
        loop {
            if let Some(batches) = &mut self.batches
                && let Some(batch) = guarded(|| batches.next().transpose())?
            {
                return Ok(Some(batch));
            }
            let Some((group, rows_before)) = self.groups.pop_front() else { return Ok(None) };
            self.row = rows_before;
            self.batches = Some(self.opened.batches(group, &self.columns)?);
        }
    }

    fn add(&mut self, batch: &RecordBatch, block: &mut Block) -> Outcome<()> {
        let (field, limit) = (self.options.field(), self.options.max_record_bytes);
        let settings = EncoderOptions::default().with_explicit_nulls(true);
        let mut kept = Vec::new();
        for name in &self.options.keep {
            let (index, field) = batch.schema_ref().fields().find(name).expect("it was asked for");
            let encoder = make_encoder(field, batch.column(index), &settings)
                .map_err(|cause| format!("the field {name:?} cannot be kept: {cause}"))?;
            kept.push((format!("{}:", serde_json::Value::from(&**name)), encoder));
        }
        let texts = &batch[field];
        for index in 0..batch.num_rows() {
            (self.row, self.done) = (self.row + 1, self.done + 1);
            let (start, end) =
                (block.bytes.len(), self.part.place(self.row, Some(self.consumed())));
            let text = match texts.as_string_opt::<i32>() {
                Some(strings) => strings.value(index).as_bytes(),
                None => texts.as_binary::<i32>().value(index),
            };
            if texts.is_null(index) {
                block.push_problem(
                    start,
                    end,
                    format!("the field {field:?} is null, not a string"),
                );
                continue;
            }
            if text.len() > limit {
                block.push_problem(start, end, too_long(limit));
                continue;
            }
            block.bytes.extend_from_slice(text);
            for (key, encoder) in &mut kept {
                block.bytes.extend_from_slice(key.as_bytes());
                match encoder.is_null(index) {
                    true => block.bytes.extend_from_slice(b"null"),
                    false => encoder.encode(index, &mut block.bytes),
                }
                block.bytes.push(b',');
            }
            let bytes = start..start + text.len();
            block.records.push(Record {
                kept_len: block.bytes.len() - bytes.end,
                bytes,
                end,
                problem: None,
            });
        }
        Ok(())
    }
}

/// Passes each row's `input_ids` to `visit`.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(in crate::corpus) fn read_ids(
    path: &Path,
    mut visit: impl FnMut(&[u32]) -> Result<()>,
) -> Result<()> {
    let opened = Opened::new(path).map_err(Error::BadRecord)?;
    let wrong = || Error::BadRecord("there is no column input_ids of lists of int32".into());
    let column = opened.metadata.schema().index_of("input_ids").map_err(|_| wrong())?;
    for group in 0..opened.metadata.metadata().num_row_groups() {
        let mut batches = opened.batches(group, &[column]).map_err(Error::BadRecord)?;
        while let Some(batch) = guarded(|| batches.next().transpose()).map_err(Error::BadRecord)? {
            for row in batch.column(0).as_list_opt::<i32>().ok_or_else(wrong)?.iter().flatten() {
                let ids = row.as_primitive_opt::<Int32Type>().ok_or_else(wrong)?;
                visit(bytemuck::cast_slice(ids.values()))?;
            }
        }
    }
    Ok(())
}
