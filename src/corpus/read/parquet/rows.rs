//! Reads the rows of a Parquet file into blocks of records.

use std::collections::VecDeque;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{DataType, FieldRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::file::{ParquetFile, guarded};
use crate::chat::rows::labeller::Labeller;
use crate::corpus::choices::Format;
use crate::corpus::columns::{KeptRows, json};
use crate::corpus::inputs::open::OpenInput;
use crate::corpus::problems::{Problem, Remedy, too_long, wrong_field};
use crate::corpus::read::block::{BLOCK_BYTES, Block, InputPart, Kind, Progress, Record};
use crate::corpus::read::pass::Pass;

/// A batch that is partly consumed. The rows from `next` on have not been put in a block yet.
struct OpenBatch {
    rows: RecordBatch,
    next: usize,
    kept: Option<KeptRows>,
}

pub(crate) struct Rows<'a> {
    file: ParquetFile,
    pass: Pass<'a>,
    columns: Vec<usize>,
    /// The names of the columns with the text or the conversation.
    read: Vec<String>,
    part: InputPart,
    /// The row groups still to do, each with the number of rows before it in the file.
    groups: VecDeque<(usize, u64)>,
    batches: Option<ParquetRecordBatchReader>,
    unfinished: Option<OpenBatch>,
    /// The number of the last row read, counting from 1 in the file.
    row: u64,
    /// The number of the current row group's last row, according to the file's metadata.
    group_end: u64,
    /// How many rows of the part are done, and how many there are.
    done: u64,
    total: u64,
}

impl<'a> Rows<'a> {
    pub fn open(pass: Pass<'a>, input: &OpenInput, part: InputPart) -> Result<Self, Problem> {
        let options = &pass.setup.options;
        let mut as_written = if pass.columns.is_some() { options.keep.clone() } else { Vec::new() };
        let read = match &pass.setup.labeller {
            Some(labeller) => conversation_columns(labeller, input)?,
            None => vec![options.field().to_owned()],
        };
        if options.chat.is_some() {
            // Only Arrow's own schema says which strings are JSON.
            as_written.extend_from_slice(&read);
        }
        let file = ParquetFile::new(input, &as_written)?;
        let (schema, field) = (file.schema(), options.field());
        let wrong =
            |message| wrong_field(message, schema.fields().iter().map(|field| field.name()));
        match schema.column_with_name(field).map(|(_, found)| found.data_type()) {
            _ if options.chat.is_some() => {}
            Some(kind) if is_text(kind) => {}
            Some(other) => Err(wrong(format!("the field {field:?} is {other}, not a string")))?,
            None => Err(wrong(format!("there is no field {field:?}")))?,
        }
        let names = options.keep.iter().chain(&read).map(String::as_str);
        let column = |name| {
            schema.index_of(name).map_err(|_| wrong(format!("there is no field {name:?} to keep")))
        };
        let columns = names.map(column).collect::<Result<_, Problem>>()?;

        let (mut groups, mut rows_before, mut total) = (VecDeque::new(), 0u64, 0u64);
        let mut start = 0;
        for (index, group) in file.groups().iter().enumerate() {
            // A row group belongs to the part that contains its offset. The offsets are made
            // non-decreasing, so that each group falls in exactly one part, and in order, even if
            // the metadata is wrong.
            let claimed = group.columns().first().map_or(0, |column| column.data_page_offset());
            start = u64::try_from(claimed).unwrap_or(0).max(start);
            let rows = u64::try_from(group.num_rows()).unwrap_or(0);
            if part.range.contains(&start) {
                groups.push_back((index, rows_before));
                total = total.saturating_add(rows);
            }
            rows_before = rows_before.saturating_add(rows);
        }
        let (batches, unfinished, row, group_end, done) = Default::default();
        Ok(Self {
            file,
            pass,
            columns,
            read,
            part,
            groups,
            batches,
            unfinished,
            row,
            group_end,
            done,
            total,
        })
    }

    pub fn consumed(&self) -> u64 {
        (u128::from(self.part.bytes) * u128::from(self.done) / u128::from(self.total.max(1))) as u64
    }

    pub fn read(&mut self, block: &mut Block) -> Progress {
        block.kind = Kind::Rows;
        let read = self
            .next_batch()
            .and_then(|batch| batch.map(|batch| self.add(batch, block)).transpose());
        block.lines_before = self.row;
        match read {
            Ok(Some(())) => return Progress::More,
            Ok(None) => {}
            Err(problem) => {
                let message = format!("after row {}: {}", self.row, problem.message);
                block.push_problem(0, self.part.end(), Problem { message, ..problem });
            }
        }
        Progress::Finished
    }

    fn next_batch(&mut self) -> Result<Option<OpenBatch>, Problem> {
        while self.unfinished.is_none() {
            if let Some(batches) = &mut self.batches
                && let Some(rows) = guarded(|| batches.next().transpose())?
            {
                let kept = self.pass.columns.map(|columns| KeptRows::new(&rows, self.row, columns));
                return Ok(Some(OpenBatch { kept: kept.transpose()?, rows, next: 0 }));
            }
            if self.row != self.group_end {
                guarded(|| Err(format!("a row group should end at row {}", self.group_end)))?
            }
            let Some((group, rows_before)) = self.groups.pop_front() else { break };
            let rows = u64::try_from(self.file.groups()[group].num_rows()).unwrap_or(0);
            (self.row, self.group_end) = (rows_before, rows_before.saturating_add(rows));
            self.batches = Some(self.file.batches(group, &self.columns)?);
        }
        Ok(self.unfinished.take())
    }

    /// Moves rows from `batch` to `block` until the block is full. Any rows left over are saved for
    /// the next block.
    fn add(&mut self, mut batch: OpenBatch, block: &mut Block) -> Result<(), Problem> {
        let options = &self.pass.setup.options;
        let (field, max_record_bytes) = (options.field(), options.max_record_bytes);
        let as_json = if batch.kept.is_some() { &[] } else { &options.keep[..] };
        let columns = as_json.iter().map(|name| json_column(&batch.rows, name));
        let columns = columns.collect::<Result<Vec<_>, Problem>>()?;
        let settings = EncoderOptions::default().with_explicit_nulls(true);
        let mut kept = Vec::new();
        for (field, column) in &columns {
            let encoder = make_encoder(field, column, &settings)
                .map_err(|cause| cannot_keep(field.name(), cause))?;
            kept.push((format!("{}:", serde_json::Value::from(&**field.name())), encoder));
        }

        let texts = options.chat.is_none().then(|| &batch.rows[field]);
        if texts.is_none() {
            let rows_before = self.row - batch.next as u64;
            block.table = Some((as_structs(&batch.rows, &self.read), rows_before));
        }
        while batch.next < batch.rows.num_rows() && block.bytes.len() < 2 * BLOCK_BYTES {
            let index = batch.next;
            (batch.next, self.row, self.done) = (index + 1, self.row + 1, self.done + 1);
            let (start, end) =
                (block.bytes.len(), self.part.place(self.row, Some(self.consumed())));
            match texts.map_or(Some(&[][..]), |texts| text_at(texts, index)) {
                None => {
                    let problem = format!("the field {field:?} is null, not a string");
                    block.push_problem(start, end, problem.into());
                }
                Some(text) if text.len() > max_record_bytes => {
                    block.push_problem(start, end, too_long(max_record_bytes))
                }
                Some(text) => {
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
                    let kept_len = block.bytes.len() - bytes.end;
                    block.records.push(Record { kept_len, bytes, end, problem: None });
                }
            }
        }
        block.kept_rows = batch.kept.clone();
        self.unfinished = (batch.next < batch.rows.num_rows()).then_some(batch);
        Ok(())
    }
}

fn conversation_columns(labeller: &Labeller, input: &OpenInput) -> Result<Vec<String>, String> {
    let file = ParquetFile::new(input, &[])?;
    let names = Vec::from_iter(file.schema().fields().iter().map(|field| &**field.name()));
    let read = labeller.columns_read(&names).map_err(|cause| cause.to_string())?;
    Ok(read.into_iter().map(str::to_owned).collect())
}

/// The columns `names` of `rows`, as one array.
fn as_structs(rows: &RecordBatch, names: &[String]) -> StructArray {
    let all = rows.schema_ref().fields().iter().cloned().zip(rows.columns().iter().cloned());
    let (fields, columns): (Vec<_>, _) =
        all.filter(|(field, _)| names.contains(field.name())).unzip();
    StructArray::try_new_with_length(fields.into(), columns, None, rows.num_rows())
        .expect("they come from one batch")
}

/// Returns the column `name`, cast to a type that can be written as JSON.
fn json_column(rows: &RecordBatch, name: &str) -> Result<(FieldRef, ArrayRef), Problem> {
    let (index, field) = rows.schema_ref().fields().find(name).expect("it was asked for");
    let field = json::with_text_keys(field);
    let column = arrow_cast::cast(rows.column(index), field.data_type());
    Ok((field.into(), column.map_err(|cause| cannot_keep(name, cause))?))
}

fn cannot_keep(name: &str, cause: arrow_schema::ArrowError) -> Problem {
    let message = format!("the field {name:?} cannot be written as JSON ({cause})");
    Remedy::WriteAs(Format::Parquet).mends(message)
}

fn is_text(kind: &DataType) -> bool {
    use DataType::{Binary, BinaryView, Dictionary, LargeBinary};
    kind.is_string() || matches!(kind, Binary | LargeBinary | BinaryView | Dictionary(..))
}

/// Returns the bytes of one row, or `None` if it is null. The column's type must [be
/// text](is_text).
fn text_at(texts: &dyn Array, index: usize) -> Option<&[u8]> {
    Some(match texts.data_type() {
        _ if texts.is_null(index) => return None,
        DataType::Utf8View => texts.as_string_view().value(index).as_bytes(),
        DataType::Utf8 => texts.as_string::<i32>().value(index).as_bytes(),
        DataType::LargeUtf8 => texts.as_string::<i64>().value(index).as_bytes(),
        DataType::BinaryView => texts.as_binary_view().value(index),
        DataType::Binary => texts.as_binary::<i32>().value(index),
        DataType::LargeBinary => texts.as_binary::<i64>().value(index),
        _ => {
            let dictionary = texts.as_dictionary::<Int32Type>();
            text_at(dictionary.values(), dictionary.key(index)?)?
        }
    })
}
