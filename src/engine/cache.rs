//! A per-thread cache from pieces to the ids that merging gave them. It is direct-mapped, so a new
//! piece overwrites whatever was in its slot. A slot is one cache line that holds a key and its
//! ids.
//!
//! Second-chance eviction is no faster, so a slot keeps no record of its use.

use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use crate::bpe::tables::{fold, hash_bytes};
use crate::sys::pages::Pages;

pub(super) const KEY_BYTES: usize = 32;

/// The piece's bytes, inverted and padded with zeros, as in the word table.
pub(super) type Key = [u64; KEY_BYTES / 8];

/// Up to seven ids. The last element holds their count.
pub(super) type Ids = [u32; 8];
pub(super) const MAX_IDS: usize = 7;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Slot {
    pub key: Key,
    pub ids: Ids,
}

impl Slot {
    /// Whether this slot holds the ids for `key`. A vacant slot has the all-zero key, as does a
    /// piece that is too long. So the slot must also have at least one id.
    #[inline(always)]
    pub fn answers(&self, key: &Key) -> bool {
        let difference = (0..key.len()).fold(0, |bits, i| bits | self.key[i] ^ key[i]);
        (difference == 0) & (self.ids[MAX_IDS] != 0)
    }
}

/// The key of the piece `bytes[..len]`. A piece longer than [`KEY_BYTES`] gets the all-zero key,
/// which is never cached.
///
/// If the piece ends in a Chinese or Japanese character, the limit is four such characters. A
/// longer piece is a clause that is unlikely to recur, and it would only evict pieces that do.
#[inline(always)]
pub(super) fn key(bytes: &[u8; KEY_BYTES], len: usize) -> Key {
    const ONES_THEN_ZEROS: [[u8; KEY_BYTES]; 2] = [[0xff; KEY_BYTES], [0; KEY_BYTES]];
    let ends_in_cjk = matches!(bytes[len.wrapping_sub(3) % KEY_BYTES], 0xe3..=0xe9);
    let longest = select_unpredictable(ends_in_cjk, 4 * 3, KEY_BYTES);
    let len = select_unpredictable(len <= longest, len, 0);
    let mask = &ONES_THEN_ZEROS.as_flattened()[KEY_BYTES - len..][..KEY_BYTES];
    let (mask, mut key): (Key, Key) = (bytemuck::pod_read_unaligned(mask), bytemuck::cast(*bytes));
    for (word, mask) in key.iter_mut().zip(mask) {
        *word = !*word & mask;
    }
    key
}

/// The key of a piece that is longer than [`KEY_BYTES`], made of its length and its hash. Two long
/// pieces can have the same key, so the caller must verify a hit. The first byte is zero, so the
/// key never equals that of a short piece.
pub(super) fn key_of_long(piece: &[u8]) -> Key {
    [(piece.len() as u64) << 8, hash_bytes(piece, 1), 0, 0]
}

/// Whether `key` holds all the bytes of its piece. If so, equal keys mean equal pieces.
#[inline(always)]
pub(super) fn is_whole(key: &Key) -> bool {
    key[0] as u8 != 0
}

const FIRST_SLOTS: usize = 256;
const GROWTH: usize = 4;

pub(super) struct Cache {
    /// The number of slots is a power of two. A cache of size zero has one slot, which stays
    /// vacant.
    slots: Pages<Slot>,
    max_slots: usize,
    insertions: usize,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        let max_slots = (max_bytes / size_of::<Slot>()).checked_ilog2().map_or(0, |bits| 1 << bits);
        Self { slots: Pages::zeroed(max_slots.clamp(1, FIRST_SLOTS)), max_slots, insertions: 0 }
    }

    #[inline(always)]
    pub fn index(&self, key: &Key) -> usize {
        let hash = fold(key[0] ^ 0xa076_1d64_78bd_642f, key[1] ^ 0xe703_7ed1_a0b4_28db)
            ^ fold(key[2] ^ 0x8ebc_6af0_9c88_c6e3, key[3] ^ 0x5899_65cc_7537_4cc3);
        hash as usize & (self.slots.len() - 1)
    }

    #[inline(always)]
    pub fn slot(&self, index: usize) -> &Slot {
        &self.slots[index]
    }

    /// Stores the first `count` of `ids`. It does nothing if there are too many ids, or if the
    /// piece has the all-zero key.
    #[inline(always)]
    pub fn insert(&mut self, index: usize, key: &Key, ids: &Ids, count: usize) {
        if count <= MAX_IDS && key[0] != 0 && self.max_slots > 0 {
            let slot = &mut self.slots[index];
            slot.key = *key;
            slot.ids = *ids;
            slot.ids[MAX_IDS] = count as u32;
            self.insertions += 1;
        }
    }

    /// Grows the cache once it has had enough insertions. Growing changes what [`Self::index`]
    /// returns.
    ///
    /// The threshold rises with the square of the size, because a larger cache has two costs to
    /// repay. Its new pages must be faulted in, and it fits only in slower levels of the CPU cache.
    #[inline]
    pub fn grow_if_crowded(&mut self) {
        if self.slots.len() < self.max_slots
            && self.insertions > (self.slots.len() / 64).saturating_pow(2)
        {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.max_slots.min(GROWTH * self.slots.len());
        let Some(larger) = Pages::try_zeroed(len) else { return };
        for &slot in &*std::mem::replace(&mut self.slots, larger) {
            let index = self.index(&slot.key);
            self.slots[index] = slot;
        }
    }
}
