//! Maps byte offsets in a normalized text back to offsets in the text before that step.

use std::ops::Range;

use crate::error::Result;
use crate::sys::memory;

/// Which characters of the original a replacement belongs to, if it replaces several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchoring {
    Whole,
    /// Each new character belongs to one old one, which depends on the step.
    AsTokenizers,
}

/// The ranges that a normalizer step changed, in order. Between them, the two texts match byte for
/// byte.
#[derive(Default)]
pub(crate) struct Alignment {
    changes: Vec<Change>,
    /// Whether tokenizers may give other offsets, as it does where characters are normalized together.
    pub is_irregular: bool,
}

struct Change {
    original: Range<usize>,
    normalized: Range<usize>,
}

impl Alignment {
    /// Records that `new` replaces the range `original` of `text`.
    pub(super) fn push(&mut self, text: &str, original: Range<usize>, new: &str) -> Result<()> {
        self.is_irregular |= !new.is_empty() && text[original.clone()].chars().nth(1).is_some();
        let shifted = |last: &Change| last.normalized.end + original.start - last.original.end;
        let start = self.changes.last().map_or(original.start, shifted);
        memory::push(&mut self.changes, Change { original, normalized: start..start + new.len() })
    }

    /// Like [`Self::push`], as the `Replace` of tokenizers does it: `new` belongs to the last character.
    pub(super) fn push_replaced(
        &mut self,
        text: &str,
        original: Range<usize>,
        new: &str,
    ) -> Result<()> {
        let last = text.floor_char_boundary(original.end - 1);
        if last > original.start {
            self.push(text, original.start..last, "")?;
        }
        self.push(text, last..original.end, new)
    }

    /// Like [`Self::push`], as tokenizers applies a character map: one new character belongs to the first
    /// old one. It loses count where the map erases text.
    pub(super) fn push_mapped(
        &mut self,
        text: &str,
        original: Range<usize>,
        new: &str,
    ) -> Result<()> {
        let second = text.ceil_char_boundary(original.start + 1);
        self.is_irregular |=
            new.is_empty() || second < original.end && new.chars().nth(1).is_some();
        self.push(text, original.start..second, new)?;
        if second < original.end { self.push(text, second..original.end, "") } else { Ok(()) }
    }

    /// Maps `span` of the normalized text to a range of the original. If `span` covers part of a
    /// change, the result covers all of that change. It has no erased text at either end.
    #[inline]
    pub fn original(&self, span: &Range<usize>) -> Range<usize> {
        let start = self.place(span.start, span.start + 1, |original| original.start);
        start..self.place(span.end, span.end, |original| original.end).max(start)
    }

    /// Maps `at` by the last change that starts before `limit`.
    #[inline]
    fn place(&self, at: usize, limit: usize, if_inside: impl Fn(&Range<usize>) -> usize) -> usize {
        match self.changes[..self.changes.partition_point(|change| change.normalized.start < limit)]
            .last()
        {
            None => at,
            Some(last) if at < last.normalized.end => if_inside(&last.original),
            Some(last) => last.original.end + at - last.normalized.end,
        }
    }
}
