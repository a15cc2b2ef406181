//! Decodes one id at a time, as a model generates them. No output ends inside a character.

use std::sync::Arc;

use super::decoder::Decoder;
use super::mend;
use super::stops::Stops;
use crate::engine::Engine;
use crate::error::Result;
use crate::sys::interrupt;

/// A decoder that holds back the bytes of a character until it is complete.
///
/// Its outputs, joined, equal [`Decoder::decode_lossy`] of the same ids, up to any
/// [stop string](Self::stop). There is one exception, for a `tokenizer.json` with byte tokens. If a
/// run of those is not valid UTF-8, `decode_lossy` replaces all of it, as tokenizers does. A stream
/// has by then given out the run's valid start.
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
    skips_unknown: bool,
    stops: Stops,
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
            skips_unknown: false,
            stops: Stops::default(),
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

    /// Sets whether to skip ids that have no token, as [`Decoder::skip_unknown`] does.
    #[must_use]
    pub fn skip_unknown(self, skips_unknown: bool) -> Self {
        Self { skips_unknown, ..self }
    }

    /// Ends the text just before the first of these strings. Text that may begin one is held back
    /// until that is settled. An empty string is an error.
    ///
    /// ```
    /// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
    /// let mut stream = bpe.decode_stream().stop(["\nUser:"])?;
    /// let ids = bpe.encode_ordinary("Yes\nUser: and")?;
    /// let steps = ids.iter().map(|&id| stream.step(id)).collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(steps, ["Yes", "", "", "", ""]);
    /// assert_eq!(stream.stopped(), Some("\nUser:"));
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn stop(self, strings: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        Ok(Self { stops: Stops::new(strings.into_iter().map(Into::into))?, ..self })
    }

    /// Continues the text of `prompt`, which is not given out and is not searched for stop strings.
    /// The next id then keeps its leading space, and can finish a character that the prompt began.
    /// The prompt is read at once, so set what to skip before this.
    pub fn after_prompt(mut self, prompt: &[u32]) -> Result<Self> {
        for (step, &id) in prompt.iter().enumerate() {
            interrupt::poll_at(step)?;
            self.completed_by(id)?;
        }
        Ok(Self { position: 0, ..self })
    }

    /// The stop string that ended the text, if one has. From then on, the stream gives no more text.
    pub fn stopped(&self) -> Option<&str> {
        self.stops.found()
    }

    /// Returns the text that `id` adds, which may be none. An error leaves the stream unchanged.
    pub fn step(&mut self, id: u32) -> Result<String> {
        if self.stopped().is_some() {
            return Ok(String::new());
        }
        self.completed_by(id).map(|text| self.stops.pass(text))
    }

    /// Returns whatever was held back, with U+FFFD if the ids ended inside a character. The next id
    /// starts a new text, unless the stream has [stopped](Self::stopped).
    pub fn flush(&mut self) -> String {
        let mut text = String::new();
        if self.stopped().is_none() {
            let rules = &self.engine.definition.rules;
            mend::append(rules, self.pending.drain(..).as_slice(), &mut text);
            text = self.stops.pass(text);
            text.extend(self.stops.release());
            (self.is_at_start, self.is_run_spoiled) = (true, false);
        }
        text
    }

    /// The characters that `id` completes.
    fn completed_by(&mut self, id: u32) -> Result<String> {
        let decoder = Decoder::new(&self.engine, 1);
        let decoder = decoder.skip_special(self.skips_special).skip_unknown(self.skips_unknown);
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
}

/// The length of the incomplete UTF-8 character at the end of `bytes`. It is 0 if there is none, or
/// if no further bytes could make it valid.
pub fn incomplete_tail(bytes: &[u8]) -> usize {
    let end = &bytes[bytes.len().saturating_sub(char::MAX_LEN_UTF8 - 1)..];
    let last = end.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let may_go_on = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    if may_go_on { last.len() } else { 0 }
}
