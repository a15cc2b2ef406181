//! [`Decoder`], which decodes ids with options. A position in an error is an index into the
//! caller's ids, even if some of them were skipped.

use std::borrow::Cow;
use std::iter::repeat_n;

use super::gather::append_bytes;
use super::{mend, surface, words};
use crate::definition::Joining;
use crate::definition::tokens::MANY_BYTES_PER_TOKEN;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::sys::threads::each;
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
    skips_unknown: bool,
    skipped_id: Option<u32>,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(engine: &'a Engine, threads: usize) -> Self {
        Self { engine, threads, skips_special: false, skips_unknown: false, skipped_id: None }
    }

    /// Sets whether to skip special tokens. By default they decode to their text.
    pub fn skip_special(self, skips_special: bool) -> Self {
        Self { skips_special, ..self }
    }

    /// Sets whether to skip ids that have no token. By default they are an error. A model can emit
    /// them if its embedding has more rows than the vocabulary has tokens.
    pub fn skip_unknown(self, skips_unknown: bool) -> Self {
        Self { skips_unknown, ..self }
    }

    /// Skips every occurrence of `id`, such as a padding id. It need not be in the vocabulary.
    pub fn skip_id(self, id: u32) -> Self {
        Self { skipped_id: Some(id), ..self }
    }

    /// The bytes of `ids`, which need not be UTF-8.
    pub fn decode_bytes(self, ids: &[u32]) -> Result<Vec<u8>> {
        self.decode_part(ids, &mut true)
    }

    /// The bytes of the next ids of a text. `is_at_start` must be true for the first part, and is
    /// updated for the next.
    #[inline]
    pub(crate) fn decode_part(self, ids: &[u32], is_at_start: &mut bool) -> Result<Vec<u8>> {
        // The capacity is only an estimate. If it cannot be allocated, the real result may still
        // fit, so go on with an empty vector.
        let mut bytes = memory::with_capacity(ids.len() * MANY_BYTES_PER_TOKEN).unwrap_or_default();
        if self.engine.definition.rules.decoding.joining != Joining::Nothing {
            return self.join_words(ids, is_at_start, &mut bytes).map(|()| bytes);
        }
        let mut done = 0;
        while done < ids.len() && surface::needs_care(self.engine, *is_at_start) {
            interrupt::poll_at(done)?;
            memory::extend(&mut bytes, &self.next_bytes(ids[done], done, is_at_start)?)?;
            done += 1;
        }
        let rest = self.without_skipped(&ids[done..]);
        match rest.and_then(|ids| append_bytes(self.engine, &ids, &mut bytes)) {
            Err(Error::UnknownId { id, position }) => {
                Err(Error::UnknownId { id, position: done + position })
            }
            result => result.map(|()| bytes),
        }
    }

    /// Does what [`Self::next_bytes`] would for a WordPiece model, with no allocation for each word.
    fn join_words(self, ids: &[u32], is_at_start: &mut bool, out: &mut Vec<u8>) -> Result<()> {
        for (position, &id) in ids.iter().enumerate().filter(|&(_, &id)| !self.skips(id)) {
            interrupt::poll_at(position)?;
            let next = words::next(self.engine, id, std::mem::take(is_at_start));
            let (has_space, bytes) = next.ok_or(Error::UnknownId { id, position })?;
            memory::reserve(out, 1 + bytes.len())?;
            out.extend(has_space.then_some(b' '));
            out.extend_from_slice(&bytes);
        }
        Ok(())
    }

    /// The text of `ids`. It is an error if they hold only part of a character.
    pub fn decode(self, ids: &[u32]) -> Result<String> {
        String::from_utf8(self.decode_bytes(ids)?).map_err(|error| {
            let position = self.ends(ids).position(|end| end > error.utf8_error().valid_up_to());
            Error::InvalidUtf8 { position: position.unwrap_or(0) }
        })
    }

    /// The text of `ids`, with U+FFFD where they hold only part of a character.
    pub fn decode_lossy(self, ids: &[u32]) -> Result<String> {
        let (rules, mut text) = (&self.engine.definition.rules, String::new());
        let bytes = match String::from_utf8(self.decode_bytes(ids)?) {
            Ok(text) if !self.may_hide_a_break(ids) => return Ok(text),
            Ok(text) => text.into_bytes(),
            Err(error) => error.into_bytes(),
        };
        if rules.byte_tokens.is_empty() {
            mend::append(rules, &bytes, &mut text);
            return Ok(text);
        }
        let kept = ids.iter().zip(self.ends(ids)).filter(|&(&id, _)| !self.skips(id));
        let mut tokens = kept.map(|(&id, end)| (rules.byte_of(id).is_some(), end)).peekable();
        let (mut start, mut run_len) = (0, 0);
        while let Some((is_byte, end)) = tokens.next() {
            run_len += 1;
            if !(is_byte && tokens.peek().is_some_and(|&(is_byte, _)| is_byte)) {
                interrupt::poll(end - start)?;
                match str::from_utf8(&bytes[start..end]) {
                    Ok(run) => memory::push_str(&mut text, run)?,
                    Err(_) if mend::spoils_runs(rules) => {
                        text.extend(repeat_n(char::REPLACEMENT_CHARACTER, run_len))
                    }
                    Err(_) => mend::append(rules, &bytes[start..end], &mut text),
                }
                (start, run_len) = (end, 0);
            }
        }
        Ok(text)
    }

    /// Like [`Self::decode`], but also returns each id's byte offset in the text. If an id starts
    /// in the middle of a character, its offset is the start of that character.
    pub fn decode_with_offsets(self, ids: &[u32]) -> Result<(String, Vec<usize>)> {
        let (text, mut offsets, mut at) = (self.decode(ids)?, memory::with_capacity(ids.len())?, 0);
        for (step, end) in self.ends(ids).enumerate() {
            interrupt::poll_at(step)?;
            offsets.push(text.floor_char_boundary(std::mem::replace(&mut at, end)));
        }
        Ok((text, offsets))
    }

    /// [`Self::decode_bytes`] for each row, on [several threads](crate::CoreBPE::with_threads).
    pub fn decode_bytes_batch(
        self,
        rows: impl IntoIterator<Item: AsRef<[u32]>>,
    ) -> Result<Vec<Vec<u8>>> {
        self.each_row(rows, Self::decode_bytes)
    }

    /// [`Self::decode`] for each row, on [several threads](crate::CoreBPE::with_threads).
    pub fn decode_batch(self, rows: impl IntoIterator<Item: AsRef<[u32]>>) -> Result<Vec<String>> {
        self.each_row(rows, Self::decode)
    }

    /// [`Self::decode_lossy`] for each row, on [several threads](crate::CoreBPE::with_threads).
    pub fn decode_lossy_batch(
        self,
        rows: impl IntoIterator<Item: AsRef<[u32]>>,
    ) -> Result<Vec<String>> {
        self.each_row(rows, Self::decode_lossy)
    }

    fn each_row<T: Send>(
        self,
        rows: impl IntoIterator<Item: AsRef<[u32]>>,
        decode: fn(Self, &[u32]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut held = Vec::new();
        rows.into_iter().try_for_each(|row| memory::push(&mut held, row))?;
        let rows: Vec<&[u32]> = memory::collect(held.iter().map(AsRef::as_ref))?;
        each::map(&rows, |ids| ids.len(), self.threads, |ids| decode(self, ids))
    }

    pub(super) fn skips(self, id: u32) -> bool {
        self.skipped_id == Some(id)
            || self.skips_special && self.engine.is_special(id)
            || self.skips_unknown && self.engine.token_bytes(id).is_none()
    }

    /// The bytes that `id` adds next, which are none if it is skipped. `position` is used only in
    /// the error for an unknown id.
    #[inline]
    pub(super) fn next_bytes(
        self,
        id: u32,
        position: usize,
        is_at_start: &mut bool,
    ) -> Result<Cow<'a, [u8]>> {
        if self.skips(id) {
            return Ok(Cow::Borrowed(&[]));
        }
        surface::next(self.engine, id, is_at_start).ok_or(Error::UnknownId { id, position })
    }

    /// Whether a special token that decodes to nothing may stand between the byte tokens of one
    /// character. It still breaks that character, though the bytes alone look whole.
    fn may_hide_a_break(self, ids: &[u32]) -> bool {
        let rules = &self.engine.definition.rules;
        let is_break = |&[before, id]: &[u32; 2]| {
            self.engine.tokens().get(id).is_none() && rules.byte_of(before).is_some()
        };
        rules.decoding.hides_special && ids.array_windows().any(is_break)
    }

    /// For each id, the length of the decoded bytes up to and including its own.
    fn ends(self, ids: &[u32]) -> impl Iterator<Item = usize> {
        let (mut end, mut is_at_start) = (0, true);
        ids.iter().map(move |&id| {
            end += self.next_bytes(id, 0, &mut is_at_start).map_or(0, |bytes| bytes.len());
            end
        })
    }

    /// Removes the skipped ids. This also reports unknown ids, because removing ids shifts the
    /// positions, and the error must give the position in the caller's slice.
    fn without_skipped(self, ids: &[u32]) -> Result<Cow<'_, [u32]>> {
        if !self.skips_special && !self.skips_unknown && self.skipped_id.is_none() {
            return Ok(ids.into());
        }
        let mut kept = memory::with_capacity(ids.len())?;
        for (position, &id) in ids.iter().enumerate() {
            interrupt::poll_at(position)?;
            if !self.next_bytes(id, position, &mut false)?.is_empty() {
                kept.push(id);
            }
        }
        Ok(kept.into())
    }
}
