//! Parses a block's records into documents. Each record becomes either a document, or a report that
//! names its file and line.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::Mutex;

use super::block::{BLOCK_BYTES, Block, Kind, Record};
use super::conversations::row_of;
use super::csv::RowParser;
use super::documents::{DocumentEnd, Documents, Skipped};
use super::nesting::InCell;
use super::pass::Pass;
use super::plain_text::PlainText;
use super::{json, non_finite};
use crate::corpus::choices::OnError;
use crate::corpus::plan::RecordEnd;
use crate::corpus::problems::{Problem, Remedy, as_utf8};
use crate::corpus::reports::Skip;
use crate::error::{Error, Result};
use crate::sys::threads::mutex::lock;

pub(crate) struct Parser<'a> {
    pass: Pass<'a>,
    /// A cache for [`Self::lines_before`]: the number of lines before some offset of some input.
    counted: Mutex<BTreeMap<(usize, u64), u64>>,
}

/// A running count of the lines in a block before offset `at`. It only moves forward, so many bad
/// records still cost only one scan.
#[derive(Default)]
struct LineCounter {
    at: usize,
    lines: u64,
}

/// What takes the text out of each record of one block.
enum Extractor<'a> {
    Text(PlainText<'a>),
    Json,
    Csv(Box<RowParser<'a>>),
    Cell(&'a InCell),
}

impl<'a> Parser<'a> {
    pub fn new(pass: Pass<'a>) -> Self {
        Self { pass, counted: Mutex::default() }
    }

    pub fn parse(&self, block: &mut Block, out: &mut Documents) -> Result<()> {
        block.failure.take().map_or(Ok(()), Err)?;
        (out.input, out.ends_unit, out.sum) = (block.input, block.ends_unit, block.sum);
        #[cfg(feature = "parquet")]
        {
            out.kept_rows = block.kept_rows.take();
        }
        (out.starts, out.ends) = (!block.continues, !block.is_continued);
        out.texts.clear();
        if let Some(chat) = &self.pass.setup.options.chat {
            out.conversations.clear(chat.columns());
            // A table or a CSV file without that field is refused when it is opened.
            out.conversations.has_tools_field =
                !matches!(block.kind, Kind::Json) && !block.records.is_empty();
        }
        out.kept.clear();
        out.entries.clear();
        out.skips.clear();
        let mut counter = LineCounter::default();
        let setup = self.pass.setup;
        let mut extractor = match &block.kind {
            Kind::Text => Extractor::Text(PlainText::new(block, setup)),
            Kind::Json => Extractor::Json,
            Kind::Csv(header) => Extractor::Csv(RowParser::new(header, &setup.options).into()),
            Kind::Rows(in_cell) => Extractor::Cell(in_cell),
        };
        for (index, record) in block.records.iter().enumerate() {
            let (text_len, kept_len) = (out.texts.len(), out.kept.len());
            let mut parse = |bytes: &[u8]| {
                out.texts.truncate(text_len);
                out.kept.truncate(kept_len);
                self.parse_record(block, record, bytes, &mut extractor, out)
            };
            let bytes = &block.bytes[record.bytes.clone()];
            let rows = match block.kind {
                Kind::Json => non_finite::allowing(bytes, parse),
                _ => parse(bytes),
            };
            let problem = match rows {
                Ok(rows) => {
                    let (text_end, kept) = (out.texts.len(), kept_len..out.kept.len());
                    let line = match self.pass.counts_lines {
                        true => self.line_of(block, record, 0, &mut counter)?,
                        false => 0,
                    };
                    let entry =
                        DocumentEnd { text_end, kept, record: index, line, end: record.end };
                    out.entries.extend(std::iter::repeat_n(entry, rows?));
                    continue;
                }
                Err(problem) => problem,
            };
            out.texts.truncate(text_len);
            out.kept.truncate(kept_len);
            let is_dropped = problem.is_dropped;
            let may_skip = self.pass.on_error == OnError::Skip || is_dropped;
            let skip = self.describe(block, record, problem, &mut counter)?;
            if !(may_skip && out.starts && out.ends) {
                (out.fatal, out.ends_unit) = (Some(skip), false);
                break;
            }
            out.skips.push(Skipped { after: out.len(), end: record.end, skip, is_dropped });
        }
        Ok(())
    }

    /// Returns how many documents the record has become. The inner error ends the job.
    fn parse_record(
        &self,
        block: &Block,
        record: &Record,
        bytes: &[u8],
        extractor: &mut Extractor<'_>,
        out: &mut Documents,
    ) -> Result<Result<usize>, Problem> {
        if let Some(problem) = &record.problem {
            return Err((**problem).clone());
        }
        let (setup, _kept_start) = (self.pass.setup, out.kept.len());
        let (options, wants_text) = (&setup.options, setup.labeller.is_none());
        match extractor {
            Extractor::Text(plain) => out.texts += plain.read(bytes)?,
            Extractor::Json => {
                if wants_text {
                    json::text(bytes, options.field(), &mut out.texts)?;
                }
                if !options.keep.is_empty() {
                    json::kept(bytes, options, &mut out.kept)?;
                }
            }
            Extractor::Csv(csv) => {
                csv.parse(bytes)?;
                csv.kept(&mut out.kept)?;
                if wants_text {
                    self.text_in_cell(csv.text(), &csv.in_cell, &mut out.texts)?;
                }
            }
            Extractor::Cell(in_cell) => {
                out.kept += as_utf8(&block.bytes[record.bytes.end..][..record.kept_len])?;
                if wants_text {
                    self.text_in_cell(bytes, in_cell, &mut out.texts)?;
                }
            }
        }
        #[cfg(feature = "parquet")]
        if let Some(columns) = self.pass.columns.filter(|_| out.kept.len() > _kept_start) {
            columns.check(&out.kept[_kept_start..])?;
        }
        let Some(labeller) = &setup.labeller else { return Ok(Ok(1)) };
        let csv = if let Extractor::Csv(csv) = extractor { Some(&**csv) } else { None };
        match out.conversations.add(labeller, row_of(labeller, block, record, bytes, csv)?) {
            Ok(rows) => rows.map(Ok),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Appends the document that `cell` holds to `texts`.
    fn text_in_cell(
        &self,
        cell: &[u8],
        in_cell: &InCell,
        texts: &mut String,
    ) -> Result<(), Problem> {
        let (name, len) = (self.pass.setup.options.field(), texts.len());
        let (column, read) = match in_cell {
            InCell::Whole => return as_utf8(cell).map(|text| *texts += text),
            InCell::JsonString => (name, json::string(cell, texts)),
            InCell::JsonField(field) => {
                let read = non_finite::allowing(cell, |cell| {
                    texts.truncate(len);
                    json::text(cell, field, texts)
                });
                (name.strip_suffix(&**field).unwrap_or_default().trim_end_matches('.'), read)
            }
        };
        read.map_err(|problem| {
            format!("in the JSON of the column {column:?}: {}", problem.message).into()
        })
    }

    /// Turns an error in one of `documents` into one that names its file and line.
    pub fn locate(&self, error: Error, block: &Block, documents: &Documents) -> Error {
        let (index, cause) = match error {
            Error::InItem { index, cause } => (index, cause),
            Error::OutOfMemory => return error.in_file(self.pass.setup.inputs[block.input].name()),
            other => return other,
        };
        let record = &block.records[documents.entries[index].record];
        self.describe(block, record, cause.to_string().into(), &mut LineCounter::default())
            .map_or_else(|error| error, |skip| Error::BadRecord(skip.cause).in_file(&skip.path))
    }

    /// Reports as skipped the documents that could not be worked on. Each comes with its index.
    pub fn skip(
        &self,
        failed: Vec<(usize, Error)>,
        block: &Block,
        documents: &mut Documents,
    ) -> Result<()> {
        let mut counter = LineCounter::default();
        for (after, cause) in failed {
            let record = &block.records[documents.entries[after].record];
            let skip = self.describe(block, record, cause.to_string().into(), &mut counter)?;
            documents.skips.push(Skipped { after, end: record.end, skip, is_dropped: false });
        }
        documents.skips.sort_by_key(|skipped| skipped.after);
        Ok(())
    }

    /// Builds the report of a bad record, with its file and its line or row.
    fn describe(
        &self,
        block: &Block,
        record: &Record,
        Problem { at, message, mut remedy, .. }: Problem,
        counter: &mut LineCounter,
    ) -> Result<Skip> {
        let line = self.line_of(block, record, at, counter)?;
        let message = match (&block.kind, record.end.offset) {
            (Kind::Rows(_), RecordEnd::END) => message,
            (Kind::Rows(_), _) => format!("row {line}: {message}"),
            _ => format!("line {line}: {message}"),
        };
        // If the first record lacks the field, the file may not be meant as records at all. But a
        // server's error in JSON is a failed download.
        let opens_file = matches!(block.kind, Kind::Json) && line == 1;
        let is_from_server = message.contains("\"error\"");
        if opens_file && !is_from_server && remedy == Some(Remedy::NameTheField) {
            remedy = Some(Remedy::NameTheFieldOrReadAsText);
        }
        let (setup, problem) = (self.pass.setup, Problem { remedy, ..message.into() });
        Ok(Skip::new(setup.inputs[block.input].name().into(), line, problem, setup.naming))
    }

    /// The number of the line that has the byte `at` of `record`, or in a table that of its row.
    fn line_of(
        &self,
        block: &Block,
        record: &Record,
        at: usize,
        counter: &mut LineCounter,
    ) -> Result<u64> {
        Ok(match (&block.kind, record.end.offset) {
            (Kind::Rows(_), RecordEnd::END) => block.lines_before + 1,
            (Kind::Rows(_), row) => row,
            _ => {
                let at = (record.bytes.start + at).max(counter.at);
                counter.lines += block.count_lines(std::mem::replace(&mut counter.at, at)..at);
                let path = self.pass.setup.inputs[block.input].name();
                let earlier = self.lines_before(block).map_err(|e| Error::Io(e).in_file(path))?;
                earlier + block.lines_before + counter.lines + 1
            }
        })
    }

    /// Counts the lines before the offset at which reading began, by reading that part of the file.
    /// Only an uncompressed file can have such an offset.
    fn lines_before(&self, block: &Block) -> io::Result<u64> {
        if block.origin == 0 {
            return Ok(0);
        }
        let mut counted = lock(&self.counted);
        let nearest = counted.range((block.input, 0)..=(block.input, block.origin)).next_back();
        let (from, mut lines) = nearest.map_or((0, 0), |(&(_, from), &lines)| (from, lines));
        let mut file = File::open(&self.pass.setup.inputs[block.input].path)?;
        file.seek(SeekFrom::Start(from))?;
        let mut between = BufReader::with_capacity(BLOCK_BYTES, file.take(block.origin - from));
        while let bytes @ [_, ..] = between.fill_buf()? {
            let len = bytes.len();
            lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
            between.consume(len);
        }
        counted.insert((block.input, block.origin), lines);
        Ok(lines)
    }
}
