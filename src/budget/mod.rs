//! Fits text to a token limit.
//!
//! The ids of a substring need not be a slice of the whole text's ids. So token boundaries only
//! suggest where to cut. Every substring that is returned has been counted as if alone.

mod ahead;
mod boundaries;
mod budget;
mod chunker;
mod chunks;
mod gaps;
mod markdown;
mod truncate;

pub use boundaries::Boundary;
pub(crate) use budget::Budget;
pub use chunker::Chunker;
pub use chunks::Chunk;
