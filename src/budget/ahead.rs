//! Encodes a long text once, a block at a time, so that the tokens of its parts need not be found
//! again for each chunk.
//!
//! Between two [safe cuts](crate::pipeline::Pipeline::find_cut), a part has the same tokens as the
//! whole text. So only the few bytes outside its first and last cut are encoded anew.

use std::iter::successors;
use std::ops::Range;

use super::budget::{Budget, MARGIN, is_in_reordered_run};
use crate::error::{Error, Result};
use crate::pipeline::Origin;
use crate::sys::memory;
use crate::sys::threads::each;
use crate::text::Side;

/// How many bytes to encode at a time. Their spans then stay in the CPU's cache.
const BLOCK: usize = 16 << 10;

/// With several threads, this many blocks are encoded at once.
const BLOCKS_AT_ONCE: usize = 32;

/// How many bytes to search for a safe cut.
const NEAR: usize = 256;

pub(super) struct Ahead<'a> {
    budget: Budget<'a>,
    threads: usize,
    text: &'a str,
    /// The spans of the tokens in `text[encoded]`.
    spans: Vec<Range<usize>>,
    /// It ends at a safe cut, or at either end of the text.
    encoded: Range<usize>,
}

/// What is known of the text from some place on, if that were encoded alone.
pub(super) enum Suffix<'a> {
    Known(KnownSuffix<'a>),
    /// Safe cuts are too rare here to be of use, so everything is encoded anew.
    Fresh {
        budget: Budget<'a>,
        text: &'a str,
        places: Option<Vec<usize>>,
    },
}

/// The first tokens of the text from `start` on. They exceed the budget, unless the text ends first.
pub(super) struct KnownSuffix<'a> {
    ahead: &'a Ahead<'a>,
    start: usize,
    /// The spans before the first safe cut, counted from `start`.
    head: Vec<Range<usize>>,
    cut: usize,
    /// The spans after that cut, counted from the start of the whole text.
    rest: &'a [Range<usize>],
}

impl<'a> Ahead<'a> {
    pub fn new(budget: Budget<'a>, threads: usize, text: &'a str) -> Self {
        Self { budget, threads, text, spans: Vec::new(), encoded: 0..0 }
    }

    /// Frees the spans before `start`, once they are most of those that are held.
    pub fn forget_before(&mut self, start: usize) {
        if self.spans.get(self.spans.len() / 2).is_some_and(|middle| middle.start < start) {
            self.spans.drain(..self.tokens_before(start));
            self.encoded.start = start;
        }
    }

    pub fn suffix(&mut self, start: usize) -> Result<Suffix<'_>> {
        let (budget, text) = (self.budget, &self.text[start..]);
        Ok(match self.known(start)?.filter(|known| !known.ends_in_reordered_run()) {
            Some(known) => Suffix::Known(known),
            None => {
                Suffix::Fresh { budget, text, places: budget.places_to_cut(text, Side::Right)? }
            }
        })
    }

    fn known(&mut self, start: usize) -> Result<Option<KnownSuffix<'_>>> {
        let cut = if start == 0 { Some(0) } else { self.cut_after(start) };
        let Some(cut) = cut.filter(|&cut| cut >= self.encoded.start) else { return Ok(None) };
        if self.encoded.end < cut {
            self.spans.clear();
            self.encoded = cut..cut;
        }
        let wanted = self.budget.max_tokens.saturating_add(MARGIN);
        let first = self.tokens_before(cut);
        while self.encoded.end < self.text.len() && self.spans.len() - first <= wanted {
            if !self.encode_more()? {
                return Ok(None);
            }
        }
        let head = self.budget.spans(Origin::Start, &self.text[start..cut])?;
        let rest = &self.spans[first..];
        Ok(Some(KnownSuffix { ahead: self, start, head, cut, rest }))
    }

    /// Returns `false` if the next block has no safe cut to end at.
    fn encode_more(&mut self) -> Result<bool> {
        let block_at =
            |start| Some(start..self.cut_after(start + BLOCK)?).filter(|b| !b.is_empty());
        let blocks = successors(block_at(self.encoded.end), |block| block_at(block.end));
        let blocks =
            Vec::from_iter(blocks.take(if self.threads == 1 { 1 } else { BLOCKS_AT_ONCE }));
        let encode = |block: &Range<usize>| {
            self.budget.spans(Origin::Start.at(block.start), &self.text[block.clone()])
        };
        let encoded =
            each::map(&blocks, Range::len, self.threads, encode).map_err(|error| match error {
                Error::InItem { cause, .. } => *cause,
                other => other,
            })?;
        for (&Range { start, end }, spans) in blocks.iter().zip(encoded) {
            memory::reserve(&mut self.spans, spans.len())?;
            self.spans.extend(spans.into_iter().map(|span| start + span.start..start + span.end));
            self.encoded.end = end;
        }
        Ok(!blocks.is_empty())
    }

    /// The first safe cut after `at`, or the end of the text, if either is near.
    fn cut_after(&self, at: usize) -> Option<usize> {
        let (end, pipeline) = (self.text.len(), &self.budget.runner.engine.pipeline);
        let near = end.min(at + 1)..end.min(at + NEAR);
        pipeline.find_cut(self.text.into(), near.clone()).or((near.end == end).then_some(end))
    }

    fn tokens_before(&self, cut: usize) -> usize {
        self.spans.partition_point(|span| span.start < cut)
    }
}

impl Suffix<'_> {
    /// Whether all of it fits the budget.
    pub fn fits(&self) -> bool {
        match self {
            Self::Known(known) => known.span(known.ahead.budget.max_tokens).is_none(),
            Self::Fresh { places, .. } => places.is_none(),
        }
    }

    /// Unless it [fits](Self::fits), the results of [`Budget::places_to_cut`], from last to first.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        let len = match self {
            Self::Known(known) => known.ahead.budget.max_tokens + 1,
            Self::Fresh { places, .. } => places.as_ref().map_or(0, Vec::len),
        };
        let place = move |index| match self {
            Self::Known(known) => known.span(index).map(|span| span.start),
            Self::Fresh { places, .. } => places.as_ref().map(|places| places[index]),
        };
        let mut previous = None;
        (0..len).rev().filter_map(place).filter(move |&at| previous.replace(at) != Some(at))
    }

    /// The number of tokens that its first `len` bytes have alone.
    pub fn count(&self, len: usize) -> Result<usize> {
        match self {
            Self::Known(known) => known.count(len),
            Self::Fresh { budget, text, .. } => budget.count(&text[..len]),
        }
    }
}

impl KnownSuffix<'_> {
    /// The span of a token, counted from the start of the suffix.
    fn span(&self, index: usize) -> Option<Range<usize>> {
        let in_rest = || self.rest.get(index - self.head.len());
        let shifted = |span: &Range<usize>| span.start - self.start..span.end - self.start;
        self.head.get(index).cloned().or_else(|| in_rest().map(shifted))
    }

    fn ends_in_reordered_run(&self) -> bool {
        let max_tokens = self.ahead.budget.max_tokens;
        let edge = self.span(max_tokens - 1).zip(self.span(max_tokens));
        edge.is_some_and(|(last_kept, first_dropped)| {
            is_in_reordered_run(&last_kept, &first_dropped)
        })
    }

    fn count(&self, len: usize) -> Result<usize> {
        let (&Ahead { budget, text, ref encoded, .. }, end) = (self.ahead, self.start + len);
        if end == text.len() && end == encoded.end {
            return Ok(self.head.len() + self.rest.len());
        }
        let pipeline = &budget.runner.engine.pipeline;
        let mut near = (self.cut.max(end.saturating_sub(NEAR))..end.min(encoded.end)).rev();
        let is_cut = |&at: &usize| pipeline.find_cut(text.into(), at..at + 1) == Some(at);
        let Some(last_cut) = near.find(is_cut) else { return budget.count(&text[self.start..end]) };
        let tail = budget.runner.count_from(Origin::Middle, &text[last_cut..end], budget.policy)?;
        Ok(self.head.len() + self.rest.partition_point(|span| span.start < last_cut) + tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Runner, bundled};
    use crate::pipeline::policy::SpecialPolicy;
    use crate::testing::tricky_text;

    #[test]
    fn a_known_suffix_agrees_with_encoding_it_alone() {
        let (mut random, mut known) = (fastrand::Rng::with_seed(16), 0);
        for (name, threads) in [("gpt2", 1), ("qwen", 2), ("o200k_base", 1)] {
            let engine = bundled::engine(name).unwrap();
            let runner = Runner { engine: &engine, cache_bytes: 1 << 20 };
            let text = String::from_iter((0..1500).map(|_| tricky_text(&mut random, 30) + " a"));
            let max_tokens = random.usize(1..40);
            let budget = Budget { runner, policy: &SpecialPolicy::AS_TEXT, max_tokens };
            let (mut ahead, mut start) = (Ahead::new(budget, threads, &text), 0);
            while start < text.len() {
                ahead.forget_before(start.saturating_sub(random.usize(..20)));
                let suffix = ahead.suffix(start).unwrap();
                if let Suffix::Known(_) = suffix {
                    let rest = &text[start..];
                    let alone = budget.places_to_cut(rest, Side::Right).unwrap();
                    let places =
                        || Vec::from_iter(Vec::from_iter(suffix.places()).into_iter().rev());
                    assert_eq!((!suffix.fits()).then(places), alone, "{name} at {start}");
                    let len = rest.ceil_char_boundary(random.usize(..200));
                    assert_eq!(suffix.count(len).unwrap(), budget.count(&rest[..len]).unwrap());
                    known += 1;
                }
                start = text.ceil_char_boundary(start + random.usize(1..80));
            }
        }
        assert!(known > 3000, "only {known} suffixes were known");
    }
}
