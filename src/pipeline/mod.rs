//! Turns text into pieces. Added tokens are cut out first. The text between them is normalized, and
//! then split.

pub mod added;
mod alignment;
mod bert;
mod cuts;
pub mod gate;
mod grammars;
mod mapping;
mod normalizer;
mod pipeline;
pub mod policy;
mod regex;
mod seams;
mod splitter;
mod stretch;
#[cfg(test)]
mod tests;
pub mod unicode;
pub mod window;
mod words;

pub(crate) use alignment::Anchoring;
pub(crate) use grammars::Filled;
pub(crate) use grammars::recognize::means_the_same_in_tiktoken;
pub(crate) use pipeline::{Pipeline, Segment};
pub(crate) use regex::split_alike;
pub(crate) use splitter::Finish;
pub(crate) use stretch::{Origin, Placement, Stretch};
pub(crate) use words::WordFiller;
