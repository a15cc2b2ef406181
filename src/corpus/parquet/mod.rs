//! Parquet in and out. Kept fields go from Parquet to Parquet as Arrow, and otherwise as JSON.

mod columns;
mod conform;
mod file;
mod json;
mod long_row;
mod read;
mod write;

pub(super) use columns::Columns;
#[cfg(feature = "cli")]
pub(super) use read::read_ids;
pub(super) use read::{KeptRow, KeptRows, Rows};
pub(super) use write::Table;

/// On failure, what is wrong with a file's contents.
type Outcome<T> = Result<T, String>;
