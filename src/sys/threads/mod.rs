//! Runs work on several threads, and delivers the results in a fixed order.

pub mod mutex;
pub mod pool;
pub mod reorder;
pub mod tasks;
