//! Opens an input as a stream of bytes, and tells what it holds. Nothing here knows about records.

pub mod compression;
pub mod detection;
mod gzip;
mod line_ends;
pub mod pump;
mod refusals;
mod source;
pub mod stream;
mod utf16;

pub(crate) use source::{Shape, Source};
