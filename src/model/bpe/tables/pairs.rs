//! The pair table maps two adjacent symbols to the symbol that they merge into. A look-up takes no
//! branch, and compares the whole key. The hashes are 32 bits wide, so that a vector unit can
//! compute many at a time.

use super::derivation::Join;
use crate::error::Result;
use crate::model::bpe::plain::{NO_MERGE, SYMBOL_BITS, Symbol};
use crate::model::image::{ImageReader, ImageWriter};
use crate::model::perfect_hash::{self, Filtered, Hash, Placed, Underway};
use crate::sys::simd::{LANES, Lanes, Simd};
use crate::sys::slices::leading;

/// A symbol that joins with nothing.
pub(crate) const WALL: Symbol = NO_MERGE - 1;

/// Three packed symbols. From the top bits down, they are the left, the right and the merged
/// symbol.
type Entry<L = u32> = [L; 2];

#[derive(Clone)]
pub(crate) struct PairTable(Placed<Filtered, Entry>);

/// Working memory for [`PairTable::join_all`].
pub(crate) type PairScratch = Underway<2>;

#[inline(always)]
fn key<L: Lanes>(left: L, right: L) -> Entry<L> {
    [left.shl(32 - SYMBOL_BITS).or(right.shr(32 - SYMBOL_BITS)), right.shl(SYMBOL_BITS)]
}

#[inline(always)]
fn hash<L: Lanes>(left: L, right: L, seed: u64) -> Hash<L> {
    let (a, b) = (seed as u32 | 1, (seed >> 32) as u32 | 1);
    // Without this, the pair `(0, 0)` would hash to zero. A pilot is a multiplier, so no pilot could
    // move that key to another slot.
    let right = right.xor(u32::MAX);
    [left.times(a).xor(right.times(0x9e37_79b1)), left.times(0x85eb_ca6b).xor(right.times(b))]
}

/// Hashes a pair, or gives zero if either symbol is a wall, as in a third of all look-ups. Zero
/// selects the first bucket and the first entry, which stay in the CPU cache.
#[inline(always)]
fn hash_unless_wall<L: Lanes>(left: L, right: L, seed: u64) -> Hash<L> {
    let keep = left.if_below(WALL, right.if_below(WALL, u32::MAX, 0), 0);
    let [bucket_hash, slot_hash] = hash(left, right, seed);
    [bucket_hash.and(keep), slot_hash.and(keep)]
}

#[inline(always)]
fn answer<L: Lanes>(key: Entry<L>, entry: Entry<L>) -> L {
    // If the keys match, the XOR cancels them and leaves only the merged symbol. If they differ,
    // some higher bit stays set.
    let rest = entry[1].xor(key[1]);
    entry[0].xor(key[0]).or(rest.shr(SYMBOL_BITS)).if_below(1, rest, NO_MERGE)
}

impl PairTable {
    pub(super) fn compile(joins: &[Join]) -> Result<Self> {
        let entry = |join: &Join| {
            let [high, low] = key(join.left, join.right);
            [high, low | join.symbol]
        };
        let hash = |join: &Join, seed| hash(join.left, join.right, seed);
        perfect_hash::place(joins, hash, entry, [u32::MAX; 2]).map(Self)
    }

    #[inline(always)]
    pub fn join(&self, left: Symbol, right: Symbol) -> Symbol {
        answer(key(left, right), self.0.locate(hash_unless_wall(left, right, self.0.seed)))
    }

    /// Runs [`Self::join`] on the first `count` pairs. Each slice must have whole vectors, whose last
    /// lanes may be garbage.
    #[inline(always)]
    pub fn join_all(
        &self,
        simd: impl Simd,
        [lefts, rights]: [&[Symbol]; 2],
        count: usize,
        scratch: &mut PairScratch,
        out: &mut [Symbol],
    ) {
        self.0.locate_all(
            simd,
            count.div_ceil(LANES),
            scratch,
            #[inline(always)]
            |vector| {
                let left = simd.lanes(*leading(&lefts[vector * LANES..]));
                let right = simd.lanes(*leading(&rights[vector * LANES..]));
                (key(left, right), hash_unless_wall(left, right, self.0.seed))
            },
            #[inline(always)]
            |vector, key, entries| {
                let entry = |i| bytemuck::cast::<Entry, u64>(*entries.get(i));
                let [high, low, ..] = simd.columns(|i| bytemuck::cast([entry(i), 0]));
                out.as_chunks_mut().0[vector] = simd.numbers(answer(key, [high, low]));
            },
        );
    }

    pub(super) fn write(&self, image: &mut ImageWriter) {
        self.0.write(image);
    }

    pub(super) fn read(image: &mut ImageReader) -> Self {
        Self(Placed::read(image))
    }
}
