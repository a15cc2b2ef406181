//! Decodes one id at a time, as a model generates them. No output ends inside a character.

use std::sync::Arc;

use super::decoder::Decoder;
use crate::engine::Engine;
use crate::error::Result;

/// A decoder that holds back the bytes of a character until it is complete.
///
/// Its outputs, joined, equal [`Decoder::decode_lossy`] of the same ids.
///
/// ```
/// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
/// let mut stream = bpe.decode_stream();
/// let ids = bpe.encode_ordinary("🦀!")?;
/// let steps = ids.iter().map(|&id| stream.step(id)).collect::<Result<Vec<_>, _>>()?;
/// assert_eq!(steps, ["", "", "🦀", "!"]);
/// assert_eq!(stream.flush(), "");
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DecodeStream {
    engine: Arc<Engine>,
    skips_special: bool,
    /// The first bytes of a UTF-8 character that is not yet complete.
    pending: Vec<u8>,
    position: usize,
}

impl DecodeStream {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self { engine, skips_special: false, pending: Vec::new(), position: 0 }
    }

    /// Sets whether to skip special tokens. By default they decode to their text.
    #[must_use]
    pub fn skip_special(self, skips_special: bool) -> Self {
        Self { skips_special, ..self }
    }

    /// Returns the characters that `id` completes, which may be none. An error leaves the stream
    /// unchanged.
    pub fn step(&mut self, id: u32) -> Result<String> {
        let decoder = Decoder::new(&self.engine, 1).skip_special(self.skips_special);
        self.pending.extend_from_slice(decoder.bytes_of(id, self.position)?);
        self.position += 1;
        let settled = self.pending.len() - incomplete_tail(&self.pending);
        Ok(String::from_utf8_lossy(self.pending.drain(..settled).as_slice()).into_owned())
    }

    /// Empties the stream. Returns U+FFFD if the ids stopped inside a character, and otherwise an
    /// empty string.
    pub fn flush(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.pending)).into_owned()
    }
}

/// The length of the incomplete UTF-8 character at the end of `bytes`. It is 0 if there is none, or
/// if no further bytes could make it valid.
pub fn incomplete_tail(bytes: &[u8]) -> usize {
    let end = &bytes[bytes.len().saturating_sub(char::MAX_LEN_UTF8 - 1)..];
    let last = end.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let may_go_on = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    if may_go_on { last.len() } else { 0 }
}
