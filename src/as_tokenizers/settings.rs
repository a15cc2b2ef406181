//! The inputs and the settings of one call.

use std::ops::Range;

use crate::batch::Truncation;
use crate::pipeline::policy::SpecialPolicy;
use crate::text::{Side, Text};

/// The texts of a call. Each input is one *sequence*, or a pair of them. All the first sequences come
/// before all the second ones.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    /// A text for each sequence, or for each word of each sequence.
    pub texts: &'a [Text<'a>],
    /// If the texts are words, where each sequence starts among them, and where the last one ends.
    pub word_bounds: Option<&'a [usize]>,
    /// Whether the inputs are pairs.
    pub are_pairs: bool,
}

impl Inputs<'_> {
    pub(super) fn sequences(self) -> usize {
        self.word_bounds.map_or(self.texts.len(), |bounds| bounds.len() - 1)
    }

    pub(super) fn texts_of(self, sequence: usize) -> Range<usize> {
        self.word_bounds
            .map_or(sequence..sequence + 1, |bounds| bounds[sequence]..bounds[sequence + 1])
    }
}

/// The settings of a call.
#[derive(Clone, Copy, Debug)]
pub struct CallSettings {
    /// `add_special_tokens`
    pub adds_special: bool,
    /// `encode_special_tokens`
    pub splits_special: bool,
    /// Whether what truncation cuts off makes rows of its own.
    pub overflows: bool,
    /// `truncation`
    pub limit: Option<Limit>,
    /// `padding`
    pub padding: Option<PadTo>,
}

impl CallSettings {
    pub(super) fn policy(self) -> SpecialPolicy {
        if self.splits_special { SpecialPolicy::AS_TEXT } else { SpecialPolicy::ALLOW }
    }
}

/// How rows are truncated.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The most ids in a row.
    pub max_length: usize,
    /// How many ids each window shares with the one before.
    pub stride: usize,
    /// Which sequence is cut.
    pub strategy: Truncation,
    /// Which end of it is cut off.
    pub side: Side,
}

impl Limit {
    /// The parts of a sequence of `len` ids, each of at most `width`. The first is the one that is kept.
    pub(super) fn windows(
        self,
        len: usize,
        width: usize,
    ) -> impl Iterator<Item = Range<usize>> + Clone {
        let next = move |&start: &usize| (start + width < len).then(|| start + width - self.stride);
        std::iter::successors(Some(0), next).map(move |start| {
            let end = len.min(start + width);
            if self.side == Side::Right { start..end } else { len - end..len - start }
        })
    }
}

/// How rows are padded.
#[derive(Clone, Copy, Debug)]
pub struct PadTo {
    /// The width, unless it is that of the longest row.
    pub length: Option<usize>,
    /// The width is rounded up to a multiple of this.
    pub multiple: usize,
    /// Where the padding goes.
    pub side: Side,
    /// The id of the padding.
    pub id: u32,
    /// Its type id.
    pub type_id: u32,
}
