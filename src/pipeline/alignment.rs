//! Maps byte offsets in a normalized text back to offsets in the text before that step.

use std::ops::Range;

use crate::error::Result;
use crate::sys::memory;

/// The ranges that a normalizer step changed, in order. Between them, the two texts match byte for
/// byte.
#[derive(Default)]
pub(crate) struct Alignment(Vec<Change>);

struct Change {
    original: Range<usize>,
    normalized: Range<usize>,
}

impl Alignment {
    pub(super) fn push(&mut self, original: Range<usize>, new_len: usize) -> Result<()> {
        let shifted = |last: &Change| last.normalized.end + original.start - last.original.end;
        let start = self.0.last().map_or(original.start, shifted);
        memory::push(&mut self.0, Change { original, normalized: start..start + new_len })
    }

    /// Maps `span` of the normalized text to a range of the original. If `span` covers part of a
    /// change, the result covers all of that change.
    pub fn original(&self, span: &Range<usize>) -> Range<usize> {
        self.place(span.start, |original| original.start)
            ..self.place(span.end, |original| original.end)
    }

    fn place(&self, at: usize, if_inside: impl Fn(&Range<usize>) -> usize) -> usize {
        match self.0[..self.0.partition_point(|change| change.normalized.start < at)].last() {
            None => at,
            Some(last) if at < last.normalized.end => if_inside(&last.original),
            Some(last) => last.original.end + at - last.normalized.end,
        }
    }
}
