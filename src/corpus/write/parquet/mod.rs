//! Writes Parquet shards.

mod long_row;
mod table;

pub(crate) use table::Table;
