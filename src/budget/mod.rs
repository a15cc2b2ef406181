//! Fitting text to a number of tokens, and finding each token's place in it.
//!
//! A part of a text need not encode to a part of the text's ids. So tokens only suggest where to
//! cut, and whatever is returned has been counted on its own.

mod chunks;
mod offsets;
mod truncate;

use std::ops::Range;

pub use chunks::Chunk;

use crate::CoreBPE;
use crate::error::Result;
use crate::memory;
use crate::policy::SpecialPolicy;

/// One end of a text, or of a row of ids.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Side {
    /// The start.
    Left,
    /// The end.
    Right,
}

impl Side {
    /// The first position at or inside `len` bytes from the other end of `text`.
    fn position(self, text: &str, len: usize) -> usize {
        match self {
            Self::Left => text.ceil_char_boundary(text.len().saturating_sub(len)),
            Self::Right => text.floor_char_boundary(len),
        }
    }

    /// The end of `range` that is further from this side.
    fn inner_end(self, range: &Range<usize>) -> usize {
        match self {
            Self::Left => range.end,
            Self::Right => range.start,
        }
    }

    /// What is left of `range` once this side is cut off at `at`.
    fn cut(self, range: Range<usize>, at: usize) -> Range<usize> {
        match self {
            Self::Left => at..range.end,
            Self::Right => range.start..at,
        }
    }
}

#[derive(Clone, Copy)]
struct Budget<'a> {
    bpe: &'a CoreBPE,
    policy: &'a SpecialPolicy,
    max_tokens: usize,
}

impl Budget<'_> {
    fn count(self, text: &str) -> Result<usize> {
        self.bpe.batch().threads(1).special(self.policy).count_one(text.into())
    }

    /// Where `side` might be cut off to leave ever more tokens, up to the budget; or `None`
    /// if all of `text` fits. It reads only a few times as much of the text as fits.
    fn places_to_cut(self, text: &str, side: Side) -> Result<Option<Vec<usize>>> {
        /// The last tokens of a window may be artefacts of its edge.
        const MARGIN: usize = 8;
        let wanted = self.max_tokens.saturating_add(MARGIN);
        let mut len = wanted.saturating_mul(5);
        loop {
            let window = side.cut(0..text.len(), side.position(text, len));
            let (_, spans) = self.bpe.encode_with_offsets(&text[window.clone()], self.policy)?;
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
                let limit = span(self.max_tokens);
                let last_kept = self.max_tokens.checked_sub(1).map(span);
                if last_kept.is_some_and(|last| shared_bytes(last, limit) > char::MAX_LEN_UTF8) {
                    let found = self.bisect(&text[window.clone()], limit.clone(), side)?;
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
