//! Which pairs of tokens join, and in what order.

/// A vocabulary's merge order. Priority and id are the same number only in [`Merges::ByRank`].
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Merges {
    /// As in tiktoken: a piece that is a token is that token. Otherwise two neighbours join if
    /// their bytes together are a token, and a lower id goes first.
    ByRank,
    /// As in Hugging Face's tokenizers: only the listed pairs of ids join, in the listed order.
    Listed {
        pairs: Vec<[u32; 2]>,
        /// Whether a piece that is a token is that token even if merging would not reach it.
        whole_pieces_first: bool,
    },
}

impl Merges {
    pub fn whole_pieces_first(&self) -> bool {
        !matches!(self, Self::Listed { whole_pieces_first: false, .. })
    }
}
