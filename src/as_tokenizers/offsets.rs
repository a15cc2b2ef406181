//! Gives each token the offsets that Hugging Face's tokenizers gives it, in characters.
//!
//! tokenizers ties each byte of the normalized text to one character of the original. Our own spans
//! do the same when they are [anchored](Anchoring) so, except that a prefix space belongs to the
//! character after it. Where Unicode normalization joins characters, this module gives no answer.

use std::ops::Range;

use crate::align::{Aligned, Spaces};
use crate::definition::{Alphabet, Definition, Model, NormalStep};
use crate::engine::Runner;
use crate::error::Result;
use crate::formats::Trim;
use crate::pipeline::policy::SpecialPolicy;
use crate::pipeline::{Anchoring, Origin};
use crate::sys::{interrupt, memory};
use crate::text::Text;

/// The offsets of one sequence's tokens, before they are trimmed.
pub(super) struct Placed<'a> {
    spans: Vec<Range<usize>>,
    /// The post-processors that trim, in order, and the spaces of each token if there are any.
    trims: &'a [Trim],
    spaces: Vec<Spaces>,
}

impl<'a> Placed<'a> {
    /// `texts` is the sequence, or its words. Each word has offsets of its own.
    pub fn of(
        runner: Runner<'_>,
        texts: &[Text<'_>],
        policy: &SpecialPolicy,
        trims: Option<&'a [Trim]>,
    ) -> Result<Option<Self>> {
        let definition = &runner.engine.definition;
        let Some(trims) = trims.filter(|trims| is_supported(definition, trims)) else {
            return Ok(None);
        };
        let (mut placed, mut utf8) =
            (Self { spans: Vec::new(), trims, spaces: Vec::new() }, Vec::new());
        for text in texts {
            let text = text.try_to_utf8(&mut utf8)?;
            let Aligned { ids, spans, added, is_irregular } =
                Aligned::anchored(runner, Origin::Start, text, policy, Anchoring::AsTokenizers)?;
            if is_irregular {
                return Ok(None);
            }
            placed.add(text, spans)?;
            if !trims.is_empty() {
                let first = placed.spaces.len();
                memory::reserve(&mut placed.spaces, ids.len())?;
                placed.spaces.extend(ids.iter().map(|&id| spaces_of(definition, id)));
                added.into_iter().for_each(|(index, spaces)| placed.spaces[first + index] = spaces);
            }
        }
        Ok(Some(placed))
    }

    fn add(&mut self, text: &str, spans: Vec<Range<usize>>) -> Result<()> {
        let [mut starts, mut ends] = [CharacterCursor { text, byte: 0, characters: 0 }; 2];
        let is_ascii = text.is_ascii();
        memory::reserve(&mut self.spans, spans.len())?;
        for (step, mut span) in spans.into_iter().enumerate() {
            interrupt::poll_at(step)?;
            if !is_ascii {
                span = starts.characters_before(span.start)..ends.characters_before(span.end);
            }
            self.spans.push(span.start..span.end.max(span.start + 1));
        }
        Ok(())
    }

    /// The offsets of a window of the tokens.
    pub fn offsets(&self, window: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        window.clone().map(move |index| {
            let mut span = self.spans[index].clone();
            for trim in self.trims {
                trim.apply(&mut span, self.spaces[index], index == window.start);
            }
            span
        })
    }
}

fn spaces_of(Definition { tokens, rules, .. }: &Definition, id: u32) -> Spaces {
    let token = tokens.get(id).unwrap_or_default();
    match rules.alphabet {
        Alphabet::Characters { .. } => Spaces::of_text(&String::from_utf8_lossy(token)),
        _ => Spaces::of_token(token),
    }
}

fn is_supported(Definition { model, rules, .. }: &Definition, trims: &[Trim]) -> bool {
    // A longer replacement may equal the text that it replaces, and still move its offsets.
    let is_regular = |step: &NormalStep| match step {
        NormalStep::Replace { with, .. } | NormalStep::ReplaceMatches { with, .. } => {
            with.chars().nth(1).is_none()
        }
        _ => true,
    };
    let is_byte_level = !matches!(rules.alphabet, Alphabet::Characters { .. });
    let knows_spaces = is_byte_level || matches!(model, Model::WordPiece(_));
    rules.normalize.iter().all(is_regular) && (knows_spaces || trims.is_empty())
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
