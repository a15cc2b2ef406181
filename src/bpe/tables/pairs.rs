//! The pair table maps two adjacent symbols to the symbol that they merge into. A look-up takes no
//! branch, and compares the whole key. The hashes are 32 bits wide, so that a vector unit can
//! compute eight at a time.

use std::hint::select_unpredictable;

use super::derivation::Join;
use super::image;
use super::perfect_hash::{self, Bucket, Filtered, Hash, Placed};
use crate::bpe::plain::{NO_MERGE, SYMBOL_BITS, Symbol};
use crate::error::Result;
use crate::sys::slices::pick;

/// [`PairTable::join_all`] is quickest on a multiple of this many pairs.
pub(crate) const AT_ONCE: usize = 8;

/// A symbol that joins with nothing.
pub(crate) const WALL: Symbol = NO_MERGE - 1;

/// Three packed symbols. From the top bits down, they are the left, the right and the merged
/// symbol.
type Entry = [u32; 2];

#[derive(Clone)]
pub(crate) struct PairTable(Placed<Filtered, Entry>);

#[inline(always)]
fn key(left: Symbol, right: Symbol) -> Entry {
    [left << (32 - SYMBOL_BITS) | right >> (32 - SYMBOL_BITS), right << SYMBOL_BITS]
}

#[inline(always)]
fn hash(left: Symbol, right: Symbol, seed: u64) -> Hash {
    let (a, b) = (seed as u32 | 1, (seed >> 32) as u32 | 1);
    // Without the `!`, the pair `(0, 0)` would hash to zero. A pilot is a multiplier, so no pilot
    // could move that key to another slot.
    let mix = |x: u32, y: u32| left.wrapping_mul(x) ^ (!right).wrapping_mul(y);
    [mix(a, 0x9e37_79b1), mix(0x85eb_ca6b, b)]
}

/// Hashes a pair, or gives zero if either symbol is a wall, as in a third of all look-ups. Zero
/// selects the first bucket and the first entry, which stay in the CPU cache.
#[inline(always)]
fn hash_unless_wall(left: Symbol, right: Symbol, seed: u64) -> Hash {
    let keep = u32::from(left.max(right) < WALL).wrapping_neg();
    let [bucket_hash, slot_hash] = hash(left, right, seed);
    [bucket_hash & keep, slot_hash & keep]
}

#[inline(always)]
fn answer(left: Symbol, right: Symbol, entry: Entry) -> Symbol {
    // If the keys match, the XOR cancels them and leaves only the merged symbol. If they differ,
    // some higher bit stays set.
    let key = key(left, right);
    let rest = entry[1] ^ key[1];
    select_unpredictable((entry[0] ^ key[0]) | rest >> SYMBOL_BITS == 0, rest, NO_MERGE)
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
        answer(left, right, self.0.locate(hash_unless_wall(left, right, self.0.seed)))
    }

    /// Runs [`Self::join`] on many pairs, with a separate loop for each step. The loops that
    /// compute are vectorized. The loops that load are so short that dozens of cache misses
    /// overlap.
    #[inline(always)]
    pub fn join_all(
        &self,
        lefts: &[Symbol],
        rights: &[Symbol],
        out: &mut [Symbol],
        prefetch: impl Fn(&Entry),
    ) {
        let (seed, buckets, entries) = (self.0.seed, &*self.0.buckets, &*self.0.entries);
        assert!(!buckets.is_empty() && !entries.is_empty());
        let pairs = || lefts.iter().zip(rights);
        for ((&left, &right), out) in pairs().zip(&mut *out) {
            *out = hash_unless_wall(left, right, seed)[0];
        }
        for out in &mut *out {
            *out = pick(buckets, *out).0;
        }
        for ((&left, &right), out) in pairs().zip(&mut *out) {
            *out = Filtered(*out).steer(hash_unless_wall(left, right, seed)[1]);
        }
        for &out in &*out {
            prefetch(pick(entries, out));
        }
        for ((&left, &right), out) in pairs().zip(out) {
            *out = answer(left, right, *pick(entries, *out));
        }
    }

    pub(super) fn write(&self, image: &mut image::Writer) {
        self.0.write(image);
    }

    pub(super) fn read(image: &mut image::Reader) -> Self {
        Self(Placed::read(image))
    }
}
