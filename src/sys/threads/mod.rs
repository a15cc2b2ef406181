//! Runs work on several threads, and delivers the results in a fixed order.

#[cfg(feature = "corpus")]
pub mod chores;
pub mod each;
pub mod mutex;
pub mod pool;
mod reorder;
pub mod share;
pub mod tasks;
