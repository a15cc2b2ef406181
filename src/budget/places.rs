//! A number of tokens, and the places where a text might be cut to fit it.

use std::ops::Range;

use super::offsets::token_spans;
use crate::definition::tokens::MANY_BYTES_PER_TOKEN;
use crate::engine::Runner;
use crate::error::Result;
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::memory;
use crate::text::Side;

#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    pub runner: Runner<'a>,
    pub policy: &'a SpecialPolicy,
    pub max_tokens: usize,
}

impl Budget<'_> {
    pub(super) fn count(self, text: &str) -> Result<usize> {
        self.runner.count(text, self.policy)
    }

    /// The bytes of `text` that each of its tokens came from.
    pub(super) fn spans(self, text: &str) -> Result<Vec<Range<usize>>> {
        token_spans(self.runner.engine, text, self.policy, &self.runner.encode(text, self.policy)?)
    }

    /// Where `side` might be cut off to leave ever more tokens, up to the budget; or `None`
    /// if all of `text` fits. It reads only a few times as much of the text as fits.
    pub(super) fn places_to_cut(self, text: &str, side: Side) -> Result<Option<Vec<usize>>> {
        /// The last tokens of a window may be artefacts of its edge.
        const MARGIN: usize = 8;
        let wanted = self.max_tokens.saturating_add(MARGIN);
        let mut len = wanted.saturating_mul(MANY_BYTES_PER_TOKEN);
        loop {
            let window = side.cut(0..text.len(), side.position(text, len));
            let spans = self.spans(&text[window.clone()])?;
            if len >= text.len() && spans.len() <= self.max_tokens {
                return Ok(None);
            }
            if len >= text.len() || spans.len() > wanted {
                // The tokens, from the end of the window that is kept.
                let span = |index: usize| match side {
                    Side::Left => &spans[spans.len() - 1 - index],
                    Side::Right => &spans[index],
                };
                let place = |kept| window.start + side.inner_end(span(kept));
                let mut places = memory::collect((0..self.max_tokens + 1).map(place))?;
                let first_dropped = span(self.max_tokens);
                let last_kept = self.max_tokens.checked_sub(1).map(span);
                if last_kept
                    .is_some_and(|last| shared_bytes(last, first_dropped) > char::MAX_LEN_UTF8)
                {
                    let found = self.bisect(&text[window.clone()], first_dropped.clone(), side)?;
                    memory::push(&mut places, window.start + found)?;
                }
                places.dedup();
                return Ok(Some(places));
            }
            len = len.saturating_mul(2);
        }
    }

    /// Where to cut within `span` so that as much of `text` as fits is kept. The tokens of a run of
    /// combining marks that normalization reorders each cover all of it, so they suggest no place.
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

fn shared_bytes(one: &Range<usize>, other: &Range<usize>) -> usize {
    one.end.min(other.end).saturating_sub(one.start.max(other.start))
}
