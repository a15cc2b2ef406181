//! Items that only the command, the Python binding and the benchmarks need. They are not part of
//! the public API, and may change in any release.

use std::ops::Range;
use std::path::Path;

use crate::align::as_tokenizers;
use crate::batch::{Batch, EncodedBatch};
use crate::decode::Decoder;
use crate::engine::registry::Caching;
use crate::error::{Error, Result};
use crate::export::rank_file;
use crate::formats::release::Release;
use crate::formats::{self, LoadRequest};
use crate::pipeline::policy::SpecialPolicy;
use crate::text::{Side, Text};
use crate::tokenizer::{CoreBPE, Trainer};

#[cfg(feature = "chat")]
pub use crate::chat::data::{too_deep, too_large};
#[cfg(feature = "parquet")]
pub use crate::chat::rows::table::ChatTable;
pub use crate::error::naming::{Mention, Naming};

pub use crate::align::as_tokenizers::{OffsetSettings, Trim};
pub use crate::batch::padded::{Margins, Padding};
pub use crate::decode::stream::incomplete_tail;
pub use crate::definition::byte_level::decode as bytes_of_letters;
pub use crate::engine::table_cache::{CacheFolder, Usage};
pub use crate::error::excerpt;
pub use crate::formats::folder::{MORE_TEMPLATES, ModelFiles, Need, Repository};
pub use crate::formats::hub_cache::CachedModel;
pub use crate::formats::openai_models;
pub use crate::sys::atomic_file::write as write_whole;
pub use crate::sys::interrupt::interruptible;
pub use crate::sys::memory;
pub use crate::sys::threads::each::map as map_on_threads;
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

/// The offsets that tokenizers gives the tokens of `text`, or `None` if only that library can tell.
pub fn offsets_as_tokenizers(
    bpe: &CoreBPE,
    text: &str,
    settings: OffsetSettings<'_>,
) -> Result<Option<Vec<Range<usize>>>> {
    as_tokenizers::offsets(bpe.runner(), text, settings)
}

/// Like [`Text::to_utf8`], but suits a text of any length. It can be interrupted, and it returns an
/// error if memory runs out.
pub fn try_to_utf8<'a>(text: Text<'a>, buffer: &'a mut Vec<u8>) -> Result<&'a str> {
    text.try_to_utf8(buffer)
}

/// Whether tiktoken would give the same ids from the ranks, special tokens and pattern of `bpe`.
pub fn fits_tiktoken(bpe: &CoreBPE) -> bool {
    rank_file::fits_tiktoken(&bpe.runner().engine.definition)
}

/// Whether `bpe` changes a text before it splits it.
pub fn normalizes(bpe: &CoreBPE) -> bool {
    bpe.normalizes()
}

/// Whether `bpe` has SentencePiece's byte tokens. If so, [`Decoder::decode_lossy`] differs from
/// decoding the bytes with replacement.
pub fn has_byte_tokens(bpe: &CoreBPE) -> bool {
    bpe.has_byte_tokens()
}

/// Like [`CoreBPE::new`], but the result normalizes text as `original` does, and its tables are cached.
pub fn new_like(
    original: Option<&CoreBPE>,
    ranks: impl IntoIterator<Item = (impl AsRef<[u8]>, u32)>,
    special_tokens: impl IntoIterator<Item = (String, u32)>,
    pattern: &str,
) -> Result<CoreBPE> {
    CoreBPE::new_like(original, ranks, special_tokens, pattern)
}

/// Decodes the next ids of a text. `is_at_start` must be true for the first part, and is updated
/// for the next.
pub fn decode_part(decoder: Decoder<'_>, ids: &[u32], is_at_start: &mut bool) -> Result<Vec<u8>> {
    decoder.decode_part(ids, is_at_start)
}

/// Loads a model from its files, as [`CoreBPE::from_file`] does from its folder.
pub fn load_model(files: &ModelFiles) -> Result<CoreBPE> {
    CoreBPE::from_request(LoadRequest::Model(files), Caching::OnDisk)
}

/// The files of a model's folder, or of the model that has the file `path`.
pub fn model_files(path: &Path) -> Result<ModelFiles> {
    ModelFiles::at(path)
}

/// Each tokenizer that an earlier release may have made of `files`, to decode the shards that it wrote.
pub fn load_as_earlier(files: &ModelFiles) -> impl Iterator<Item = CoreBPE> + use<> {
    let load = |files| formats::read_model(&files, Release::Earlier, &Default::default());
    files.as_read_earlier().into_iter().flat_map(load).flat_map(CoreBPE::from_contents)
}

/// Loads a tokenizer that transformers holds, from the contents of its file and its settings in JSON.
pub fn load_live(tokenizer: &[u8], config: &[u8]) -> Result<CoreBPE> {
    CoreBPE::from_request(LoadRequest::Live { tokenizer, config }, Caching::OnDisk)
}

/// Like [`CoreBPE::truncate`], but the limit includes the tokens that the model adds.
pub fn truncate_for_model<'a>(
    bpe: &CoreBPE,
    text: &'a str,
    max_tokens: usize,
    side: Side,
    policy: &SpecialPolicy,
) -> Result<&'a str> {
    bpe.truncate_for_model(text, max_tokens, side, policy)
}

/// The start of an error message, if `bpe` has no end token because several could be that.
pub fn doubt_about_end(bpe: &CoreBPE) -> Option<String> {
    bpe.runner().engine.doubt_about_end()
}

/// The pattern with which tiktoken would split text as `bpe` does, once that is in its normal form.
pub fn tiktoken_pattern(bpe: &CoreBPE) -> Result<String> {
    rank_file::tiktoken_pattern(bpe.runner().engine)
}

/// The ranks with which tiktoken would merge as `bpe` does.
pub fn tiktoken_ranks(bpe: &CoreBPE) -> Result<Vec<(Vec<u8>, u32)>> {
    let ranks = rank_file::tiktoken_ranks(bpe.runner().engine)?;
    Ok(ranks.listed().into_iter().map(|(rank, token)| (token.to_vec(), rank)).collect())
}

/// The text and id of every added token, special or not.
pub fn added_tokens(bpe: &CoreBPE) -> impl Iterator<Item = (&str, u32)> {
    bpe.runner().engine.definition.rules.added.iter().map(|token| (&*token.text, token.id))
}

/// Like [`Trainer::feed`], for one lot of borrowed texts.
pub fn feed_lot(trainer: &Trainer, texts: &[Text<'_>]) -> Result<()> {
    trainer.feed_lot(texts)
}

/// Like [`Job::new`](crate::corpus::Job::new), but `naming` decides how messages spell each option.
#[cfg(feature = "corpus")]
pub fn new_job(
    bpe: &CoreBPE,
    inputs: &[std::path::PathBuf],
    options: crate::corpus::Options,
    naming: Naming,
) -> Result<crate::corpus::Job> {
    crate::corpus::Job::named_by(naming, bpe, inputs, options)
}
