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
use super::json;
use super::pass::Pass;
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
        let mut csv = match &block.kind {
            Kind::Csv(header) => Some(RowParser::new(header, &self.pass.setup.options)),
            _ => None,
        };
        for (index, record) in block.records.iter().enumerate() {
            let (text_len, kept_len) = (out.texts.len(), out.kept.len());
            let mut rows = self.parse_record(block, record, csv.as_mut(), out).map(|()| 1);
            if let (Ok(_), Some(labeller)) = (&rows, &self.pass.setup.labeller) {
                rows = match row_of(labeller, block, record, csv.as_ref()) {
                    Ok(row) => out.conversations.add(labeller, row)?,
                    Err(problem) => Err(problem),
                };
            }
            let problem = match rows {
                Ok(rows) => {
                    let (text_end, kept) = (out.texts.len(), kept_len..out.kept.len());
                    let entry = DocumentEnd { text_end, kept, record: index, end: record.end };
                    out.entries.extend(std::iter::repeat_n(entry, rows));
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

    fn parse_record(
        &self,
        block: &Block,
        record: &Record,
        csv: Option<&mut RowParser<'_>>,
        out: &mut Documents,
    ) -> Result<(), Problem> {
        if let Some(problem) = &record.problem {
            return Err((**problem).clone());
        }
        let (options, bytes) = (&self.pass.setup.options, &block.bytes[record.bytes.clone()]);
        let _kept_start = out.kept.len();
        let (text, field) = match (&block.kind, csv) {
            (_, Some(csv)) => {
                csv.parse(bytes)?;
                csv.kept(&mut out.kept)?;
                (csv.text(), csv.field_in_cell)
            }
            (Kind::Rows(field_in_cell), _) => {
                out.kept += as_utf8(&block.bytes[record.bytes.end..][..record.kept_len])?;
                (bytes, field_in_cell.as_deref())
            }
            (Kind::Json, _) => (bytes, Some(options.field())),
            _ if options.keep.is_empty() => (bytes, None),
            _ => return Err(Remedy::KeepNothing.mends("plain text has no fields to keep".into())),
        };
        match field {
            _ if options.chat.is_some() => {}
            None => out.texts += as_utf8(text)?,
            Some(field) if matches!(block.kind, Kind::Json) => {
                json::text(text, field, &mut out.texts)?
            }
            Some(field) => json::text(text, field, &mut out.texts).map_err(|problem| {
                let column = options.field().strip_suffix(field).unwrap_or_default();
                let column = column.trim_end_matches('.');
                Problem::from(format!("in the JSON of the column {column:?}: {}", problem.message))
            })?,
        }
        if matches!(block.kind, Kind::Json) && !options.keep.is_empty() {
            json::kept(bytes, options, &mut out.kept)?;
        }
        #[cfg(feature = "parquet")]
        if let Some(columns) = self.pass.columns.filter(|_| out.kept.len() > _kept_start) {
            columns.check(&out.kept[_kept_start..])?;
        }
        Ok(())
    }

    /// Turns an error in one of `documents` into one that names its file and line.
    pub fn locate(&self, error: Error, block: &Block, documents: &Documents) -> Error {
        let Error::InItem { index, cause } = error else { return error };
        let record = &block.records[documents.entries[index].record];
        self.describe(block, record, cause.to_string().into(), &mut LineCounter::default())
            .map_or_else(|error| error, |skip| Error::BadRecord(skip.cause).in_file(&skip.path))
    }

    /// Builds the report of a bad record, with its file and its line or row.
    fn describe(
        &self,
        block: &Block,
        record: &Record,
        Problem { at, message: problem, remedy, .. }: Problem,
        counter: &mut LineCounter,
    ) -> Result<Skip> {
        let path = self.pass.setup.inputs[block.input].name();
        let (line, message) = match (&block.kind, record.end.offset) {
            (Kind::Rows(_), RecordEnd::END) => (block.lines_before + 1, problem),
            (Kind::Rows(_), row) => (row, format!("row {row}: {problem}")),
            _ => {
                let at = (record.bytes.start + at).max(counter.at);
                counter.lines += block.count_lines(std::mem::replace(&mut counter.at, at)..at);
                let earlier = self.lines_before(block).map_err(|e| Error::Io(e).in_file(path))?;
                let line = earlier + block.lines_before + counter.lines + 1;
                (line, format!("line {line}: {problem}"))
            }
        };
        let problem = Problem { remedy, ..message.into() };
        Ok(Skip::new(path.into(), line, problem, self.pass.setup.naming))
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
