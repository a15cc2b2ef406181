//! Parquet in and out. Kept fields pass between the two as JSON, whatever they came from.

mod columns;
mod read;
mod write;

pub(super) use columns::Columns;
pub(super) use read::Rows;
#[cfg(feature = "cli")]
pub(super) use read::read_ids;
pub(super) use write::Table;
