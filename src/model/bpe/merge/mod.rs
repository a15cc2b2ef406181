//! The fast merge, from pieces to symbols. Its result always equals that of
//! [`crate::model::bpe::plain::merge`].
//!
//! A long piece is merged in overlapping stretches, which relies on one fact. A sequence of tokens
//! is the encoding of its bytes if and only if every adjacent pair of tokens is the encoding of
//! that pair's bytes. So if the encodings of two overlapping stretches have the same token at the
//! same position, they can be spliced at that token.

mod lanes;
pub mod long;
mod merger;
mod seams;
mod start;
#[cfg(test)]
mod tests;

pub(crate) use merger::Merger;
