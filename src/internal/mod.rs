//! Items that only the command, the Python binding and the benchmarks need. They are not part of
//! the public API, and may change in any release.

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

/// Adds to `error` the path of the file in which it happened.
pub fn in_file(error: Error, path: &Path) -> Error {
    error.in_file(path)
}

/// Like [`Batch::encode`], but writes the ids into the buffer `spare`. The result keeps the
/// buffer's unused capacity.
pub fn encode_reusing(
    batch: Batch<'_>,
    texts: &[Text<'_>],
    spare: Vec<u32>,
) -> Result<EncodedBatch> {
    batch.encode_reusing(texts, spare)
}

/// Truncates each row to `max_tokens` from the left, but keeps its first `kept` ids, such as a BOS.
pub fn cut_left(batch: &mut EncodedBatch, kept: usize, max_tokens: usize) {
    batch.cut_left(kept, max_tokens);
}

/// Like [`Text::to_utf8`], but suits a text of any length. It can be interrupted, and it returns an
/// error if memory runs out.
pub fn try_to_utf8<'a>(text: Text<'a>, buffer: &'a mut Vec<u8>) -> Result<&'a str> {
    text.try_to_utf8(buffer)
}

/// Whether tiktoken would give the same ids from the ranks, special tokens and pattern of `bpe`.
pub fn fits_tiktoken(bpe: &CoreBPE) -> bool {
    bpe.fits_tiktoken()
}
