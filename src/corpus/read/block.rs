//! A block: some whole records of one input, as they were read.

use std::ops::Range;

#[cfg(feature = "parquet")]
use crate::corpus::columns::KeptRows;
use crate::corpus::plan::RecordEnd;
use crate::corpus::problems::Problem;
use crate::error::Error;

/// A block is complete at about this size, which leaves it and its ids in a core's own cache.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;

const OUTSIZED_BYTES: usize = 8 * BLOCK_BYTES;

/// Some consecutive records of one input.
#[derive(Default)]
pub(crate) struct Block {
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
pub(crate) enum Doubt {
    LooksLikeJson,
    IsNotText,
}

/// The checksum of the stored bytes of one part.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct PartSum {
    pub input: usize,
    pub bytes: u64,
    pub crc32: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Text,
    Json,
    /// Each record is the text of one row of a table.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Rows,
}

pub(crate) struct Record {
    pub bytes: Range<usize>,
    /// For [`Kind::Rows`]: how many bytes of kept fields follow `bytes`, as JSON.
    pub kept_len: usize,
    pub end: RecordEnd,
    /// What is already known to be wrong with it.
    pub problem: Option<Box<Problem>>,
}

impl Block {
    /// Whether a large record has left it, and what was made of it, too large to keep.
    pub fn is_outsized(&self) -> bool {
        self.records.last().is_some_and(|record| record.bytes.end > OUTSIZED_BYTES)
    }

    pub fn push(&mut self, bytes: Range<usize>, end: RecordEnd) {
        self.records.push(Record { bytes, kept_len: 0, end, problem: None });
    }

    /// Adds a record that cannot be read, and which starts at `at`.
    pub fn push_problem(&mut self, at: usize, end: RecordEnd, problem: Problem) {
        self.records.push(Record {
            bytes: at..at,
            kept_len: 0,
            end,
            problem: Some(problem.into()),
        });
    }
}

/// One input's share of a unit.
#[derive(Clone)]
pub(crate) struct InputPart {
    pub input: usize,
    pub range: Range<u64>,
    /// Its stored size, and that of the unit's parts before it.
    pub bytes: u64,
    pub bytes_before: u64,
}

impl InputPart {
    /// The place at `offset`, which is `bytes` into the part as it is stored.
    pub fn place(&self, offset: u64, bytes: Option<u64>) -> RecordEnd {
        let bytes = bytes.map(|bytes| self.bytes_before + bytes.min(self.bytes));
        RecordEnd { input: self.input, offset, bytes }
    }

    pub fn end(&self) -> RecordEnd {
        self.place(RecordEnd::END, Some(self.bytes))
    }
}

/// Whether there is more to read.
#[derive(PartialEq, Eq)]
pub(crate) enum Progress {
    More,
    Finished,
}
