//! The pair table: two adjacent symbols, to the symbol that they merge into, without a branch.
//!
//! Its hashes are of 32 bits, so that vector units can work out eight at a time.
//! Most pairs that are asked about do not merge; a small filter beside
//! each pilot says so for nearly all of them, and saves a cache miss among the entries.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use super::derivation::Step;
use super::image;
use super::perfect_hash::{self, Placed, odd_numbers, pick, scale};
use crate::bpe::{NO_MERGE, SYMBOL_BITS, Symbol};
use crate::error::Result;

/// How many pairs [`Pairs::join_all`] takes at a time.
pub(crate) const AT_ONCE: usize = 8;

/// The left symbol, the right symbol and the merged symbol, from the top bits down.
type Entry = [u32; 2];

#[derive(Clone)]
pub(crate) struct PairTable {
    seed: u64,
    /// In the low half a pilot, and in the high half the union of its keys' [`filter_bits`].
    buckets: Cow<'static, [u32]>,
    entries: Cow<'static, [Entry]>,
}

/// A view of the table for hot loops.
#[derive(Clone, Copy)]
pub(crate) struct Pairs<'a> {
    multipliers: [u32; 4],
    buckets: &'a [u32],
    entries: &'a [Entry],
}

#[inline(always)]
fn key(left: Symbol, right: Symbol) -> Entry {
    [left << (32 - SYMBOL_BITS) | right >> (32 - SYMBOL_BITS), right << SYMBOL_BITS]
}

/// The half of a pair's hash that picks its bucket, and the half that picks its slot.
#[inline(always)]
fn hash(left: Symbol, right: Symbol, [a, b, c, d]: [u32; 4]) -> [u32; 2] {
    // Inverting one side keeps two zero bytes from hashing to zero, which no pilot could move.
    let mix = |x: u32, y: u32| left.wrapping_mul(x) ^ (!right).wrapping_mul(y);
    [mix(a, b), mix(c, d)]
}

#[inline(always)]
fn filter_bits(slot_hash: u32) -> u32 {
    0x1_0000 << (slot_hash >> 28) | 0x1_0000 << (slot_hash >> 24 & 15)
}

impl Pairs<'_> {
    #[inline(always)]
    fn bucket_hash(self, left: Symbol, right: Symbol) -> u32 {
        hash(left, right, self.multipliers)[0]
    }

    /// The uniform number that picks a pair's entry.
    #[inline(always)]
    fn entry_hash(self, left: Symbol, right: Symbol, bucket: u32) -> u32 {
        let [_, slot_hash] = hash(left, right, self.multipliers);
        // A pair that the filter rules out is sent to slot 0, which is always in cache.
        let pilot = select_unpredictable(filter_bits(slot_hash) & !bucket == 0, bucket & 0xffff, 0);
        slot_hash.wrapping_mul(pilot)
    }

    #[inline(always)]
    fn answer(left: Symbol, right: Symbol, entry: Entry) -> Symbol {
        // With the same key, only the merged symbol is left; with any other, a larger number.
        let key = key(left, right);
        select_unpredictable(entry[0] == key[0], (entry[1] ^ key[1]).min(NO_MERGE), NO_MERGE)
    }

    #[inline(always)]
    pub fn join(self, left: Symbol, right: Symbol) -> Symbol {
        let bucket = *pick(self.buckets, self.bucket_hash(left, right));
        Self::answer(left, right, *pick(self.entries, self.entry_hash(left, right, bucket)))
    }

    /// [`Self::join`] for many pairs. Each step is a loop of its own: those that compute are
    /// vectorized, and those that load are so short that dozens of cache misses overlap.
    #[inline(always)]
    pub fn join_all(self, lefts: &[Symbol], rights: &[Symbol], out: &mut [Symbol]) {
        assert!(!self.buckets.is_empty() && !self.entries.is_empty());
        let mut entries = [[0; 2]; 128];
        for ((lefts, rights), out) in
            lefts.chunks(128).zip(rights.chunks(128)).zip(out.chunks_mut(128))
        {
            let pairs = || lefts.iter().zip(rights);
            for ((&left, &right), out) in pairs().zip(&mut *out) {
                *out = self.bucket_hash(left, right);
            }
            for out in &mut *out {
                *out = *pick(self.buckets, *out);
            }
            for ((&left, &right), out) in pairs().zip(&mut *out) {
                *out = self.entry_hash(left, right, *out);
            }
            for (out, entry) in out.iter().zip(&mut entries) {
                *entry = *pick(self.entries, *out);
            }
            for (((&left, &right), out), &entry) in pairs().zip(out).zip(&entries) {
                *out = Self::answer(left, right, entry);
            }
        }
    }
}

impl PairTable {
    pub(super) fn compile(steps: &[Step]) -> Result<Self> {
        let halves = |step: &Step, seed| hash(step.left, step.right, odd_numbers(seed));
        let entry = |step: &Step, _| {
            let [high, low] = key(step.left, step.right);
            [high, low | step.symbol]
        };
        let Placed { seed, pilots, entries } =
            perfect_hash::place(steps, halves, entry, [u32::MAX; 2])?;
        let mut buckets: Vec<u32> = pilots.iter().map(|&pilot| pilot.into()).collect();
        for [bucket_hash, slot_hash] in steps.iter().map(|step| halves(step, seed)) {
            buckets[scale(bucket_hash, pilots.len())] |= filter_bits(slot_hash);
        }
        Ok(Self { seed, buckets: buckets.into(), entries })
    }

    #[inline(always)]
    pub fn view(&self) -> Pairs<'_> {
        Pairs {
            multipliers: odd_numbers(self.seed),
            buckets: &self.buckets,
            entries: &self.entries,
        }
    }

    pub(super) fn write(&self, image: &mut image::Writer) {
        image.number(self.seed);
        image.array(&self.buckets);
        image.array(&self.entries);
    }

    pub(super) fn read(image: &mut image::Reader) -> Self {
        Self { seed: image.number(), buckets: image.array(), entries: image.array() }
    }
}
