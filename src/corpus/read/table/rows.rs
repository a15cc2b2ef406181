//! Reads the rows of a table into blocks of records.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{DataType, FieldRef};

use super::arrow_file::ArrowFile;
use super::batches::Batches;
use super::row_groups::RowGroups;
use super::select::TableColumn;
use super::types::is_text;
use crate::chat::rows::classes::DESCRIPTION_KEY;
use crate::chat::rows::labeller::Labeller;
use crate::corpus::choices::Format;
use crate::corpus::columns::{KeptRows, json};
use crate::corpus::inputs::open::OpenInput;
use crate::corpus::problems::{Problem, Remedy, nothing_to_keep, too_long, wrong_field};
use crate::corpus::read::block::{BLOCK_BYTES, Block, InputPart, Kind, Record, Supply};
use crate::corpus::read::nesting::{InCell, Nested, columns_for, find, names_near};
use crate::corpus::read::pass::Pass;
use crate::corpus::source::{Shape, Source};

/// A batch that is partly consumed. The rows from `next` on have not been put in a block yet.
struct OpenBatch {
    read: RecordBatch,
    kept: RecordBatch,
    /// The kept fields, if they go to Parquet.
    as_arrow: Option<KeptRows>,
    next: usize,
}

pub(crate) struct TableRows<'a> {
    batches: Box<dyn Batches>,
    pass: Pass<'a>,
    /// The names of the fields with the text or the conversation.
    read: Vec<String>,
    in_cell: InCell,
    part: InputPart,
    unfinished: Option<OpenBatch>,
    /// The number of the last row read, counting from 1 in the file.
    row: u64,
    /// How many rows of the part are done.
    done: u64,
}

/// `source` must be a table. `file` is `None` for a pipe.
pub(super) fn batches_of(
    source: Source,
    file: Option<&OpenInput>,
    part: &InputPart,
) -> Result<Box<dyn Batches>, String> {
    Ok(match (source.shape, file) {
        (Shape::Parquet, Some(file)) => Box::new(RowGroups::open(file, part)?),
        (Shape::ArrowFile, Some(file)) => Box::new(ArrowFile::of_file(file)?),
        _ => Box::new(ArrowFile::of_stream(source)?),
    })
}

impl<'a> TableRows<'a> {
    pub fn open(
        pass: Pass<'a>,
        source: Source,
        file: Option<&OpenInput>,
        part: InputPart,
    ) -> Result<Self, Problem> {
        let (options, mut batches) = (&pass.setup.options, batches_of(source, file, &part)?);
        let table = TableColumn::of_schema(batches.schema())?;
        let mut as_written = if pass.columns.is_some() { options.keep.clone() } else { Vec::new() };
        let (read, in_cell) = match &pass.setup.labeller {
            Some(labeller) => {
                let read = conversation_fields(labeller, &table)?;
                labeller
                    .check_classes(batches.schema().fields(), batches.metadata(DESCRIPTION_KEY))
                    .map_err(|cause| cause.to_string())?;
                // Only Arrow's own schema says which strings are JSON.
                as_written.extend_from_slice(&read);
                (read, InCell::Whole)
            }
            None => {
                let (column, rest) = text_field(options.field(), &table)?;
                let holds_json = |found: TableColumn| batches.holds_json(column, &found.about);
                let in_cell = match rest {
                    Some(field) => InCell::JsonField(field.into()),
                    None if find(&table, column).is_some_and(holds_json) => InCell::JsonString,
                    None => InCell::Whole,
                };
                (vec![column.to_owned()], in_cell)
            }
        };
        if let Some(name) = options.keep.iter().find(|name| find(&table, name).is_none()) {
            return Err(nothing_to_keep(name, &names_near(&table, name)));
        }
        batches.choose(&[&options.keep[..], &read].concat(), &as_written)?;
        let (unfinished, row, done) = Default::default();
        Ok(Self { batches, pass, read, in_cell, part, unfinished, row, done })
    }

    pub fn consumed(&self) -> u64 {
        self.batches.consumed()
    }

    pub fn read(&mut self, block: &mut Block) -> Supply {
        block.kind = Kind::Rows(self.in_cell.clone());
        let read = self
            .next_batch()
            .and_then(|batch| batch.map(|batch| self.add(batch, block)).transpose());
        block.lines_before = self.row;
        match read {
            Ok(Some(())) => return Supply::More,
            Ok(None) => {}
            Err(problem) => {
                let message = format!("after row {}: {}", self.row, problem.message);
                block.push_problem(0, self.part.end(), Problem { message, ..problem });
            }
        }
        Supply::Finished
    }

    fn next_batch(&mut self) -> Result<Option<OpenBatch>, Problem> {
        if let Some(batch) = self.unfinished.take() {
            return Ok(Some(batch));
        }
        let stored = self.batches.next();
        self.row = self.batches.position();
        let Some(stored) = stored? else { return Ok(None) };
        self.row -= stored.num_rows() as u64;
        let table = TableColumn::of_rows(stored);
        let (read, kept) =
            (table.select(&self.read)?, table.select(&self.pass.setup.options.keep)?);
        let as_arrow = self.pass.columns.map(|columns| KeptRows::new(&kept, self.row, columns));
        Ok(Some(OpenBatch { read, kept, as_arrow: as_arrow.transpose()?, next: 0 }))
    }

    /// Moves rows from `batch` to `block` until the block is full. Any rows left over are saved for
    /// the next block.
    fn add(&mut self, mut batch: OpenBatch, block: &mut Block) -> Result<(), Problem> {
        let options = &self.pass.setup.options;
        let (field, max_record_bytes) = (options.field(), options.max_record_bytes);
        let as_json = if batch.as_arrow.is_some() { &[] } else { &options.keep[..] };
        let columns = as_json.iter().map(|name| json_column(&batch.kept, name));
        let columns = columns.collect::<Result<Vec<_>, Problem>>()?;
        let settings = EncoderOptions::default().with_explicit_nulls(true);
        let mut kept = Vec::new();
        for (field, column) in &columns {
            let encoder = make_encoder(field, column, &settings)
                .map_err(|cause| cannot_keep(field.name(), cause))?;
            kept.push((format!("{}:", serde_json::Value::from(&**field.name())), encoder));
        }

        let texts = options.chat.is_none().then(|| batch.read.column(0));
        if texts.is_none() {
            let rows_before = self.row - batch.next as u64;
            block.table = Some((StructArray::from(batch.read.clone()), rows_before));
        }
        while batch.next < batch.read.num_rows() && block.bytes.len() < 2 * BLOCK_BYTES {
            let index = batch.next;
            (batch.next, self.row, self.done) = (index + 1, self.row + 1, self.done + 1);
            let (start, end) =
                (block.bytes.len(), self.part.place(self.row, self.batches.bytes_of(self.done)));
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
        block.kept_rows = batch.as_arrow.clone();
        self.unfinished = (batch.next < batch.read.num_rows()).then_some(batch);
        Ok(())
    }
}

/// The column that has the text `field`, and the rest of that name if the column has JSON.
fn text_field<'a>(
    field: &'a str,
    table: &TableColumn,
) -> Result<(&'a str, Option<&'a str>), Problem> {
    let mut found =
        columns_for(field).filter_map(|(name, rest)| Some((find(table, name)?, name, rest)));
    let problem = match found.next() {
        Some((column, name, rest)) if is_text(&column.about) => return Ok((name, rest)),
        Some((column, _, None)) => {
            format!("the field {field:?} is {}, not a string", column.about.data_type())
        }
        _ => format!("there is no field {field:?}"),
    };
    Err(wrong_field(problem, &names_near(table, field)))
}

fn conversation_fields(labeller: &Labeller, table: &TableColumn) -> Result<Vec<String>, String> {
    let columns = table.keys();
    let nested =
        labeller.named_columns().filter(|name| name.contains('.') && find(table, name).is_some());
    let names = Vec::from_iter(columns.iter().map(String::as_str).chain(nested));
    let read = labeller.columns_read(&names).map_err(|cause| cause.to_string())?;
    Ok(read.into_iter().map(str::to_owned).collect())
}

/// Returns the column `name`, cast to a type that can be written as JSON. The writer would miss a null
/// among a dictionary's values.
fn json_column(rows: &RecordBatch, name: &str) -> Result<(FieldRef, ArrayRef), Problem> {
    let (index, field) = rows.schema_ref().fields().find(name).expect("it was asked for");
    let field = json::with_text_keys(&json::without_dictionaries(field));
    let column = arrow_cast::cast(rows.column(index), field.data_type());
    Ok((field.into(), column.map_err(|cause| cannot_keep(name, cause))?))
}

fn cannot_keep(name: &str, cause: arrow_schema::ArrowError) -> Problem {
    let message = format!("the field {name:?} cannot be written as JSON ({cause})");
    Remedy::WriteAs(Format::Parquet).mends(message)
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
