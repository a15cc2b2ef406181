//! Encodes many texts, or one huge text, on several threads. The ids are the same as on one thread,
//! and in the same order.

mod batch;
mod encoded_batch;
pub mod lots;
mod own_markers;
pub mod padded;
pub mod pairs;
mod parallel;
pub mod plan;
mod settings;

pub use batch::Batch;
pub use encoded_batch::{EncodedBatch, EncodedRows};
pub use padded::PaddedBatch;
pub use pairs::{EncodedPairs, Truncation};
