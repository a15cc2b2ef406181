//! The front of the cache: a table of short pieces, each with its ids beside it. A look-up reads one
//! entry, and writes the ids to their place in the output without a branch.
//!
//! A key is the piece's bytes, inverted and padded with zeros, as in the word table. So equal keys
//! mean equal pieces.

use bytemuck::{Pod, Zeroable, cast, cast_ref};

use super::allowance::Allowance;
use crate::model::lexicon::NO_ID;
use crate::pipeline::window::Window;
use crate::sys::padded::Padded;
use crate::sys::pages::Pages;
use crate::sys::simd::{LANES, Lanes, Quad, Simd, each, from_memory};
use crate::sys::slices::leading;

/// The longest piece, and the most ids, that an entry holds.
const KEY_BYTES: usize = size_of::<Quad>();
const MOST_IDS: usize = 4;

/// The table starts with this many entries. Each size is a power of two.
const FIRST_ENTRIES: usize = 256 << 10;

const MOST_ENTRIES: usize = 1 << 22;

/// A vector's entries are read this many turns after they are prefetched.
const LAG: usize = 3;

/// A vacant entry is all zeros, which is the key of no piece.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
struct Entry {
    key: Quad,
    /// Padded with [`NO_ID`].
    ids: [u32; MOST_IDS],
}

/// For each length, the bytes that belong to a key. The last is for every piece that is too long. It
/// keeps only the second byte, which gives a key that is neither vacant nor any piece's.
static KEY_MASKS: [Quad; KEY_BYTES + 2] = {
    let (mut masks, mut len) = ([0xff00u128.to_le_bytes(); KEY_BYTES + 2], 1);
    while len <= KEY_BYTES {
        masks[len] = (u128::MAX >> (8 * (KEY_BYTES - len))).to_le_bytes();
        len += 1;
    }
    masks
};

/// A probe is an entry with the wanted key and no id. The index here says which of its eight words
/// equal those of the entry found. If the keys are equal, the words that differ are the ids.
static ID_COUNTS: [u16; 256] = {
    let (mut counts, mut padding) = ([0; 256], 0);
    while padding < 1 << MOST_IDS {
        counts[padding << 4 | 0b1111] = MOST_IDS as u16 - padding.count_ones() as u16;
        padding += 1;
    }
    counts
};

#[inline(always)]
fn key(bytes: &Quad, mask: &Quad) -> Quad {
    each(|i| !bytes[i] & mask[i])
}

/// Its top bits choose the entry.
#[inline(always)]
fn hash<L: Lanes>([a, b, c, d]: [L; 4]) -> L {
    let sum = a.times(0x9e37_79b1).plus(b.times(0x85eb_ca6b));
    sum.plus(c.times(0xc2b2_ae35)).plus(d.times(0x27d4_eb2f))
}

/// Working memory for [`Front::look_up`]: a ring of the vectors that are under way.
#[derive(Zeroable)]
pub(crate) struct Scratch([([Entry; LANES], [u32; LANES]); (LAG + 1).next_power_of_two()]);

pub(crate) struct Front {
    entries: Pages<[Entry]>,
    max_entries: usize,
    /// How many more pieces it takes before it asks to grow.
    room: isize,
}

impl Front {
    /// Returns `None` if there is no memory for it.
    #[cold]
    pub(super) fn new(max_bytes: usize, allowance: &mut Allowance) -> Option<Self> {
        let max_entries =
            1 << (max_bytes / size_of::<Entry>()).min(MOST_ENTRIES).checked_ilog2()?;
        let len = FIRST_ENTRIES.min(max_entries);
        let entries =
            allowance.take(len * size_of::<Entry>()).then(|| Pages::try_zeroed(len))??;
        Some(Self { entries, max_entries, room: len as isize })
    }

    /// The memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.entries)
    }

    /// Whether an entry can hold a piece of this length with this many ids.
    #[inline(always)]
    pub fn fits(len: usize, count: usize) -> bool {
        (len <= KEY_BYTES) & (1..=MOST_IDS).contains(&count)
    }

    /// How far a hash is shifted to give an index.
    #[inline(always)]
    fn shift(&self) -> u32 {
        u32::BITS - self.entries.len().trailing_zeros()
    }

    /// Writes the ids of the pieces of `window`, so that piece `i` has `ids[bounds[i]..bounds[i + 1]]`.
    /// A piece that the table lacks has none.
    ///
    /// Hashing runs a few vectors ahead of reading, so the CPU computes while it waits for memory.
    #[inline(always)]
    pub fn look_up(
        &self,
        simd: impl Simd,
        window: &Window,
        Scratch(ring): &mut Scratch,
        ids: &mut Padded<u32>,
        id_bounds: &mut Padded<u16>,
    ) {
        let (text, piece_bounds) = (window.bytes(), window.bounds());
        let (entries, shift) = (&*self.entries, self.shift());
        let (vectors, mut count) = (window.pieces().div_ceil(LANES), 0u16);
        for (probes, _) in ring.iter_mut().take(vectors) {
            probes.iter_mut().for_each(|probe| probe.ids = [NO_ID; MOST_IDS]);
        }
        for turn in 0..vectors + LAG {
            if turn < vectors {
                let (probes, indexes) = &mut ring[turn % ring.len()];
                let bounds: &[u16; LANES + 1] = piece_bounds.at((turn * LANES) as u16);
                let lens = simd.widen(leading(&bounds[1..])).minus(simd.widen(leading(bounds)));
                let masks = simd.gather(&KEY_MASKS, lens);
                let keys: [Quad; LANES] =
                    each(|i| key(text.at(from_memory(&bounds[i])), masks.get(i)));
                probes.iter_mut().zip(keys).for_each(|(probe, key)| probe.key = key);
                *indexes = simd.numbers(hash(simd.columns(|i| keys[i])).shr(shift));
                simd.prefetch_each(entries, simd.lanes(*indexes));
            }
            if let Some(vector) = turn.checked_sub(LAG) {
                let (probes, indexes) = &mut ring[vector % ring.len()];
                let found = simd.gather(entries, simd.lanes(*indexes));
                let ends: &mut [u16; LANES] = id_bounds.at_mut((vector * LANES + 1) as u16);
                // The compiler unrolls a loop of eight, but not one of sixteen.
                for half in [0, LANES / 2] {
                    for i in half..half + LANES / 2 {
                        let entry = found.get(i);
                        *ids.at_mut(count) = entry.ids;
                        let equal = simd.equal_numbers(cast_ref(&probes[i]), cast_ref(entry));
                        count += ID_COUNTS[usize::from(equal)];
                        ends[i] = count;
                    }
                }
            }
        }
    }

    /// Stores the first `count` of `ids` for the first `len` of `bytes`. They must [fit](Self::fits).
    #[inline(always)]
    pub fn insert(&mut self, bytes: &Quad, len: usize, ids: &[u32; MOST_IDS], count: usize) {
        let ids = each(|i| if i < count { ids[i] } else { NO_ID });
        self.put(Entry { key: key(bytes, &KEY_MASKS[len]), ids });
        self.room -= 1;
    }

    #[inline(always)]
    fn put(&mut self, entry: Entry) {
        let index = hash::<u32>(cast(entry.key)).shr(self.shift());
        self.entries[index as usize] = entry;
    }

    #[inline]
    pub(super) fn is_crowded(&self) -> bool {
        self.room < 0
    }

    #[inline(never)]
    pub(super) fn grow(&mut self, allowance: &mut Allowance) {
        let len = 2 * self.entries.len();
        if len <= self.max_entries
            && allowance.take(self.bytes())
            && let Some(entries) = Pages::try_zeroed(len)
        {
            let old = std::mem::replace(&mut self.entries, entries);
            old.iter().filter(|entry| entry.key[0] != 0).for_each(|&entry| self.put(entry));
        }
        // Doubling the table takes about as long as one miss for each of its entries.
        self.room = self.entries.len() as isize;
    }
}
