//! Decodes ids to bytes or text: all at once, in batches, or one id at a time.

mod decoder;
mod gather;
mod mend;
mod stops;
pub mod stream;
mod surface;
mod words;

pub use decoder::Decoder;
pub use stream::DecodeStream;
