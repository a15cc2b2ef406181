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

    /// Where `side` might be cut off to leave no token, one, and so on up to the budget; or `None`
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
                let places = (0..=self.max_tokens).map(|kept| match side {
                    Side::Left => window.start + spans[spans.len() - 1 - kept].end,
                    Side::Right => spans[kept].start,
                });
                return Ok(Some(places.collect()));
            }
            len = len.saturating_mul(2);
        }
    }
}
