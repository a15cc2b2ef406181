//! Pieces to symbols, quickly. The result always equals [`crate::bpe::plain::merge`]'s.
//!
//! Long pieces rest on one fact: a sequence of tokens is the encoding of its bytes exactly when
//! each adjacent pair of them is the encoding of its own. So if the encodings of two overlapping
//! stretches have a token in common, at the same place, they can be spliced at that token.

mod lanes;
pub mod long;
mod merger;
mod start;
#[cfg(test)]
mod tests;

pub(crate) use merger::Merger;
