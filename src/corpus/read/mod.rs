//! Reads files into documents. One thread at a time unpacks a file, and cuts it into blocks of whole
//! records. Any thread then parses a block into [`Documents`].

mod array;
mod block;
mod compression;
mod conversations;
mod csv;
mod detection;
mod documents;
mod framing;
mod gzip;
mod json;
mod line_ends;
mod nesting;
mod parser;
mod pass;
mod pump;
mod reader;
mod separator;
pub mod source;
pub mod stream;
#[cfg(feature = "parquet")]
pub mod table;
mod utf16;

pub(crate) use block::{BLOCK_BYTES, Block, Doubt, PartSum, Progress};
pub(crate) use documents::{Documents, Kept, Skipped};
pub(crate) use json::may_have_field;
pub(crate) use parser::Parser;
pub(crate) use pass::Pass;
pub(crate) use reader::Reader;
