//! Files to documents. One thread at a time cuts the input into [`Block`]s of whole records, which
//! is cheap; any thread then parses a block into [`Documents`].

mod array;
mod documents;
mod framing;
mod gzip;
mod json;
mod pump;
mod reader;
mod separator;
pub(crate) mod source;
mod utf16;

use std::io::Read;
use std::ops::Range;

pub(crate) use documents::Documents;
pub(super) use documents::{Kept, Parser};
pub(super) use reader::Reader;
#[cfg(feature = "parquet")]
pub(super) use {framing::Progress, json::offer, json::shortened};

#[cfg(feature = "parquet")]
use super::parquet::{Columns, KeptRows};
use super::plan::Place;
use super::{Job, OnError};
use crate::error::Error;

pub(crate) type Stream = Box<dyn Read + Send>;

/// One pass over a job's inputs, and what it is for.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub job: &'a Job,
    pub on_error: OnError,
    /// Whether a file that is one document may come in parts.
    pub divides_files: bool,
    /// Whether each part of an input gets a checksum.
    pub sums_inputs: bool,
    /// Whether the plan depends on what is read, so that no unreadable file may be passed over.
    pub is_planning: bool,
    /// The Parquet columns that the kept fields are bound for.
    #[cfg(feature = "parquet")]
    pub columns: Option<&'a Columns>,
}

impl<'a> Pass<'a> {
    /// A pass that gives each document whole.
    pub fn new(job: &'a Job) -> Self {
        Self {
            job,
            on_error: job.options.on_error,
            divides_files: false,
            sums_inputs: false,
            is_planning: false,
            #[cfg(feature = "parquet")]
            columns: None,
        }
    }
}

/// A block is complete at about this size, which leaves it and its ids in a core's own cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;

/// Some consecutive records of one input.
#[derive(Default)]
pub(super) struct Block {
    pub ends_unit: bool,
    pub input: usize,
    pub kind: Kind,
    /// Set in the first block of a file that is read as plain text, but may be something else.
    pub doubt: Option<Doubt>,
    pub bytes: Vec<u8>,
    pub records: Vec<Record>,
    /// Reading began at this byte of the file, and had passed this many lines, or rows, by the
    /// start of the block. The lines before that byte are counted only if an error needs them.
    pub origin: u64,
    pub lines_before: u64,
    /// Whether this is a later part of a document, and whether more of that follows.
    pub continues: bool,
    pub is_continued: bool,
    /// How much of the stored input this stands for.
    pub stored_bytes: u64,
    /// Set in the last block of a part.
    pub sum: Option<PartSum>,
    /// What ends the job here, whatever it does about bad records.
    pub failure: Option<Error>,
    /// The kept fields of its records, if they go from Parquet to Parquet.
    #[cfg(feature = "parquet")]
    pub kept_rows: Option<KeptRows>,
}

#[derive(Clone, Copy)]
pub(super) enum Doubt {
    LooksLikeJson,
    IsNotText,
}

/// The checksum of the stored bytes of one part.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(super) struct PartSum {
    pub input: usize,
    pub bytes: u64,
    pub crc32: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Text,
    Json,
    /// Each record is the text of one row of a table.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Rows,
}

pub(super) struct Record {
    pub bytes: Range<usize>,
    /// For [`Kind::Rows`]: how many bytes of kept fields follow `bytes`, as JSON.
    pub kept_len: usize,
    pub end: Place,
    /// What is already known to be wrong with it.
    pub problem: Option<String>,
}

impl Block {
    /// Whether a large record has left it, and what was made of it, too large to keep.
    pub fn is_outsized(&self) -> bool {
        self.records.last().is_some_and(|record| record.bytes.end > 8 * BLOCK_BYTES)
    }

    /// Whether some record may have this field. Parquet's columns are checked on opening.
    pub fn has_field(&self, name: &str) -> bool {
        let has = |record: &Record| json::has_field(&self.bytes[record.bytes.clone()], name);
        self.kind != Kind::Json || self.records.iter().any(has)
    }

    pub fn push(&mut self, bytes: Range<usize>, end: Place) {
        self.records.push(Record { bytes, kept_len: 0, end, problem: None });
    }

    /// Adds a record that cannot be read, and which starts at `at`.
    pub fn push_problem(&mut self, at: usize, end: Place, problem: String) {
        self.records.push(Record { bytes: at..at, kept_len: 0, end, problem: Some(problem) });
    }
}

/// One input's share of a unit.
#[derive(Clone)]
pub(super) struct Part {
    pub input: usize,
    pub range: Range<u64>,
    /// Its stored size, and that of the unit's parts before it.
    pub bytes: u64,
    pub bytes_before: u64,
}

impl Part {
    /// The place at `offset`, which is `bytes` into the part as it is stored.
    pub fn place(&self, offset: u64, bytes: Option<u64>) -> Place {
        let bytes = bytes.map(|bytes| self.bytes_before + bytes.min(self.bytes));
        Place { input: self.input, offset, bytes }
    }

    pub fn end(&self) -> Place {
        self.place(Place::END, Some(self.bytes))
    }
}

pub(super) fn too_long(limit: usize) -> String {
    format!("the record is longer than the limit of {limit} bytes; raise --max-record-bytes")
}
