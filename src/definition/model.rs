//! The part of a definition that turns one piece into ids.

use bytemuck::{Pod, Zeroable};

use super::merges::Merges;
use crate::sys::array::Array;

/// The kinds of model. No match on this has a wildcard, so the compiler lists every place that a new
/// kind must answer.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Model {
    Bpe(Merges),
    WordPiece(WordPiece),
    Unigram(Unigram),
}

impl Model {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bpe(_) => "BPE",
            Self::WordPiece(_) => "WordPiece",
            Self::Unigram(_) => "Unigram",
        }
    }
}

/// As in BERT. A piece takes its longest token, again and again. If that fails anywhere, the whole
/// piece is the unknown token.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct WordPiece {
    /// What each token after a piece's first starts with, such as `##`. The tokens' bytes include it.
    pub prefix: String,
    /// A piece with more characters than this is the unknown token.
    pub max_characters: u32,
}

/// As in XLM-R and T5. A piece takes the tokens whose scores have the highest sum. If the rules have
/// byte tokens, those stand for unknown characters.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Unigram {
    /// One for each id of the model's own vocabulary.
    pub scores: Array<Score>,
    /// The score of a character that has no token.
    pub unknown_score: Score,
}

/// The bits of an `f64`, so that scores can be compared for equality.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Score(pub u64);

impl Score {
    /// No score is further from zero than this, so no sum overflows. Real ones are within 100.
    pub const LIMIT: f64 = 1e15;

    /// How far an unknown character scores below the worst token, in both libraries.
    pub const UNKNOWN_PENALTY: f64 = 10.0;

    pub fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    #[inline(always)]
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}
