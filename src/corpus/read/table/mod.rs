//! Reads the formats whose columns have types: Parquet and Arrow.

mod arrow_file;
mod batches;
#[cfg(feature = "cli")]
pub mod id_column;
mod parquet_file;
mod row_groups;
mod rows;
pub mod schemas;
mod select;
mod types;

pub(crate) use rows::TableRows;
