//! Kept fields as Arrow columns, for Parquet shards. They go from Parquet to Parquet as Arrow, and
//! otherwise as JSON.

pub mod conform;
pub mod json;
mod rows;
mod types;

pub(crate) use rows::{KeptRow, KeptRows};
pub(crate) use types::Columns;
