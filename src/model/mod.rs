//! Turns a piece into ids. Every kind of model shares the `lexicon`, which answers for a piece that is
//! one token. All other pieces go to `bpe`, `word_piece` or `unigram`.

pub mod bpe;
pub mod image;
pub mod lexicon;
pub mod perfect_hash;
pub mod segments;
mod tables;
mod trie;
mod unigram;
mod word_piece;

pub(crate) use tables::{ModelTables, Tables};

/// One thread's working memory, for each kind of model.
#[derive(Default)]
pub(crate) struct Workshop {
    pub merger: bpe::merge::Merger,
    pub segments: segments::Segments,
}
