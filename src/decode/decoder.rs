//! [`Decoder`], which decodes ids with options. A position in an error is an index into the
//! caller's ids, even if some of them were skipped.

use std::borrow::Cow;

use super::gather::append_bytes;
use super::rows::each_row;
use crate::definition::tokens::MANY_BYTES_PER_TOKEN;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::sys::{interrupt, memory};

/// Decodes ids, and can skip some. Make one with [`CoreBPE::decoder`](crate::CoreBPE::decoder).
///
/// ```
/// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
/// let decoder = bpe.decoder().skip_special(true).skip_id(u32::MAX);
/// assert_eq!(decoder.decode(&[u32::MAX, 15339, 100257])?, "hello");
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Decoder<'a> {
    engine: &'a Engine,
    threads: usize,
    skips_special: bool,
    skipped_id: Option<u32>,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(engine: &'a Engine, threads: usize) -> Self {
        Self { engine, threads, skips_special: false, skipped_id: None }
    }

    /// Sets whether to skip special tokens. By default they decode to their text.
    pub fn skip_special(self, skips_special: bool) -> Self {
        Self { skips_special, ..self }
    }

    /// Skips every occurrence of `id`, such as a padding id. It need not be in the vocabulary.
    pub fn skip_id(self, id: u32) -> Self {
        Self { skipped_id: Some(id), ..self }
    }

    /// The bytes of `ids`, which need not be UTF-8.
    pub fn decode_bytes(self, ids: &[u32]) -> Result<Vec<u8>> {
        let ids = self.without_skipped(ids)?;
        // The capacity is only an estimate. If it cannot be allocated, the real result may still
        // fit, so go on with an empty vector.
        let mut bytes = memory::with_capacity(ids.len() * MANY_BYTES_PER_TOKEN).unwrap_or_default();
        append_bytes(self.engine, &ids, &mut bytes).map(|()| bytes)
    }

    /// The text of `ids`. It is an error if they hold only part of a character.
    pub fn decode(self, ids: &[u32]) -> Result<String> {
        String::from_utf8(self.decode_bytes(ids)?).map_err(|error| {
            let mut end = 0;
            let position = ids.iter().position(|&id| {
                end += self.len_of(id);
                end > error.utf8_error().valid_up_to()
            });
            Error::InvalidUtf8 { position: position.unwrap_or(0) }
        })
    }

    /// The text of `ids`, with U+FFFD where they hold only part of a character.
    pub fn decode_lossy(self, ids: &[u32]) -> Result<String> {
        let text = String::from_utf8(self.decode_bytes(ids)?);
        Ok(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    /// Like [`Self::decode`], but also returns each id's byte offset in the text. If an id starts
    /// in the middle of a character, its offset is the start of that character.
    pub fn decode_with_offsets(self, ids: &[u32]) -> Result<(String, Vec<usize>)> {
        let (text, mut offsets, mut at) = (self.decode(ids)?, memory::with_capacity(ids.len())?, 0);
        for (step, &id) in ids.iter().enumerate() {
            interrupt::poll_at(step)?;
            offsets.push(text.floor_char_boundary(at));
            at += self.len_of(id);
        }
        Ok((text, offsets))
    }

    /// [`Self::decode_bytes`] for each row, on [several threads](crate::CoreBPE::with_threads).
    pub fn decode_bytes_batch(
        self,
        rows: impl IntoIterator<Item: AsRef<[u32]>>,
    ) -> Result<Vec<Vec<u8>>> {
        each_row(rows, self.threads, |ids| self.decode_bytes(ids))
    }

    /// [`Self::decode`] for each row, on [several threads](crate::CoreBPE::with_threads).
    pub fn decode_batch(self, rows: impl IntoIterator<Item: AsRef<[u32]>>) -> Result<Vec<String>> {
        each_row(rows, self.threads, |ids| self.decode(ids))
    }

    /// [`Self::decode_lossy`] for each row, on [several threads](crate::CoreBPE::with_threads).
    pub fn decode_lossy_batch(
        self,
        rows: impl IntoIterator<Item: AsRef<[u32]>>,
    ) -> Result<Vec<String>> {
        each_row(rows, self.threads, |ids| self.decode_lossy(ids))
    }

    /// The bytes of `id`, which are empty if it is skipped. `position` is used only in the error
    /// for an unknown id.
    pub(crate) fn bytes_of(self, id: u32, position: usize) -> Result<&'a [u8]> {
        if self.skipped_id == Some(id) || self.skips_special && self.engine.is_special(id) {
            return Ok(&[]);
        }
        self.engine.token_bytes(id).ok_or(Error::UnknownId { id, position })
    }

    fn len_of(self, id: u32) -> usize {
        self.bytes_of(id, 0).map_or(0, <[u8]>::len)
    }

    /// Removes the skipped ids. This also reports unknown ids, because removing ids shifts the
    /// positions, and the error must give the position in the caller's slice.
    fn without_skipped(self, ids: &[u32]) -> Result<Cow<'_, [u32]>> {
        if !self.skips_special && self.skipped_id.is_none() {
            return Ok(ids.into());
        }
        let mut kept = memory::with_capacity(ids.len())?;
        for (position, &id) in ids.iter().enumerate() {
            interrupt::poll_at(position)?;
            if !self.bytes_of(id, position)?.is_empty() {
                kept.push(id);
            }
        }
        Ok(kept.into())
    }
}
