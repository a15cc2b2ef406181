//! Gives each token the offsets that Hugging Face's tokenizers gives it, in characters.
//!
//! tokenizers ties each byte of the normalized text to one character of the original. That agrees
//! with our own spans wherever the normalizer changes one character at a time, except that a prefix
//! space belongs to the character after it. For any other text, this module gives no answer.

use std::ops::Range;

use super::aligned::Aligned;
use super::spaces::Spaces;
use crate::definition::{Alphabet, NormalStep, Rules};
use crate::engine::Runner;
use crate::error::Result;
use crate::formats::Trim;
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::interrupt;
use crate::text::Side;

/// The settings of a `tokenizers.Tokenizer` that decide the offsets, besides its definition.
#[derive(Clone, Copy, Debug)]
pub struct OffsetSettings<'a> {
    /// How special tokens in the text are treated.
    pub policy: &'a SpecialPolicy,
    /// How many of the text's own tokens are kept.
    pub max_tokens: usize,
    /// The side that loses the others.
    pub cut: Side,
    /// The post-processors that trim, in order.
    pub trims: &'a [Trim],
}

/// The offsets of the text's own tokens, or `None` if only tokenizers can tell.
pub(crate) fn offsets(
    runner: Runner<'_>,
    text: &str,
    OffsetSettings { policy, max_tokens, cut, trims }: OffsetSettings<'_>,
) -> Result<Option<Vec<Range<usize>>>> {
    let engine = runner.engine;
    if !is_supported(&engine.definition.rules, trims) {
        return Ok(None);
    }
    let Aligned { ids, mut spans, added, is_irregular } =
        Aligned::of(runner, Origin::Start, text, policy)?;
    if is_irregular {
        return Ok(None);
    }
    let dropped = ids.len().saturating_sub(max_tokens);
    let first = if cut == Side::Left { dropped } else { 0 };
    spans.drain(..first);
    spans.truncate(max_tokens);

    let [mut starts, mut ends] = [CharacterCursor { text, byte: 0, characters: 0 }; 2];
    for (index, span) in (first..).zip(&mut spans) {
        interrupt::poll_at(index)?;
        let start = starts.characters_before(span.start);
        *span = start..ends.characters_before(span.end).max(start + 1);
        for trim in trims {
            let spaces = match added.binary_search_by_key(&index, |added| added.0) {
                Ok(at) => added[at].1,
                Err(_) => Spaces::of_token(engine.tokens().get(ids[index]).unwrap_or_default()),
            };
            trim.apply(span, spaces, index == first);
        }
    }
    Ok(Some(spans))
}

fn is_supported(rules: &Rules, trims: &[Trim]) -> bool {
    // A longer replacement may equal the text that it replaces, and still move its offsets.
    let is_regular = |step: &NormalStep| match step {
        NormalStep::Replace { with, .. } | NormalStep::ReplaceMatches { with, .. } => {
            with.chars().nth(1).is_none()
        }
        _ => true,
    };
    let is_byte_level = !matches!(rules.alphabet, Alphabet::Characters { .. });
    rules.normalize.iter().all(is_regular) && (is_byte_level || trims.is_empty())
}

impl Trim {
    fn apply(self, span: &mut Range<usize>, Spaces { leading, trailing }: Spaces, is_first: bool) {
        let is_prefix = self.keeps_prefix && leading == 1 && (is_first || span.start == 0);
        if !is_prefix {
            span.start = span.end.min(span.start + leading);
        }
        if trailing <= span.end {
            span.end = span.start.max(span.end - trailing);
        }
    }
}

/// Turns byte offsets into character offsets. The cost is the distance from the previous one.
#[derive(Clone, Copy)]
struct CharacterCursor<'a> {
    text: &'a str,
    byte: usize,
    characters: usize,
}

impl CharacterCursor<'_> {
    #[inline]
    fn characters_before(&mut self, byte: usize) -> usize {
        self.characters += self.text[self.byte..byte.max(self.byte)].chars().count();
        self.characters -= self.text[byte.min(self.byte)..self.byte].chars().count();
        self.byte = byte;
        self.characters
    }
}
