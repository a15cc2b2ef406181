//! Turns text into pieces. Added tokens are cut out first. The text between them is normalized, and
//! then split.

pub mod added;
mod compiled;
mod cuts;
mod grammars;
mod piece;
pub mod policy;
mod regex;
mod splitter;
#[cfg(test)]
mod tests;
pub mod unicode;
pub mod window;

pub(crate) use compiled::{Pipeline, Segment};
pub(crate) use grammars::Filled;
pub(crate) use piece::{Piece, with_prefix_space};
pub(crate) use splitter::Splitter;
