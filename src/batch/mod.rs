//! Encodes many texts, or one huge text, on several threads. The ids are the same as on one thread,
//! and in the same order.

mod call;
mod encoded;
pub mod lots;
mod own_markers;
pub mod padded;
mod parallel;
pub mod plan;
mod request;

pub use call::Batch;
pub use encoded::EncodedBatch;
pub use padded::PaddedBatch;
