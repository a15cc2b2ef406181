//! Maps byte offsets in a normalized text back to offsets in the text before that step.

use std::ops::Range;

use crate::error::Result;
use crate::sys::memory;

/// The ranges that a normalizer step changed, in order. Between them, the two texts match byte for
/// byte.
#[derive(Default)]
pub(crate) struct Alignment {
    changes: Vec<Change>,
    /// Whether a change erased text, or replaced more than one character.
    pub is_irregular: bool,
}

struct Change {
    original: Range<usize>,
    normalized: Range<usize>,
}

impl Alignment {
    /// Records that `new` replaces the range `original` of `text`.
    pub(super) fn push(&mut self, text: &str, original: Range<usize>, new: &str) -> Result<()> {
        self.is_irregular |= new.is_empty() || text[original.clone()].chars().nth(1).is_some();
        let shifted = |last: &Change| last.normalized.end + original.start - last.original.end;
        let start = self.changes.last().map_or(original.start, shifted);
        memory::push(&mut self.changes, Change { original, normalized: start..start + new.len() })
    }

    /// Maps `span` of the normalized text to a range of the original. If `span` covers part of a
    /// change, the result covers all of that change.
    pub fn original(&self, span: &Range<usize>) -> Range<usize> {
        self.place(span.start, |original| original.start)
            ..self.place(span.end, |original| original.end)
    }

    fn place(&self, at: usize, if_inside: impl Fn(&Range<usize>) -> usize) -> usize {
        match self.changes[..self.changes.partition_point(|change| change.normalized.start < at)]
            .last()
        {
            None => at,
            Some(last) if at < last.normalized.end => if_inside(&last.original),
            Some(last) => last.original.end + at - last.normalized.end,
        }
    }
}
