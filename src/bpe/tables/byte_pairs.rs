//! Lets a merge begin with the pairs of bytes joined that are sure to be joined, which is about
//! half of its work on a Latin word.
//!
//! Two bytes that make the symbol `c` may start as `c` when two things hold:
//!
//! 1. No merge that could take either of them for its other neighbour comes before `c`. So they do
//!    become `c`, and until then no merge numbered above `c` can run anywhere.
//! 2. Every merge that uses `c` is numbered above `c`. So having it early starts nothing early.
//!
//! The second is checked here. The first depends on the bytes on either side, so each pair of
//! bytes records the earliest merge that joins anything across it.

use std::borrow::Cow;

use super::derivation::Join;
use super::image;
use crate::bpe::plain::{FIRST_MERGE, Symbol};
use crate::definition::tokens::Tokens;
use crate::sys::slices::leading;

/// Only symbols below this fit in a [`Crossing`].
const EARLY_SYMBOLS: Symbol = 1 << 15;

/// The earliest merge across two bytes. A lower one is earlier.
///
/// It is twice the merge's symbol, plus one unless that is of these two bytes alone and passes the
/// second check. Merges that are too late for 16 bits all count as [`Crossing::LATE`].
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Crossing(u16);

impl Crossing {
    pub const LATE: Self = Self(u16::MAX);

    /// Whether the two bytes are sure to join. Of two equal merges, the left one goes first.
    #[inline(always)]
    pub fn is_sure_between(self, before: Self, after: Self) -> bool {
        self.0.is_multiple_of(2) & (self < before) & (self <= after)
    }

    #[inline(always)]
    pub fn symbol(self) -> Symbol {
        Symbol::from(self.0 / 2)
    }
}

/// By two bytes as a big-endian number.
#[derive(Clone)]
pub(crate) struct BytePairTable(Cow<'static, [u16]>);

impl BytePairTable {
    pub(super) fn compile(tokens: &Tokens, joins: &[Join]) -> Self {
        let mut is_used_early = vec![false; EARLY_SYMBOLS as usize];
        for join in joins {
            for part in [join.left, join.right].into_iter().filter(|&part| part >= join.symbol) {
                is_used_early.get_mut(part as usize).into_iter().for_each(|flag| *flag = true);
            }
        }
        let mut crossings = vec![Crossing::LATE.0; 1 << 16];
        for join in joins.iter().take_while(|join| join.symbol < EARLY_SYMBOLS) {
            let token = tokens.get(join.id).expect("a join makes a token");
            let across = u16::from_be_bytes(*leading(&token[join.left_len as usize - 1..]));
            let may_start =
                join.left | join.right < FIRST_MERGE && !is_used_early[join.symbol as usize];
            let earliest = &mut crossings[usize::from(across)];
            *earliest = (*earliest).min(2 * join.symbol as u16 + u16::from(!may_start));
        }
        Self(crossings.into())
    }

    /// A look-up for hot loops.
    #[inline(always)]
    pub fn view(&self) -> impl Fn(u8, u8) -> Crossing {
        let crossings: &[u16; 1 << 16] = leading(&self.0);
        |first, second| Crossing(crossings[usize::from(first) << 8 | usize::from(second)])
    }

    pub(super) fn write(&self, image: &mut image::Writer) {
        image.array(&self.0);
    }

    pub(super) fn read(image: &mut image::Reader) -> Self {
        Self(image.array())
    }
}
