//! Finds the byte pairs that are certain to merge, so that merging can start with them already
//! joined. That saves about half of the merges in a Latin word.
//!
//! Suppose that two adjacent bytes merge into the symbol `c`. Starting from `c` gives the same
//! result if two conditions hold:
//!
//! 1. No merge that could join either byte to its other neighbour comes before `c`. So the two
//!    bytes do become `c`. Until they do, no merge numbered above `c` can run anywhere in the
//!    piece.
//! 2. Every merge that uses `c` is numbered above `c`. So making `c` early lets no other merge run
//!    early.
//!
//! Condition 2 is checked when the table is built. Condition 1 depends on the neighbouring bytes,
//! so it is checked during encoding. For that, the table records the earliest merge that crosses
//! the boundary between each pair of bytes.

use super::derivation::Join;
use crate::definition::tokens::Tokens;
use crate::model::bpe::plain::{BYTE_SYMBOLS, Symbol};
use crate::model::image::{ImageReader, ImageWriter};
use crate::sys::array::Array;
use crate::sys::simd::{Lanes, from_memory};
use crate::sys::slices::leading;

/// Only symbols below this fit in a [`Crossing`].
const EARLY_SYMBOLS: Symbol = 1 << 15;

/// The earliest merge that crosses the boundary between two bytes. A lower value is earlier.
///
/// The value is `2 * symbol` if that merge joins just these two bytes and meets condition 2.
/// Otherwise it is `2 * symbol + 1`. If there is no such merge, or its value does not fit in 16
/// bits, the value is [`Crossing::LATE`].
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Crossing(u16);

impl Crossing {
    const LATE: Self = Self(u16::MAX);

    /// Takes the crossings before, at and after the middle of a byte pair. Gives the pair's symbol if
    /// its bytes are certain to join, or else a number with its top bit set. On a tie, the left
    /// merge goes first.
    #[inline(always)]
    pub fn sure_symbols<L: Lanes>([before, here, after]: [L; 3]) -> L {
        let symbols = here.and(1).if_below(1, here.shr(1), UNSURE);
        here.if_below(before, after.if_below(here, UNSURE, symbols), UNSURE)
    }
}

impl From<Crossing> for u32 {
    #[inline(always)]
    fn from(crossing: Crossing) -> Self {
        crossing.0.into()
    }
}

/// Unlike any symbol, it has its top bit set.
const UNSURE: u32 = u32::MAX;

/// The [`Crossing`] of every byte pair, indexed by the two bytes as a little-endian number.
///
/// The table serves only UTF-8, which never has the byte 0xff. A crossing beside that byte is always
/// late, so it can separate pieces.
#[derive(Clone)]
pub(crate) struct BytePairTable(Array<u16>);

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
            if token.contains(&0xff) {
                continue;
            }
            let across = u16::from_le_bytes(*leading(&token[join.left_len as usize - 1..]));
            let may_start =
                join.left | join.right < BYTE_SYMBOLS && !is_used_early[join.symbol as usize];
            let earliest = &mut crossings[usize::from(across)];
            *earliest = (*earliest).min(2 * join.symbol as u16 + u16::from(!may_start));
        }
        Self(crossings.into())
    }

    /// Returns a look-up function that needs no bounds check, for hot loops.
    #[inline(always)]
    pub fn view(&self) -> impl Fn([u8; 2]) -> Crossing {
        let crossings: &[u16; 1 << 16] = leading(&self.0);
        |across| Crossing(from_memory(&crossings[usize::from(u16::from_le_bytes(across))]))
    }

    pub(super) fn write(&self, image: &mut ImageWriter) {
        image.array(&self.0);
    }

    pub(super) fn read(image: &mut ImageReader) -> Self {
        Self(image.array())
    }
}
