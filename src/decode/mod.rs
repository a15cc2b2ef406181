//! Ids to bytes and text.

mod decoder;
mod gather;
mod rows;
pub mod stream;

pub use decoder::Decoder;
pub use stream::DecodeStream;
