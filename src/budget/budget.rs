//! [`Budget`], a token limit, and the search for places to cut a text so that it fits. The places
//! are only candidates: the caller must count the text that it keeps.

use std::ops::Range;

use crate::align::Aligned;
use crate::definition::tokens::MANY_BYTES_PER_TOKEN;
use crate::engine::Runner;
use crate::error::Result;
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::memory;
use crate::text::Side;

/// How many tokens beyond the budget a window must have. Tokens near the window's cut edge may differ
/// from those of the whole text.
pub(super) const MARGIN: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    pub runner: Runner<'a>,
    pub policy: &'a SpecialPolicy,
    pub max_tokens: usize,
}

impl Budget<'_> {
    pub(super) fn count(self, text: &str) -> Result<usize> {
        self.runner.count_from(Origin::Start, text, self.policy)
    }

    /// The bytes of `text` that each of its tokens came from.
    pub(super) fn spans(self, origin: Origin, text: &str) -> Result<Vec<Range<usize>>> {
        Ok(Aligned::of(self.runner, origin, text, self.policy)?.spans)
    }

    /// Returns candidate offsets at which to cut off `side`, or `None` if all of `text` fits. Each
    /// offset keeps more tokens than the one before, up to the budget.
    ///
    /// It encodes only a window at the end that is kept, and doubles the window until it has enough
    /// tokens. So it reads only a few times as much text as fits.
    pub(super) fn places_to_cut(self, text: &str, side: Side) -> Result<Option<Vec<usize>>> {
        let wanted = self.max_tokens.saturating_add(MARGIN);
        let mut len = wanted.saturating_mul(MANY_BYTES_PER_TOKEN);
        loop {
            let window = side.cut(0..text.len(), side.position(text, len));
            let spans = self.spans(Origin::Start, &text[window.clone()])?;
            if len >= text.len() && spans.len() <= self.max_tokens {
                return Ok(None);
            }
            if len >= text.len() || spans.len() > wanted {
                // Indexes the tokens starting from whichever end of the window is kept.
                let span = |index: usize| match side {
                    Side::Left => &spans[spans.len() - 1 - index],
                    Side::Right => &spans[index],
                };
                let place = |kept| window.start + side.inner_end(span(kept));
                let mut places = memory::collect((0..self.max_tokens + 1).map(place))?;
                let first_dropped = span(self.max_tokens);
                let last_kept = self.max_tokens.checked_sub(1).map(span);
                if last_kept.is_some_and(|last| is_in_reordered_run(last, first_dropped)) {
                    let found = self.bisect(&text[window.clone()], first_dropped.clone(), side)?;
                    memory::push(&mut places, window.start + found)?;
                }
                places.dedup();
                return Ok(Some(places));
            }
            len = len.saturating_mul(2);
        }
    }

    /// Finds, by binary search within `span`, the cut that keeps as much of `text` as fits.
    ///
    /// This is for a run of combining marks that normalization reorders. Every token of such a run
    /// has the whole run as its span, so the spans suggest no cut inside it.
    fn bisect(self, text: &str, mut span: Range<usize>, side: Side) -> Result<usize> {
        loop {
            let middle = text.ceil_char_boundary(span.start.midpoint(span.end).max(span.start + 1));
            let middle =
                if middle < span.end { middle } else { text.floor_char_boundary(span.end - 1) };
            if middle <= span.start {
                return Ok(side.inner_end(&span));
            }
            let fits = self.count(&text[side.cut(0..text.len(), middle)])? <= self.max_tokens;
            span =
                if fits == (side == Side::Right) { middle..span.end } else { span.start..middle };
        }
    }
}

/// Whether two tokens' spans share more than one character could explain.
pub(super) fn is_in_reordered_run(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.end.min(other.end).saturating_sub(one.start.max(other.start)) > char::MAX_LEN_UTF8
}
