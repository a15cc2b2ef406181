//! A block of records to texts, and to a list of the records that have none.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::Mutex;

use super::{BLOCK_BYTES, Block, Kind, PartSum, Pass, Record, json};
use crate::batch::in_order::lock;
#[cfg(feature = "parquet")]
use crate::corpus::parquet::{KeptRow, KeptRows};
use crate::corpus::plan::Place;
use crate::corpus::{OnError, Skip};
use crate::error::{Error, Result};

/// The documents of one block.
#[derive(Default)]
pub(crate) struct Documents {
    pub input: usize,
    /// Both are true, unless the block is one part of a large document.
    pub(in crate::corpus) starts: bool,
    pub(in crate::corpus) ends: bool,
    pub(in crate::corpus) ends_unit: bool,
    texts: String,
    kept: String,
    #[cfg(feature = "parquet")]
    kept_rows: Option<KeptRows>,
    entries: Vec<Entry>,
    pub(in crate::corpus) skips: Vec<Skipped>,
    /// What ends the job, after these documents.
    pub(in crate::corpus) fatal: Option<Skip>,
    pub(in crate::corpus) sum: Option<PartSum>,
}

/// The fields that go along with one document.
#[derive(Clone)]
pub(in crate::corpus) enum Kept<'a> {
    /// Each as `"name":value,`.
    Json(Cow<'a, str>),
    #[cfg(feature = "parquet")]
    Row(KeptRow),
}

impl Kept<'_> {
    pub fn into_owned(self) -> Kept<'static> {
        match self {
            Self::Json(json) => Kept::Json(json.into_owned().into()),
            #[cfg(feature = "parquet")]
            Self::Row(row) => Kept::Row(row),
        }
    }

    /// The fields as JSON, which they are unless they are bound for Parquet.
    pub fn json(&self) -> &str {
        match self {
            Self::Json(json) => json,
            #[cfg(feature = "parquet")]
            Self::Row(_) => "",
        }
    }

    /// About how much memory it holds on to.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Json(json) => json.len(),
            #[cfg(feature = "parquet")]
            Self::Row(row) => row.bytes,
        }
    }
}

/// Where a document ends in the texts and in the kept fields, and which record it was.
struct Entry {
    text_end: usize,
    kept_end: usize,
    record: usize,
    end: Place,
}

pub(in crate::corpus) struct Skipped {
    /// How many of the block's documents come before it.
    pub after: usize,
    pub end: Place,
    pub skip: Skip,
}

impl Documents {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        let ends = self.entries.iter().map(|entry| entry.text_end);
        ends.map(move |end| &self.texts[std::mem::replace(&mut start, end)..end])
    }

    /// Gives up the memory of [`Self::texts`], which must not be called afterwards.
    pub(in crate::corpus) fn free_texts(&mut self) {
        self.texts = String::new();
    }

    pub(in crate::corpus) fn kept(&self, index: usize) -> Kept<'_> {
        #[cfg(feature = "parquet")]
        if let Some(rows) = &self.kept_rows {
            return Kept::Row(rows.row(self.end_of(index).offset));
        }
        let start = index.checked_sub(1).map_or(0, |before| self.entries[before].kept_end);
        Kept::Json(self.kept[start..self.entries[index].kept_end].into())
    }

    pub(in crate::corpus) fn end_of(&self, index: usize) -> Place {
        self.entries[index].end
    }
}

pub(in crate::corpus) struct Parser<'a> {
    pass: Pass<'a>,
    /// The last input and byte that lines were counted up to, and their number.
    counted: Mutex<(usize, u64, u64)>,
}

/// Counts the lines of a block up to one byte after another.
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
        out.kept.clear();
        out.entries.clear();
        out.skips.clear();
        let mut counter = LineCounter::default();
        for (index, record) in block.records.iter().enumerate() {
            let (text_len, kept_len) = (out.texts.len(), out.kept.len());
            let Err((at, problem)) = self.parse_record(block, record, out) else {
                let (text_end, kept_end) = (out.texts.len(), out.kept.len());
                out.entries.push(Entry { text_end, kept_end, record: index, end: record.end });
                continue;
            };
            out.texts.truncate(text_len);
            out.kept.truncate(kept_len);
            let skip = self.describe(block, (index, at), &mut counter, &problem)?;
            if self.pass.on_error == OnError::Stop || !(out.starts && out.ends) {
                (out.fatal, out.ends_unit) = (Some(skip), false);
                break;
            }
            out.skips.push(Skipped { after: out.len(), end: record.end, skip });
        }
        Ok(())
    }

    fn parse_record(
        &self,
        block: &Block,
        record: &Record,
        out: &mut Documents,
    ) -> std::result::Result<(), (usize, String)> {
        if let Some(problem) = &record.problem {
            return Err((0, problem.clone()));
        }
        let (options, bytes) = (&self.pass.job.options, &block.bytes[record.bytes.clone()]);
        let utf8 =
            |bytes| simdutf8::compat::from_utf8(bytes).map_err(|error| not_utf8(bytes, error));
        match block.kind {
            Kind::Text if !options.keep.is_empty() => {
                return Err((0, "plain text has no fields for --keep".into()));
            }
            Kind::Text | Kind::Rows => {
                out.texts += utf8(bytes)?;
                out.kept += utf8(&block.bytes[record.bytes.end..][..record.kept_len])?;
            }
            Kind::Json => {
                json::text(bytes, options, &mut out.texts)?;
                if !options.keep.is_empty() {
                    let _start = out.kept.len();
                    json::kept(bytes, options, &mut out.kept)?;
                    #[cfg(feature = "parquet")]
                    if let Some(columns) = self.pass.columns {
                        columns.check(&out.kept[_start..]).map_err(|problem| (0, problem))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Turns an error in one of `documents` into one that names its file and line.
    pub fn locate(&self, error: Error, block: &Block, documents: &Documents) -> Error {
        let Error::InItem { index, cause } = error else { return error };
        let place = (documents.entries[index].record, 0);
        self.describe(block, place, &mut LineCounter::default(), &cause.to_string())
            .map_or_else(|error| error, |skip| Error::BadRecord(skip.cause).in_file(&skip.path))
    }

    /// A problem at some byte of some record.
    fn describe(
        &self,
        block: &Block,
        (record, at): (usize, usize),
        counter: &mut LineCounter,
        problem: &str,
    ) -> Result<Skip> {
        let (path, record) = (self.pass.job.inputs[block.input].name(), &block.records[record]);
        let (line, cause) = match (block.kind, record.end.offset) {
            (Kind::Rows, Place::END) => (block.lines_before + 1, problem.to_owned()),
            (Kind::Rows, row) => (row, format!("row {row}: {problem}")),
            _ => {
                let at = (record.bytes.start + at).max(counter.at);
                let passed = &block.bytes[std::mem::replace(&mut counter.at, at)..at];
                counter.lines += memchr::memchr_iter(b'\n', passed).count() as u64;
                let earlier = self.lines_before(block).map_err(|e| Error::Io(e).in_file(path))?;
                let line = earlier + block.lines_before + counter.lines + 1;
                (line, format!("line {line}: {problem}"))
            }
        };
        Ok(Skip { path: path.to_owned(), line, cause })
    }

    /// The lines of a plain file before the byte at which reading began.
    fn lines_before(&self, block: &Block) -> io::Result<u64> {
        if block.origin == 0 {
            return Ok(0);
        }
        let mut counted = lock(&self.counted);
        let (from, known) = if counted.0 == block.input { (counted.1, counted.2) } else { (0, 0) };
        let mut file = File::open(&self.pass.job.inputs[block.input].path)?;
        file.seek(SeekFrom::Start(from.min(block.origin)))?;
        let mut between =
            BufReader::with_capacity(BLOCK_BYTES, file.take(from.abs_diff(block.origin)));
        let mut lines = 0;
        while let bytes @ [_, ..] = between.fill_buf()? {
            let len = bytes.len();
            lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
            between.consume(len);
        }
        let lines = if from <= block.origin { known + lines } else { known.saturating_sub(lines) };
        *counted = (block.input, block.origin, lines);
        Ok(lines)
    }
}

pub(super) fn not_utf8(bytes: &[u8], error: simdutf8::compat::Utf8Error) -> (usize, String) {
    let at = error.valid_up_to();
    let problem = format!("the byte {:#04x} is not valid UTF-8; save the file as UTF-8", bytes[at]);
    (at, problem)
}
