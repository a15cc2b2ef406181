//! Writes Parquet shards.

mod group;
mod long_row;
mod table;

pub(crate) use table::Table;
