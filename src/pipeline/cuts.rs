//! Finds places to cut a text, so that encoding the parts separately gives the same ids as encoding
//! the whole. Each part after the first must be encoded as an [`Origin::Middle`](super::Origin).
//!
//! A cut is safe when three things hold:
//!
//! 1. The splitter always ends a piece there.
//! 2. Normalization leaves the characters on both sides unchanged.
//! 3. No added token can span the cut, or depend on the character across it.

use std::ops::Range;

use super::compiled::Pipeline;

use crate::sys::interrupt::{self, STRETCH};
use crate::text::Text;

impl Pipeline {
    /// Whether a text can be cut between the first two of these three adjacent characters. The
    /// third matters because normalization could combine it with the second.
    fn can_cut(&self, adjacent @ [before, after, _]: [char; 3]) -> bool {
        self.splitter.can_cut(before, after)
            && self.normalizer.leaves_alone(adjacent)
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

    /// Divides `range` of `text` into consecutive spans. Each span ends at the first cut that is at
    /// least `size` code units from its start, or else at the end of `range`.
    pub fn spans(
        &self,
        text: Text<'_>,
        mut range: Range<usize>,
        size: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let from = range.start.saturating_add(size);
            let cut = (from < range.end).then(|| self.find_cut(text, from..range.end)).flatten();
            let span = range.start..cut.unwrap_or(range.end);
            range.start = span.end;
            (!span.is_empty()).then_some(span)
        })
    }
}
