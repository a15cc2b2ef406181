//! Measures the documents of a corpus or of its shards, in constant memory.

mod lengths;
mod measure;

pub use lengths::{Bin, Lengths, Truncation};
pub use measure::{Stats, stats_of_inputs, stats_of_shards};
