//! Encodes a long text once, a block at a time, so that the tokens of its parts need not be found
//! again for each chunk.
//!
//! Between two [safe cuts](crate::pipeline::Pipeline::find_cut), a part has the same tokens as the
//! whole text. So only the few bytes outside its first and last cut are encoded anew.

use std::ops::Range;

use super::places::{Budget, MARGIN, is_in_reordered_run};
use crate::error::Result;
use crate::pipeline::Origin;
use crate::sys::memory;
use crate::text::Side;

/// How many bytes to encode at a time. Their spans then stay in the CPU's cache.
const BLOCK: usize = 16 << 10;

/// How many bytes to search for a safe cut.
const NEAR: usize = 256;

pub(super) struct Ahead<'a> {
    budget: Budget<'a>,
    text: &'a str,
    /// The spans of the tokens in `text[encoded]`.
    spans: Vec<Range<usize>>,
    /// It ends at a safe cut, or at either end of the text.
    encoded: Range<usize>,
}

/// The first tokens that the text from `start` on has when it is encoded alone. They are more than
/// the budget, unless the text ends first.
pub(super) struct Suffix<'a> {
    ahead: &'a Ahead<'a>,
    start: usize,
    /// The spans before the first safe cut, counted from `start`.
    head: Vec<Range<usize>>,
    cut: usize,
    /// The spans after that cut, counted from the start of the whole text.
    rest: &'a [Range<usize>],
}

impl<'a> Ahead<'a> {
    pub fn new(budget: Budget<'a>, text: &'a str) -> Self {
        Self { budget, text, spans: Vec::new(), encoded: 0..0 }
    }

    /// Frees the spans before `start`, once they are most of those that are held.
    pub fn forget_before(&mut self, start: usize) {
        let stale = self.tokens_before(start);
        if stale > self.spans.len() / 2 {
            self.spans.drain(..stale);
            self.encoded.start = start;
        }
    }

    /// Returns `None` if safe cuts are too rare here to be of use.
    pub fn suffix(&mut self, start: usize) -> Result<Option<Suffix<'_>>> {
        let cut = if start == 0 { Some(0) } else { self.cut_after(start) };
        let Some(cut) = cut.filter(|&cut| cut >= self.encoded.start) else { return Ok(None) };
        if self.encoded.end < cut {
            self.spans.clear();
            self.encoded = cut..cut;
        }
        let wanted = self.budget.max_tokens.saturating_add(MARGIN);
        while self.encoded.end < self.text.len()
            && self.spans.len() - self.tokens_before(cut) <= wanted
        {
            if !self.encode_block()? {
                return Ok(None);
            }
        }
        let head = self.budget.spans(Origin::Start, &self.text[start..cut])?;
        let rest = &self.spans[self.tokens_before(cut)..];
        Ok(Some(Suffix { ahead: self, start, head, cut, rest }))
    }

    fn encode_block(&mut self) -> Result<bool> {
        let start = self.encoded.end;
        let Some(end) = self.cut_after(start + BLOCK) else { return Ok(false) };
        let spans = self.budget.spans(Origin::Start.at(start), &self.text[start..end])?;
        memory::reserve(&mut self.spans, spans.len())?;
        self.spans.extend(spans.into_iter().map(|span| start + span.start..start + span.end));
        self.encoded.end = end;
        Ok(true)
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
    /// The span of a token, counted from the start of the suffix.
    fn span(&self, index: usize) -> Option<Range<usize>> {
        let in_rest = || self.rest.get(index - self.head.len());
        let shifted = |span: &Range<usize>| span.start - self.start..span.end - self.start;
        self.head.get(index).cloned().or_else(|| in_rest().map(shifted))
    }

    /// The same as [`Budget::places_to_cut`] for the right side of the suffix.
    pub fn places_to_cut(&self) -> Result<Option<Vec<usize>>> {
        let (Ahead { budget, text, .. }, max_tokens) = (self.ahead, self.ahead.budget.max_tokens);
        let Some(first_dropped) = self.span(max_tokens) else { return Ok(None) };
        if self.span(max_tokens - 1).is_some_and(|last| is_in_reordered_run(&last, &first_dropped))
        {
            return budget.places_to_cut(&text[self.start..], Side::Right);
        }
        let mut places = memory::with_capacity(max_tokens + 1)?;
        places.extend(self.head.iter().take(max_tokens + 1).map(|span| span.start));
        let rest = &self.rest[..max_tokens + 1 - places.len()];
        places.extend(rest.iter().map(|span| span.start - self.start));
        places.dedup();
        Ok(Some(places))
    }

    /// The number of tokens that the first `len` bytes of the suffix have alone.
    pub fn count(&self, len: usize) -> Result<usize> {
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
