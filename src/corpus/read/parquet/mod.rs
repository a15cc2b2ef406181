//! Reads Parquet files.

mod file;
#[cfg(feature = "cli")]
pub mod id_column;
mod rows;
pub mod schemas;

pub(crate) use rows::Rows;
