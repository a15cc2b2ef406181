//! Turns the rows of a data set into rows for training.

#[cfg(feature = "parquet")]
pub(crate) mod arrow;
pub(crate) mod columns;
pub(crate) mod labeller;
pub(crate) mod layouts;
mod mapper;
mod messages;
pub(crate) mod misfit;
pub(crate) mod packing;
mod variants;

pub use columns::{Column, TrainingRows};
pub use mapper::ChatMapper;
