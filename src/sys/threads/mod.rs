//! Work on several threads, with results in a fixed order.

pub mod mutex;
pub mod pool;
pub mod reorder;
pub mod tasks;
