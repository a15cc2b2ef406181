//! What only the command, the Python binding and the benchmarks need. It is no part of the API, and
//! may change in any release.

#[cfg(feature = "cli")]
mod jobs;

use std::path::Path;

use crate::batch::{Batch, EncodedBatch};
use crate::error::{Error, Result};
use crate::text::Text;
use crate::tokenizer::CoreBPE;

#[cfg(feature = "cli")]
pub use jobs::*;

pub use crate::batch::padded::{Margins, Padding};
pub use crate::decode::stream::incomplete_tail;
pub use crate::definition::byte_level::decode as bytes_of_letters;
pub use crate::error::excerpt;
pub use crate::formats::folder::FILES_OF_A_MODEL;
pub use crate::sys::atomic_file::write as write_whole;
pub use crate::sys::interrupt::interruptible;
pub use crate::sys::memory;
#[cfg(feature = "stage-timers")]
pub use crate::sys::timers::take_stage_times;

/// `error`, with the file that it happened in.
pub fn in_file(error: Error, path: &Path) -> Error {
    error.in_file(path)
}

/// [`Batch::encode`], in the memory of `spare`. The result's ids keep their spare room.
pub fn encode_reusing(
    batch: Batch<'_>,
    texts: &[Text<'_>],
    spare: Vec<u32>,
) -> Result<EncodedBatch> {
    batch.encode_reusing(texts, spare)
}

/// Shortens each row to `max_tokens`, by dropping the ids that follow its first `kept`.
pub fn cut_left(batch: &mut EncodedBatch, kept: usize, max_tokens: usize) {
    batch.cut_left(kept, max_tokens);
}

/// [`Text::to_utf8`] for a text of any length: it can be interrupted, and fails if memory runs out.
pub fn try_to_utf8<'a>(text: Text<'a>, buffer: &'a mut Vec<u8>) -> Result<&'a str> {
    text.try_to_utf8(buffer)
}

/// Whether tiktoken would give the same ids from this tokenizer's ranks, special tokens and pattern.
pub fn fits_tiktoken(bpe: &CoreBPE) -> bool {
    bpe.fits_tiktoken()
}
