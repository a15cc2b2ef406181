//! Finds the *seams* between whole characters: places that no merge ever crosses. In Chinese, most
//! neighbours have a seam between them, so a piece falls into parts of one or two characters.
//!
//! Suppose that merging starts with the characters `a` and `b` side by side, each as one symbol.
//! Symbols only grow. So a merge across that place joins a token that ends with `a` to one that starts
//! with `b`. The table has a bit for each such pair of characters, in any merge. If the bit of `a` and
//! `b` is clear, there is no such merge, and the two sides merge as they would alone.
//!
//! Pairs share bits by a hash, which keeps the table in the CPU's cache. That can only hide a seam.

use super::characters::CharacterTable;
use super::derivation::Join;
use crate::definition::tokens::Tokens;
use crate::model::image::{ImageReader, ImageWriter};
use crate::sys::array::Array;
use crate::sys::simd::{Lanes, Simd};

/// The table has two to this power bits.
const HASH_BITS: u32 = 18;

#[derive(Clone)]
pub(crate) struct NeighbourTable(Array<u32>);

/// The word of the table that has the bit of two symbols, and how far that bit is from its top.
#[inline(always)]
fn place<L: Lanes>(left: L, right: L) -> (L, L) {
    let hash = left.times(0x9e37_79b1).xor(right.times(0x85eb_ca6b)).shr(32 - HASH_BITS);
    (hash.shr(5), hash.and(31))
}

impl NeighbourTable {
    pub(super) fn compile(tokens: &Tokens, joins: &[Join], characters: &CharacterTable) -> Self {
        let mut bits = vec![0u32; 1 << (HASH_BITS - 5)];
        for join in joins {
            let Some(token) = tokens.get(join.id) else { continue };
            let (left, right) = token.split_at(join.left_len as usize);
            if let Some(left) = characters.symbol_at_end(left)
                && let Some(right) = characters.symbol_at_start(right)
            {
                let (word, bit) = place(left, right);
                bits[word as usize] |= 1 << (31 - bit);
            }
        }
        Self(bits.into())
    }

    /// Sets the top bit of each lane whose two characters a merge may join. Any other bits are garbage.
    #[inline(always)]
    pub fn may_join<S: Simd>(&self, simd: S, left: S::Lanes, right: S::Lanes) -> S::Lanes {
        let (word, bit) = place(left, right);
        simd.look_up(&self.0, word).shl(bit)
    }

    pub(super) fn write(&self, image: &mut ImageWriter) {
        image.array(&self.0);
    }

    pub(super) fn read(image: &mut ImageReader) -> Self {
        Self(image.array())
    }
}
