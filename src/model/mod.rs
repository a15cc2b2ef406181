//! Turns a piece into ids. Every kind of model shares the `lexicon`, which answers for a piece that is
//! one token. Each kind has a folder of its own for all other pieces.

pub mod bpe;
pub mod image;
pub mod lexicon;
pub mod perfect_hash;
mod tables;

pub(crate) use tables::{ModelTables, Tables};
