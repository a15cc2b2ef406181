//! Reviews one row of a data set: what it will train, and what is odd about it. An audit adds these up.

use std::hash::{Hash, Hasher};

use aho_corasick::{AhoCorasick, MatchKind};
use twox_hash::XxHash64;

use super::changes::Changes;
use super::columns::RowKind;
use super::labeller::{Buffers, Labeller};
use super::misfit::Misfit;
use super::written::{self, Written};
use crate::chat::data::Data;
use crate::chat::labels::{IGNORED, Labelled};
use crate::chat::message::{Content, Message, Role, split_thought};
use crate::chat::read::layouts::Sample;
use crate::chat::roles::Voice;
use crate::error::{Result, refused, unless_refused};

/// A count for each [`Voice`].
pub(crate) type ByVoice = [u64; Voice::Template as usize + 1];

/// Something odd about a conversation that still gives rows.
#[derive(Clone, PartialEq)]
pub(crate) enum Remark {
    EmptyAnswer,
    /// A message spells this special token.
    SpecialToken(String),
    CutInAnswer,
    CutBetweenAnswers,
    Split,
    NoLabels,
    /// The two sides of a pair have the same ids.
    SameSides,
}

pub(crate) struct Review {
    pub kind: RowKind,
    /// The rows of a conversation, both sides of a pair, or the conversations in a packed row.
    pub sequences: Vec<Labelled>,
    pub verdict: Option<bool>,
    pub changes: Changes,
    /// One for each conversation or pair. Two are equal if they have the same texts and the same rows.
    pub hashes: Vec<u64>,
    /// How many messages and how many tokens each voice has. A row that was written does not say.
    pub turns: ByVoice,
    pub tokens: ByVoice,
    pub trained: u64,
    pub remarks: Vec<Remark>,
}

pub(crate) struct Reviewer {
    pub labeller: Labeller,
    special_tokens: AhoCorasick,
    stop_ids: Vec<u32>,
}

impl Reviewer {
    pub fn new(labeller: &Labeller) -> Result<Self> {
        let (chat, is_written) = (&labeller.chat, labeller.options.is_written);
        let guarded = if is_written { Vec::new() } else { chat.guarded_tokens()? };
        let special_tokens =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(guarded);
        Ok(Self {
            labeller: Labeller { finds_voices: true, ..labeller.clone() },
            special_tokens: special_tokens.map_err(|cause| refused(cause.to_string()))?,
            stop_ids: unless_refused(chat.stop_ids())?.unwrap_or_default(),
        })
    }

    pub fn review(
        &self,
        row: Data<'_>,
        kind: RowKind,
        buffers: &mut Buffers,
    ) -> Result<Result<Review, Misfit>> {
        if self.labeller.options.is_written {
            let mut review = Review::of(written::read(&row)?, XxHash64::default());
            let is_idle = |sequence: &&Labelled| trained_in(sequence) == 0;
            review
                .remarks
                .extend(review.sequences.iter().filter(is_idle).map(|_| Remark::NoLabels));
            return Ok(Ok(review));
        }
        let (mut texts, mut turns, mut remarks) =
            (XxHash64::default(), ByVoice::default(), Vec::new());
        let see = |Sample { messages, prompt_len }: &Sample<'_>| {
            // Both sides of a pair have its prompt, which is remarked on once.
            let seen = if turns == ByVoice::default() { 0 } else { *prompt_len };
            for (index, message) in messages.iter().enumerate() {
                turns[voice_of(message) as usize] += 1;
                message.content.texts().for_each(|text| text.hash(&mut texts));
                remarks.extend(
                    (index >= *prompt_len && is_empty_answer(message))
                        .then_some(Remark::EmptyAnswer),
                );
                remarks.extend(
                    self.special_token_in(message)
                        .filter(|_| index >= seen)
                        .map(Remark::SpecialToken),
                );
            }
        };
        Ok(self.labeller.label(row, kind, buffers, see)?.map(|made| {
            remarks.extend((made.changes.split > 0).then_some(Remark::Split));
            remarks.extend((made.changes.cut > 0).then(|| self.kind_of_cut(made.labelled)));
            let rows = Written { kind, sequences: made.labelled.into(), verdict: made.verdict };
            let mut review = Review { changes: made.changes, turns, ..Review::of(rows, texts) };
            review.remarks.append(&mut remarks);
            review
        }))
    }

    /// The first special token that `message` spells.
    fn special_token_in(&self, message: &Message<'_>) -> Option<String> {
        let found = std::cell::OnceCell::new();
        let find = |text: &str| {
            self.special_tokens
                .find(text)
                .map(|at| found.get_or_init(|| text[at.range()].to_owned()))
                .is_some()
        };
        let in_value = matches!(&message.content, Content::Value(value) if value.has_text(&find));
        let _ = in_value
            || message.content.texts().chain(message.reasoning.as_deref()).any(find)
            || message.calls.iter().any(|call| call.arguments.has_text(&find));
        found.into_inner()
    }

    fn kind_of_cut(&self, rows: &[Labelled]) -> Remark {
        let is_open = |row: &Labelled| {
            Some(row.ids.len()) == self.labeller.options.max_length
                && row
                    .labels
                    .last()
                    .is_some_and(|&id| id != IGNORED && !self.stop_ids.contains(&(id as u32)))
        };
        if rows.iter().any(is_open) { Remark::CutInAnswer } else { Remark::CutBetweenAnswers }
    }
}

impl Review {
    /// `texts` has hashed the conversation's texts, some of which may have been cut off.
    fn of(Written { kind, sequences, verdict }: Written, texts: XxHash64) -> Self {
        let together = if kind == RowKind::Packed { 1 } else { sequences.len().max(1) };
        let hash = |sequences: &[Labelled]| {
            let mut hasher = texts.clone();
            sequences.iter().for_each(|one| (&one.ids, &one.labels, verdict).hash(&mut hasher));
            hasher.finish()
        };
        let has_same_sides = kind == RowKind::Pair && sequences[0].ids == sequences[1].ids;
        let mut tokens = ByVoice::default();
        for run in sequences.iter().flat_map(|sequence| sequence.voices.chunk_by(Voice::eq)) {
            tokens[run[0] as usize] += run.len() as u64;
        }
        Self {
            hashes: sequences.chunks(together).map(hash).collect(),
            trained: sequences.iter().map(trained_in).sum::<usize>() as u64,
            kind,
            sequences,
            verdict,
            changes: Changes::default(),
            turns: ByVoice::default(),
            tokens,
            remarks: Vec::from_iter(has_same_sides.then_some(Remark::SameSides)),
        }
    }
}

pub(crate) fn trained_in(sequence: &Labelled) -> usize {
    sequence.labels.iter().filter(|&&label| label != IGNORED).count()
}

fn voice_of(message: &Message<'_>) -> Voice {
    match message.role {
        Role::System | Role::Developer => Voice::System,
        Role::User => Voice::User,
        Role::Assistant => Voice::Assistant,
        Role::Tool => Voice::Tool,
        Role::Other(_) => Voice::Other,
    }
}

fn is_empty_answer(message: &Message<'_>) -> bool {
    let is_blank = match &message.content {
        Content::Absent => true,
        Content::Text(text) => {
            split_thought(text).map_or(&**text, |(_, rest)| rest).trim().is_empty()
        }
        Content::Parts(parts) => {
            message.content.texts().filter(|text| text.trim().is_empty()).count() == parts.len()
        }
        Content::Value(_) => false,
    };
    message.role == Role::Assistant && !message.is_masked && message.calls.is_empty() && is_blank
}
