//! Fitting text to a number of tokens, and finding each token's place in it.
//!
//! A part of a text need not encode to a part of the text's ids. So tokens only suggest where to
//! cut, and whatever is returned has been counted on its own.

mod chunks;
mod gaps;
pub mod offsets;
mod places;
mod truncate;

pub use chunks::Chunk;
pub(crate) use places::Budget;
