//! A sink that gives each id its span. An encoder answers a whole window later than it is asked, so the
//! collector is told of each stretch and added token as it is queued.
//!
//! The pieces of a stretch, joined, are the whole stretch. So their lengths alone say where each lies.

use std::collections::VecDeque;
use std::ops::Range;

use super::spaces::Spaces;
use crate::engine::{Engine, Flow, PieceSink, Sink};
use crate::error::Result;
use crate::pipeline::{Placement, Stretch};
use crate::sys::{interrupt, memory};

pub(super) struct Collector<'a> {
    engine: &'a Engine,
    suffix_len: usize,
    /// What the encoder has yet to answer for. It flushes often enough to keep this short.
    queued: VecDeque<Queued>,
    /// The stretch that the next piece is from, unless it has no bytes left.
    stretch: OpenStretch,
    pub ids: Vec<u32>,
    pub spans: Vec<Range<usize>>,
    /// The index and the spaces of each added token.
    pub added: Vec<(usize, Spaces)>,
    pub has_dropped_atoms: bool,
}

enum Queued {
    Stretch(OpenStretch),
    AddedToken(Range<usize>, Spaces),
}

/// A stretch as the model sees it, with a space for each mark.
#[derive(Default)]
struct OpenStretch {
    place: Placement,
    len: usize,
    /// How many of its bytes earlier pieces had.
    done: usize,
    /// The offset of each space that is a mark in the text.
    marks: Vec<usize>,
    /// How much longer than a space a mark is.
    mark_excess: usize,
}

impl OpenStretch {
    #[inline]
    fn offset_in_text(&self, at: usize) -> usize {
        self.place.of(at + self.mark_excess * self.marks.partition_point(|&mark| mark < at))
    }
}

impl<'a> Collector<'a> {
    pub fn new(engine: &'a Engine, expected_ids: usize) -> Self {
        Self {
            engine,
            suffix_len: engine.definition.rules.alphabet.suffix().len(),
            queued: VecDeque::new(),
            stretch: OpenStretch::default(),
            // If the estimate cannot be allocated, the real result may still fit.
            ids: memory::with_capacity(expected_ids).unwrap_or_default(),
            spans: memory::with_capacity(expected_ids).unwrap_or_default(),
            added: Vec::new(),
            has_dropped_atoms: false,
        }
    }

    /// Call this before `stretch` is queued. `base` is the offset of the text that was split.
    pub fn expect_stretch(
        &mut self,
        Stretch { text, place }: Stretch<'_>,
        base: usize,
    ) -> Result<()> {
        let place = Placement { start: base + place.start, ..place };
        let mut stretch = OpenStretch { place, len: text.len(), ..OpenStretch::default() };
        if let Some(mark) = self.engine.definition.rules.alphabet.mark() {
            stretch.mark_excess = mark.len_utf8() - 1;
            for (count, (at, _)) in text.match_indices(mark).enumerate() {
                interrupt::poll_at(count)?;
                memory::push(&mut stretch.marks, at - count * stretch.mark_excess)?;
                stretch.len -= stretch.mark_excess;
            }
        }
        self.queued.push_back(Queued::Stretch(stretch));
        Ok(())
    }

    /// Call this before an added token is queued. It was `found` at the offset `start`.
    pub fn expect_token(&mut self, found: &str, start: usize) -> Result<()> {
        self.queued
            .push_back(Queued::AddedToken(start..start + found.len(), Spaces::of_text(found)));
        self.advance()
    }

    /// Gives their spans to the added tokens that wait for no piece, and opens the stretch after them.
    pub fn advance(&mut self) -> Result<()> {
        while self.stretch.done >= self.stretch.len {
            match self.queued.pop_front() {
                Some(Queued::Stretch(stretch)) => self.stretch = stretch,
                Some(Queued::AddedToken(span, spaces)) => {
                    memory::push(&mut self.added, (self.spans.len(), spaces))?;
                    memory::push(&mut self.spans, span)?;
                }
                None => break,
            }
        }
        Ok(())
    }
}

impl Sink for Collector<'_> {
    fn ids(&mut self, ids: &[u32]) -> Flow {
        self.ids.ids(ids)
    }

    fn piece_sink(&mut self) -> Option<&mut dyn PieceSink> {
        Some(self)
    }
}

impl PieceSink for Collector<'_> {
    #[inline(always)]
    fn words(&mut self, text: &[u8], bounds: &[u16], ids: &[u32]) -> Result<()> {
        let [first, .., last] = *bounds else { return Ok(()) };
        let pieces = bounds.array_windows().map(|&[start, end]| usize::from(start)..end.into());
        let (stretch, len) = (&mut self.stretch, usize::from(last - first));
        // Usually all lie in one stretch that is the text itself, so their bounds are their spans.
        let is_as_written = stretch.marks.is_empty() && self.suffix_len == 0 && stretch.done > 0;
        if !is_as_written || stretch.done + len > stretch.len {
            return pieces.zip(ids).try_for_each(|(piece, &id)| self.piece(&text[piece], &[id]));
        }
        let start = stretch.place.of(stretch.done);
        let in_text = |at: usize| start + at - usize::from(first);
        memory::reserve(&mut self.spans, ids.len())?;
        self.spans.extend(pieces.map(|piece| in_text(piece.start)..in_text(piece.end)));
        stretch.done += len;
        Ok(())
    }

    #[inline(always)]
    fn piece(&mut self, bytes: &[u8], ids: &[u32]) -> Result<()> {
        if self.stretch.done >= self.stretch.len {
            self.advance()?;
        }
        let (stretch, spans, len) = (&self.stretch, &mut self.spans, bytes.len() - self.suffix_len);
        let in_text = |at: usize| stretch.offset_in_text(stretch.done + at.min(len));
        let push = |span: Range<usize>| memory::push(spans, in_text(span.start)..in_text(span.end));
        self.has_dropped_atoms |= self.engine.for_each_span(bytes, ids, push)?;
        self.stretch.done += len;
        Ok(())
    }
}
