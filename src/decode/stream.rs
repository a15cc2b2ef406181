//! Decodes one id at a time, as a model generates them. No output ends inside a character.

use std::sync::Arc;

use super::decoder::Decoder;
use super::mend;
use crate::engine::Engine;
use crate::error::Result;

/// A decoder that holds back the bytes of a character until it is complete.
///
/// Its outputs, joined, equal [`Decoder::decode_lossy`] of the same ids. There is one exception,
/// for a `tokenizer.json` with byte tokens. If a run of those is not valid UTF-8, `decode_lossy`
/// replaces all of it, as tokenizers does. A stream has by then given out the run's valid start.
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
    is_at_start: bool,
    /// Whether the last ids were byte tokens, and one of them was invalid.
    is_run_spoiled: bool,
}

impl DecodeStream {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            skips_special: false,
            pending: Vec::new(),
            position: 0,
            is_at_start: true,
            is_run_spoiled: false,
        }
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
        let bytes = decoder.next_bytes(id, self.position, &mut self.is_at_start)?;
        let (rules, mut text) = (&self.engine.definition.rules, String::new());
        self.position += 1;
        self.pending.extend_from_slice(&bytes);
        let is_in_run = rules.byte_of(id).is_some() || decoder.skips(id);
        let is_invalid = || str::from_utf8(&self.pending).is_err_and(|e| e.error_len().is_some());
        self.is_run_spoiled =
            is_in_run && mend::spoils_runs(rules) && (self.is_run_spoiled || is_invalid());
        if self.is_run_spoiled {
            return Ok(self.pending.drain(..).map(|_| char::REPLACEMENT_CHARACTER).collect());
        }
        let may_go_on = is_in_run || rules.byte_tokens.is_empty();
        let settled =
            self.pending.len() - if may_go_on { incomplete_tail(&self.pending) } else { 0 };
        mend::append(rules, self.pending.drain(..settled).as_slice(), &mut text);
        Ok(text)
    }

    /// Empties the stream. Returns U+FFFD if the ids stopped inside a character, and otherwise an
    /// empty string. The next id starts a new text.
    pub fn flush(&mut self) -> String {
        let mut text = String::new();
        mend::append(&self.engine.definition.rules, self.pending.drain(..).as_slice(), &mut text);
        (self.is_at_start, self.is_run_spoiled) = (true, false);
        text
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
