//! Decoding one id at a time, as a engine generates them.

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
    /// The start of a character, which more bytes could complete.
    pending: Vec<u8>,
    position: usize,
}

impl DecodeStream {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self { engine, skips_special: false, pending: Vec::new(), position: 0 }
    }

    /// Whether special tokens give no text. By default they give their own.
    #[must_use]
    pub fn skip_special(self, skips_special: bool) -> Self {
        Self { skips_special, ..self }
    }

    /// The characters that `id` completes. After an error, the stream is as it was.
    pub fn step(&mut self, id: u32) -> Result<String> {
        let decoder = Decoder::new(&self.engine, 1).skip_special(self.skips_special);
        self.pending.extend_from_slice(decoder.bytes_of(id, self.position)?);
        self.position += 1;
        let settled = self.pending.len() - incomplete_tail(&self.pending);
        Ok(String::from_utf8_lossy(self.pending.drain(..settled).as_slice()).into_owned())
    }

    /// What is held back: nothing, or U+FFFD if the ids stopped inside a character.
    pub fn flush(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.pending)).into_owned()
    }
}

/// How many of the last `bytes` are the start of a character that more bytes could complete.
pub fn incomplete_tail(bytes: &[u8]) -> usize {
    let end = &bytes[bytes.len().saturating_sub(char::MAX_LEN_UTF8 - 1)..];
    let last = end.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let may_go_on = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    if may_go_on { last.len() } else { 0 }
}
