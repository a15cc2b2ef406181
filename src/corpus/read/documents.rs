//! The documents of one block: their texts, their kept fields, and the records that were skipped.

use std::borrow::Cow;
use std::ops::Range;

use super::block::PartSum;
use super::conversations::Conversations;
use crate::chat::Changes;
#[cfg(feature = "parquet")]
use crate::corpus::columns::{KeptRow, KeptRows};
use crate::corpus::plan::RecordEnd;
use crate::corpus::reports::Skip;

/// The documents of one block.
#[derive(Default)]
pub(crate) struct Documents {
    pub input: usize,
    /// `starts` and `ends` are both true, unless the block is one part of a large document.
    pub starts: bool,
    pub ends: bool,
    pub ends_unit: bool,
    pub(super) texts: String,
    /// In a job on conversations, these take the place of the texts.
    pub conversations: Conversations,
    pub(super) kept: String,
    #[cfg(feature = "parquet")]
    pub(super) kept_rows: Option<KeptRows>,
    pub(super) entries: Vec<DocumentEnd>,
    pub skips: Vec<Skipped>,
    /// A bad record that ends the job, once these documents have been delivered.
    pub fatal: Option<Skip>,
    pub sum: Option<PartSum>,
}

/// The kept fields of one document.
#[derive(Clone)]
pub(crate) enum Kept<'a> {
    /// JSON text, with `"name":value,` for each field.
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

    /// The fields as JSON. It is empty if they go from a table to Parquet, and so are held as
    /// Arrow.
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

/// Where a document is in `texts` and in `kept`, and which record of the block it came from. Each
/// row of a conversation is a document.
#[derive(Clone)]
pub(super) struct DocumentEnd {
    pub text_end: usize,
    pub kept: Range<usize>,
    pub record: usize,
    /// The record's line or row in its file. It is 0 unless the pass counts lines.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub line: u64,
    pub end: RecordEnd,
}

pub(crate) struct Skipped {
    /// How many of the block's documents come before it.
    pub after: usize,
    pub end: RecordEnd,
    pub skip: Skip,
    /// Whether the options said to leave it out.
    pub is_dropped: bool,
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

    /// Exchanges the buffer of the texts for another. A thread lends its own buffer in this way, so
    /// that documents which wait for their turn hold no text.
    pub fn swap_texts(&mut self, buffer: &mut String) {
        std::mem::swap(&mut self.texts, buffer);
    }

    /// About how much memory they hold, without their texts.
    pub fn bytes(&self) -> usize {
        const SKIP_BYTES: usize = 1 << 10;
        let kept = (0..self.len()).map(|index| self.kept(index).bytes()).sum::<usize>();
        let columns = self.conversations.columns.iter();
        let lists = columns.map(|column| size_of_val(&*column.values)).sum::<usize>();
        kept + lists + size_of_val(&self.entries[..]) + SKIP_BYTES * self.skips.len()
    }

    pub fn kept(&self, index: usize) -> Kept<'_> {
        #[cfg(feature = "parquet")]
        if let Some(rows) = &self.kept_rows {
            return Kept::Row(rows.row(self.end_of(index).offset));
        }
        Kept::Json(self.kept[self.entries[index].kept.clone()].into())
    }

    /// Whether the document at `index` is the start of a record.
    pub fn starts_record(&self, index: usize) -> bool {
        let record = |index: Option<usize>| Some(self.entries[index?].record);
        self.starts && record(index.checked_sub(1)) != record(Some(index))
    }

    /// What became of the conversations.
    pub fn changes(&self) -> Changes {
        let dropped = self.skips.iter().filter(|skipped| skipped.is_dropped).count() as u64;
        let mut changes = Changes { dropped, ..Changes::default() };
        self.conversations.changes.iter().for_each(|&of_row| changes += of_row);
        changes
    }

    #[cfg(feature = "cli")]
    pub fn line_of(&self, index: usize) -> u64 {
        self.entries[index].line
    }

    pub fn end_of(&self, index: usize) -> RecordEnd {
        self.entries[index].end
    }
}
