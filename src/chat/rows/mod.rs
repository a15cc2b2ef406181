//! Turns the rows of a data set into rows for training.

#[cfg(feature = "parquet")]
pub(crate) mod arrow;
mod changes;
#[cfg(feature = "parquet")]
pub(crate) mod classes;
pub(crate) mod columns;
pub(crate) mod labeller;
mod mapper;
pub(crate) mod misfit;
pub(crate) mod packing;
#[cfg(feature = "cli")]
pub(crate) mod review;
#[cfg(feature = "parquet")]
pub(crate) mod table;
mod variants;
mod written;

pub use changes::Changes;
pub use columns::{Column, TrainingRows};
pub use mapper::ChatMapper;
