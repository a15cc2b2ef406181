//! Which pairs of tokens merge, and in what order.

use crate::sys::array::Array;

/// A vocabulary's merge order. With [`Merges::ByRank`], a token's id is also its merge priority.
/// Otherwise the two are unrelated.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Merges {
    /// As in tiktoken. If a whole piece is in the vocabulary, it encodes as that one token.
    /// Otherwise, two adjacent tokens merge if their joined bytes are a token. The merge that gives
    /// the lowest id goes first.
    ByRank,
    /// As in Hugging Face's tokenizers. Only the listed pairs of ids merge, and earlier pairs go
    /// first.
    Listed {
        pairs: Array<[u32; 2]>,
        /// Whether a piece that is in the vocabulary encodes as that one token, even if merging
        /// would not produce it. `tokenizer.json` calls this `ignore_merges`.
        whole_pieces_first: bool,
    },
    /// As in sentencepiece. Two adjacent parts merge if their joined bytes are a token. The token
    /// with the lowest priority number goes first. Several tokens may have the same number, and
    /// then the leftmost goes first. This list has the number for each id.
    ByScore(Array<u32>),
}

impl Merges {
    pub fn whole_pieces_first(&self) -> bool {
        matches!(self, Self::ByRank | Self::Listed { whole_pieces_first: true, .. })
    }
}
