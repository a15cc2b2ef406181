//! Encoding and decoding.

use super::CoreBPE;
use crate::batch::plan::PARALLEL_FROM;
use crate::batch::{Batch, EncodedBatch};
use crate::encode::Encoder;
use crate::error::Result;
use crate::policy::{AS_TEXT, SpecialPolicy};
use crate::text::Text;
use crate::{decode, memory};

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
        let mut ids = Vec::new();
        self.encode_into(text, policy, &mut ids)?;
        Ok(ids)
    }

    /// Appends the ids of `text` to `ids`, on the calling thread. Reusing one vector saves many
    /// small calls an allocation each. After an error, `ids` is as it was.
    pub fn encode_into(
        &self,
        text: &str,
        policy: &SpecialPolicy,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        self.model.added.check(policy)?;
        let len = ids.len();
        let encode = |encoder: &mut Encoder| self.model.encode(encoder, text, policy, ids);
        Encoder::with(&self.model, self.cache_bytes, encode).inspect_err(|_| ids.truncate(len))
    }

    /// The length of [`Self::encode_ordinary`]'s result, without storing it.
    pub fn count(&self, text: &str) -> Result<usize> {
        self.batch().count_one(text.into())
    }

    /// [`Self::count`], or `None` as soon as it is plain that there are more than `limit` tokens.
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

    /// Starts a batch call with more options.
    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self)
    }

    /// The text of `ids`. It is an error if they end inside a character.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.model.decode(ids)
    }

    /// The bytes of `ids`, which need not be UTF-8.
    pub fn decode_bytes(&self, ids: &[u32]) -> Result<Vec<u8>> {
        self.model.decode_bytes(ids)
    }

    /// [`Self::decode`] for each row, on [several threads](Self::with_threads).
    pub fn decode_batch(&self, rows: &[impl AsRef<[u32]>]) -> Result<Vec<String>> {
        let rows = memory::collect(rows.iter().map(AsRef::as_ref))?;
        decode::each_row(&rows, self.threads, |ids| self.decode(ids))
    }

    /// [`Self::decode_bytes`] for each row, on [several threads](Self::with_threads).
    pub fn decode_bytes_batch(&self, rows: &[impl AsRef<[u32]>]) -> Result<Vec<Vec<u8>>> {
        let rows = memory::collect(rows.iter().map(AsRef::as_ref))?;
        decode::each_row(&rows, self.threads, |ids| self.decode_bytes(ids))
    }
}

fn borrowed(texts: &[impl AsRef<str>]) -> Result<Vec<Text<'_>>> {
    memory::collect(texts.iter().map(Text::from))
}
