//! The running totals for one tokenizer. Only the search for duplicates needs memory that grows with
//! the data.

use rustc_hash::FxHashSet;

use super::findings::{Findings, Kind, Place};
use super::lengths::Lengths;
use super::shown::Shown;
use crate::CoreBPE;
use crate::chat::rows::columns::RowKind;
use crate::chat::rows::review::{ByVoice, Remark, Review};
use crate::error::Result;

/// The first conversations are kept as samples, and so is the first with each kind of finding.
const FIRST_SAMPLES: u64 = 3;
const MOST_ROWS_OF_A_SAMPLE: usize = 2;

/// What one tokenizer makes of a corpus.
pub(crate) struct Stats {
    /// The name of the tokenizer, and the path of the shards if those were measured.
    pub encoding: Option<String>,
    pub shards: Option<String>,
    /// The length to which rows were cut or packed, if there is one.
    pub max_length: Option<u64>,
    pub(super) lengths: Lengths,
    /// The size of the text in UTF-8. It is `None` for shards whose tokenizer is not at hand.
    pub(super) bytes: Option<u64>,
    pub(super) findings: Findings,
    pub(super) chats: Option<ChatStats>,
    /// The tokens so far of a document that arrives in parts.
    unfinished: u64,
}

#[derive(Default)]
pub(super) struct ChatStats {
    pub conversations: u64,
    pub trained: u64,
    pub turns: ByVoice,
    pub tokens: ByVoice,
    pub samples: Vec<Shown>,
    /// Whether the rows were written already, so that their messages are not known.
    pub is_written: bool,
    hashes: FxHashSet<u64>,
}

/// The lengths of some documents, and the size of their text. The first may continue an earlier one.
#[derive(Default)]
pub(crate) struct Measured {
    pub lengths: Vec<usize>,
    pub bytes: usize,
}

impl Measured {
    /// Adds the rows of `review`. A packed row is one document, and a pair is two.
    pub fn add(&mut self, review: &Review, size: Option<&TextSize<'_>>) -> Result<()> {
        let lengths = review.sequences.iter().map(|sequence| sequence.ids.len());
        match review.kind {
            RowKind::Packed => self.lengths.push(lengths.sum()),
            _ => self.lengths.extend(lengths),
        }
        for sequence in &review.sequences {
            self.bytes += size.map_or(Ok(0), |size| size.of(&sequence.ids, &mut true))?;
        }
        Ok(())
    }
}

impl Stats {
    pub fn new(max_tokens: Option<u64>, knows_bytes: bool) -> Self {
        Self {
            encoding: None,
            shards: None,
            max_length: None,
            lengths: Lengths::new(max_tokens),
            bytes: knows_bytes.then_some(0),
            findings: Findings::default(),
            chats: None,
            unfinished: 0,
        }
    }

    /// Makes these the totals of conversations.
    pub fn of_chats(self, max_length: Option<usize>, is_written: bool) -> Self {
        let chats = Some(ChatStats { is_written, ..ChatStats::default() });
        Self { chats, max_length: max_length.map(|limit| limit as u64), ..self }
    }

    /// Unless the documents of `measured` have ended, it must have only one.
    pub fn add(&mut self, measured: &Measured, have_ended: bool) {
        self.bytes = self.bytes.map(|bytes| bytes + measured.bytes as u64);
        for &length in &measured.lengths {
            self.unfinished += length as u64;
            if have_ended {
                self.lengths.add(std::mem::take(&mut self.unfinished));
            }
        }
    }

    pub fn documents(&self) -> u64 {
        self.lengths.documents
    }

    /// Counts a record that gives no row.
    pub fn add_skipped(&mut self, cause: &str, is_dropped: bool, place: &dyn Fn() -> Place) {
        self.findings.add(if is_dropped { Kind::Dropped } else { Kind::Bad }, cause, place);
    }

    /// Counts all of `review` but its lengths. Samples need the tokenizer `bpe`.
    pub fn add_review(
        &mut self,
        review: &Review,
        bpe: Option<&CoreBPE>,
        place: &dyn Fn() -> Place,
    ) -> Result<()> {
        let Some(chats) = &mut self.chats else { return Ok(()) };
        let mut is_sample = chats.conversations < FIRST_SAMPLES;
        chats.conversations += review.hashes.len() as u64;
        chats.trained += review.trained;
        for (totals, own) in [(&mut chats.turns, review.turns), (&mut chats.tokens, review.tokens)]
        {
            totals.iter_mut().zip(own).for_each(|(total, own)| *total += own);
        }
        for &hash in &review.hashes {
            chats.hashes.try_reserve(1).map_err(|_| crate::Error::OutOfMemory)?;
            if !chats.hashes.insert(hash) {
                self.findings.add(Kind::Duplicate, "it repeats an earlier one", place);
            }
        }
        for remark in &review.remarks {
            let (kind, cause) = match remark {
                Remark::EmptyAnswer => (Kind::EmptyAnswer, "the answer has no text and no call"),
                Remark::SpecialToken(token) => (Kind::SpecialToken, &**token),
                Remark::CutInAnswer => {
                    (Kind::Cut, "the limit falls inside an answer, which loses its end token")
                }
                Remark::CutBetweenAnswers => (Kind::Cut, "the limit falls outside the answers"),
                Remark::Split => (Kind::Split, "the chat template rewrites earlier turns"),
                Remark::SameSides => (Kind::SameSides, "both sides have the same ids"),
                Remark::NoLabels => (Kind::NoLabels, "every label is -100"),
            };
            is_sample |= self.findings.add(kind, cause, place);
        }
        if let Some(bpe) = bpe.filter(|_| is_sample) {
            for index in 0..review.sequences.len().min(MOST_ROWS_OF_A_SAMPLE) {
                chats.samples.push(Shown::of(review, index, &place().to_string(), bpe)?);
            }
        }
        Ok(())
    }
}

/// Finds the size of the text that ids decode to, without special tokens.
pub(crate) struct TextSize<'a> {
    bpe: &'a CoreBPE,
    special: FxHashSet<u32>,
}

impl<'a> TextSize<'a> {
    pub fn new(bpe: &'a CoreBPE) -> Self {
        Self { bpe, special: bpe.special_tokens().map(|(_, id)| id).collect() }
    }

    /// Decoding the runs between special tokens is much faster than having the decoder skip them.
    pub fn of(&self, ids: &[u32], is_at_start: &mut bool) -> Result<usize> {
        let runs = ids.split(|id| self.special.contains(id));
        runs.map(|run| Ok(self.bpe.decoder().decode_part(run, is_at_start)?.len())).sum()
    }
}
