//! Finds places to cut a text, so that encoding the parts separately gives the same ids as encoding
//! the whole. Each part after the first must be encoded as an [`Origin::Middle`](super::Origin).
//!
//! A cut is safe when three things hold:
//!
//! 1. The splitter always ends a piece there.
//! 2. Each side is normalized as it would be alone.
//! 3. No added token can span the cut, or depend on the character across it.

use std::ops::Range;

use super::pipeline::Pipeline;
use crate::sys::interrupt::{self, STRETCH};
use crate::text::Text;

/// A rough search tests every place this near to its start, and only samples beyond.
const NEAR: usize = 16 << 10;

/// The length of a sample, and the distance between samples. The distance is a prime, so that the
/// samples do not keep missing the ends of lines that all have one length.
const SAMPLE: usize = 64;
const SAMPLED_EVERY: usize = 2039;

impl Pipeline {
    /// Whether a text can be cut between the first two of these three adjacent characters. The
    /// third matters because normalization could combine it with the second.
    pub fn can_cut(&self, adjacent @ [before, after, _]: [char; 3]) -> bool {
        let are_apart = |[before, after]: [char; 2]| {
            self.splitter.can_cut(before, after) && !self.added.reach_across(before, after)
        };
        // This first test is much quicker, and rules out most places.
        (self.splitter.can_cut(before, after) || self.normalizer.may_rewrite(after))
            && self.normalizer.across(adjacent).is_some_and(are_apart)
            && !self.added.reach_across(before, after)
    }

    /// The first place within `range` where `text` can be cut, if there is one.
    pub fn find_cut(&self, text: Text<'_>, range: Range<usize>) -> Option<usize> {
        let starts = range.clone().step_by(STRETCH);
        starts
            .take_while(|&start| start == range.start || interrupt::poll(STRETCH).is_ok())
            .find_map(|start| {
                let stretch = start..range.end.min(start + STRETCH);
                text.find_between(stretch, |characters| self.can_cut(characters))
            })
    }

    /// Like [`Self::find_cut`], but it may pass over cuts that are far from the start of `range`.
    /// Testing a place costs more than encoding it, so a text that has no cut is only sampled.
    fn find_some_cut(&self, text: Text<'_>, range: Range<usize>) -> Option<usize> {
        let near_end = range.end.min(range.start + NEAR);
        self.find_cut(text, range.start..near_end).or_else(|| {
            (near_end..range.end)
                .step_by(SAMPLED_EVERY)
                .take_while(|_| interrupt::poll(SAMPLED_EVERY).is_ok())
                .find_map(|start| self.find_cut(text, start..range.end.min(start + SAMPLE)))
        })
    }

    /// Divides `range` of `text` into consecutive spans. Each span ends at the first cut that is at
    /// least `size` code units from its start, or else at the end of `range`.
    pub fn spans(
        &self,
        text: Text<'_>,
        range: Range<usize>,
        size: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        divide(range, size, move |rest| self.find_cut(text, rest))
    }

    /// Like [`Self::spans`], for a caller that will encode all of `range`. Where cuts are rare, a
    /// span may be longer than it need be.
    pub fn rough_spans(
        &self,
        text: Text<'_>,
        range: Range<usize>,
        size: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        divide(range, size, move |rest| self.find_some_cut(text, rest))
    }
}

fn divide(
    mut range: Range<usize>,
    size: usize,
    find_cut: impl Fn(Range<usize>) -> Option<usize>,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let from = range.start.saturating_add(size);
        let cut = (from < range.end).then(|| find_cut(from..range.end)).flatten();
        let span = range.start..cut.unwrap_or(range.end);
        range.start = span.end;
        (!span.is_empty()).then_some(span)
    })
}
