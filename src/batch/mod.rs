//! Encoding many texts, or one huge one, on several threads.

mod call;
mod encoded;
mod lots;
pub mod padded;
mod plan;
mod request;

pub use call::Batch;
pub use encoded::EncodedBatch;
pub use padded::PaddedBatch;
