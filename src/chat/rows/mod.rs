//! Turns the rows of a data set into rows for training.

#[cfg(feature = "parquet")]
pub(crate) mod arrow;
mod columns;
mod layouts;
mod mapper;
mod messages;
mod packing;

pub use columns::{Column, TrainingRows};
pub use layouts::Layout;
pub use mapper::{ChatMapper, NoLabels, Overflow};
