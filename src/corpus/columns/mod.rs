//! Turns the kept fields (those named in `Options::keep`) into Arrow columns for Parquet shards.
//! From Parquet or Arrow to a Parquet shard, they travel as Arrow arrays. In every other case they
//! travel as JSON text.

pub mod conform;
mod dictionaries;
pub mod json;
mod rows;
mod types;

pub(crate) use rows::{KeptRow, KeptRows};
pub(crate) use types::Columns;
