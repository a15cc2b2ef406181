//! The methods of [`CoreBPE`] that encode text or count its tokens. The ids are the same whether a
//! text is encoded alone or in a batch.

use super::core_bpe::CoreBPE;
use crate::batch::{Batch, EncodedBatch};
use crate::engine::open_end::OpenEnd;
use crate::error::Result;
use crate::pipeline::policy::{AS_TEXT, SpecialPolicy};
use crate::sys::memory;
use crate::sys::threads::pool::PARALLEL_FROM;
use crate::text::Text;

impl CoreBPE {
    /// The ids of `text`, in which special tokens are ordinary text. A huge text is encoded on
    /// [several threads](Self::with_threads).
    pub fn encode_ordinary(&self, text: &str) -> Result<Vec<u32>> {
        self.encode(text, &AS_TEXT)
    }

    /// The ids of `text`, with special tokens treated as `policy` says.
    pub fn encode(&self, text: &str, policy: &SpecialPolicy) -> Result<Vec<u32>> {
        if text.len() >= PARALLEL_FROM {
            return self.batch().special(policy).encode_one(text.into());
        }
        self.runner().encode(text, policy)
    }

    /// Appends the ids of `text` to `ids`, on the calling thread. To encode many short texts, reuse
    /// one vector and save an allocation on each call. An error leaves `ids` unchanged.
    pub fn encode_into(
        &self,
        text: &str,
        policy: &SpecialPolicy,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        self.runner().encode_into(text, policy, ids)
    }

    /// The number of ids that [`Self::encode_ordinary`] would return. The ids are not stored.
    pub fn count(&self, text: &str) -> Result<usize> {
        self.batch().count_one(text.into())
    }

    /// Like [`Self::count`], but stops early and returns `None` if there are more than `limit`
    /// tokens.
    pub fn count_up_to(&self, text: &str, limit: usize) -> Result<Option<usize>> {
        let count = self.batch().max_tokens(limit.saturating_add(1)).count_one(text.into())?;
        Ok((count <= limit).then_some(count))
    }

    /// [`Self::encode_ordinary`] for each text, on [several threads](Self::with_threads).
    pub fn encode_ordinary_batch(&self, texts: &[impl AsRef<str>]) -> Result<EncodedBatch> {
        self.encode_batch(texts, &AS_TEXT)
    }

    /// [`Self::encode`] for each text, on [several threads](Self::with_threads).
    pub fn encode_batch(
        &self,
        texts: &[impl AsRef<str>],
        policy: &SpecialPolicy,
    ) -> Result<EncodedBatch> {
        self.batch().special(policy).encode(&borrowed(texts)?)
    }

    /// [`Self::count`] for each text, on [several threads](Self::with_threads).
    pub fn count_batch(&self, texts: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        self.batch().count(&borrowed(texts)?)
    }

    /// Returns a [`Batch`], which has more options and can take texts from any iterator.
    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self.runner(), self.threads)
    }

    /// The ids of `piece` taken whole, with no splitting and no special tokens.
    pub fn encode_piece(&self, piece: &[u8]) -> Result<Vec<u32>> {
        self.engine.encode_piece_plainly(piece)
    }

    /// Encodes bytes that need not be valid UTF-8. The text before the first invalid byte is split
    /// as usual, up to its last word. That word and all the remaining bytes are merged as one
    /// piece.
    pub fn encode_bytes(&self, bytes: &[u8]) -> Result<Vec<u32>> {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let ids = self.encode_ordinary(valid)?;
        match &bytes[valid.len()..] {
            [] => Ok(ids),
            rest => OpenEnd::of(&self.engine, valid, &AS_TEXT, ids)?.close(&self.engine, rest),
        }
    }

    /// Encodes a text that may be continued, such as a prompt that stops inside a word.
    ///
    /// Returns the stable ids and the possible completions. The stable ids are those that more text
    /// could not change. A completion is the shortest run of ids that covers the rest of `text`,
    /// given some continuation.
    pub fn encode_with_unstable(
        &self,
        text: &str,
        policy: &SpecialPolicy,
    ) -> Result<(Vec<u32>, Vec<Vec<u32>>)> {
        let end = OpenEnd::of(&self.engine, text, policy, self.encode(text, policy)?)?;
        let completions = end.completions(self.runner())?;
        Ok((end.stable, completions))
    }

    /// The first offset at which `text` can be cut without changing its ids, for any of `all`. The
    /// cut is also safe if `text` is part of a longer text.
    #[cfg(feature = "corpus")]
    pub(crate) fn find_shared_cut(all: &[Self], text: &str) -> Option<usize> {
        Text::from(text).find_between(0..text.len(), |adjacent| {
            all.iter().all(|bpe| bpe.engine.pipeline.can_cut(adjacent))
        })
    }
}

fn borrowed(texts: &[impl AsRef<str>]) -> Result<Vec<Text<'_>>> {
    memory::collect(texts.iter().map(Text::from))
}
