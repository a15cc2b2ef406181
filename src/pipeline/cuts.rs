//! Where a text can be cut so that its parts, encoded separately, give the ids of the whole.
//!
//! Three stages must agree: the grammar proves a boundary there, normalization leaves both
//! neighbours alone, and no added token reaches across it or looks across it.

use std::ops::Range;

use super::compiled::Pipeline;
use super::splitter::Splitter;
use crate::sys::interrupt::{self, STRETCH};
use crate::text::Text;

impl Pipeline {
    /// Whether a text can be cut between the first two of these three adjacent characters.
    fn can_cut(&self, adjacent @ [before, after, _]: [char; 3]) -> bool {
        self.splitter.can_cut(before, after)
            && self.normalizer.is_none_or(|form| adjacent.iter().all(|&c| form.is_stable(c)))
            && !self.added.reach_across(before, after)
    }

    /// The first place within `range` where `text` can be cut, if there is one.
    pub fn find_cut(&self, text: Text<'_>, range: Range<usize>) -> Option<usize> {
        if !matches!(self.splitter, Splitter::Grammar { .. }) {
            return None;
        }
        let starts = range.clone().step_by(STRETCH);
        starts
            .take_while(|&start| start == range.start || interrupt::poll(STRETCH).is_ok())
            .find_map(|start| {
                let stretch = start..range.end.min(start + STRETCH);
                text.find_between(stretch, |characters| self.can_cut(characters))
            })
    }

    /// `range` of `text` in consecutive spans, each of `size` units or as few more as can be.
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
