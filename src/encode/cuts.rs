//! Where a text can be cut so that its parts, encoded separately, give the ids of the whole.
//!
//! Three stages must agree: the grammar proves a boundary there, normalization leaves both
//! neighbours alone, and no added token reaches across it or looks across it.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Model;
use crate::interrupt::{self, STRETCH};
use crate::split::Splitter;
use crate::text::Text;

/// What the added tokens rule out.
#[derive(Default)]
pub(super) struct Forbidden {
    between: FxHashSet<[char; 2]>,
    before: FxHashSet<char>,
    after: FxHashSet<char>,
}

impl Forbidden {
    fn new(model: &Model) -> Self {
        let mut forbidden = Self::default();
        for (token, text) in model.added.patterns() {
            let pairs = text.chars().zip(text.chars().skip(1));
            forbidden.between.extend(pairs.map(<[char; 2]>::from));
            if token.lstrip || token.single_word {
                forbidden.before.extend(text.chars().next());
            }
            if token.rstrip || token.single_word {
                forbidden.after.extend(text.chars().next_back());
            }
        }
        forbidden
    }
}

impl Model {
    /// Whether a text can be cut between the first two of these three adjacent characters.
    fn can_cut(&self, [before, after, later]: [char; 3]) -> bool {
        if !self.splitter.can_cut(before, after) {
            return false;
        }
        let forbidden = self.forbidden_cuts.get_or_init(|| Box::new(Forbidden::new(self)));
        let normalizer = self.definition.rules.normalizer;
        normalizer.is_none_or(|form| [before, after, later].iter().all(|&c| form.is_stable(c)))
            && !forbidden.between.contains(&[before, after])
            && !forbidden.before.contains(&after)
            && !forbidden.after.contains(&before)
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
