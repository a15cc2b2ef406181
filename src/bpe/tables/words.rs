//! The word table maps a short piece to its id, if the piece encodes as one token. A look-up probes
//! one 16-byte entry.
//!
//! A key is the piece's bytes, inverted and padded with zeros. For example, `Hi` (`48 69`) has the
//! key `B7 96 00 00 ...`. UTF-8 never contains the byte 0xff, so no inverted byte is zero. A key
//! therefore needs no length field: equal keys mean equal pieces.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::derivation::NO_ID;
use super::image;
use super::perfect_hash::{self, Bucket, Hash, Placed, fold};
use crate::error::Result;
use crate::sys::slices::{leading, pick};

/// The longest piece that has a key.
pub(crate) const KEY_BYTES: usize = 13;

/// How many pieces [`WordTable::look_up`] takes at a time.
pub(crate) const GROUP: usize = 128;

/// Thirteen bytes for the piece, then three zero bytes. An entry is a key with the id stored in
/// those three bytes.
type Key = [u64; 2];

/// The bit offset of the id in the second word of an entry.
const ID_SHIFT: u32 = 40;

/// The entry of an empty slot. It matches no key, because a key whose first byte is zero is all
/// zeros.
const VACANT: Key = [0, u64::MAX];

/// `MASKS[len]` selects the first `len` bytes of a key. A piece longer than [`KEY_BYTES`] gets an
/// empty mask, and so the all-zero key.
///
/// The last row is padding. With it, 16 bytes follow any `u8` offset, so no bounds check is needed.
static MASKS: [[u8; 16]; 17] = {
    let mut masks = [[0; 16]; 17];
    let mut len = 1;
    while len <= KEY_BYTES {
        masks[len] = ((1u128 << (8 * len)) - 1).to_le_bytes();
        len += 1;
    }
    masks
};

/// The byte offset in [`MASKS`] of the mask for a piece of this length.
#[inline(always)]
fn mask_of(len: u16) -> u8 {
    len.min(15) as u8 * 16
}

#[inline(always)]
fn key(bytes: &[u8; 16], mask: u8) -> Key {
    let mask: &[u8; 16] = leading(&MASKS.as_flattened()[mask.into()..]);
    let word = |bytes: &[u8]| u64::from_le_bytes(*leading(bytes));
    [!word(bytes) & word(mask), !word(&bytes[8..]) & word(&mask[8..])]
}

/// Whether the table can hold this token.
pub(super) fn fits(token: &[u8]) -> bool {
    token.len() <= KEY_BYTES && !token.contains(&0xff)
}

fn key_of_slice(token: &[u8]) -> Key {
    let mut bytes = [0; 16];
    bytes[..token.len()].copy_from_slice(token);
    key(&bytes, mask_of(token.len() as u16))
}

/// The seed is mixed into both words. A short key is mostly zeros, and such a word would mix badly
/// in a multiplication.
#[inline(always)]
fn hash(key: Key, seed: u64) -> u64 {
    fold(key[0] ^ seed, key[1] ^ seed)
}

/// The XOR of an entry and a key. If they match, only the entry's id is left.
#[inline(always)]
fn difference(entry: &Key, key: &Key) -> Key {
    [entry[0] ^ key[0], entry[1] ^ key[1]]
}

#[inline(always)]
fn answer([low, high]: Key) -> u32 {
    select_unpredictable(low | high << (64 - ID_SHIFT) == 0, (high >> ID_SHIFT) as u32, NO_ID)
}

#[derive(Clone)]
pub(crate) struct WordTable(Placed<u16, Key>);

/// Working memory for [`WordTable::look_up`].
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Scratch {
    keys: [Key; GROUP],
    hashes: [u64; GROUP],
    masks: [u8; GROUP],
}

impl WordTable {
    pub(super) fn compile(tokens: &[(u32, &[u8])]) -> Result<Self> {
        let keys: Vec<_> = tokens.iter().map(|&(id, token)| (key_of_slice(token), id)).collect();
        let hash = |&(key, _): &(Key, u32), seed| bytemuck::cast(hash(key, seed));
        let entry = |&(key, id): &(Key, u32)| [key[0], key[1] | u64::from(id) << ID_SHIFT];
        perfect_hash::place(&keys, hash, entry, VACANT).map(Self)
    }

    pub fn get(&self, piece: &[u8]) -> Option<u32> {
        let key = fits(piece).then(|| key_of_slice(piece))?;
        let entry = self.0.locate(bytemuck::cast(hash(key, self.0.seed)));
        Some(answer(difference(&entry, &key))).filter(|&id| id != NO_ID)
    }

    /// Sets `ids[i]` to the id of `text[bounds[i]..bounds[i + 1]]`, or to [`NO_ID`], for at least
    /// the first `count` pieces.
    ///
    /// Each step is a separate loop. That lets the compiler vectorize the steps that compute. It
    /// also means that every entry is prefetched before the first is read.
    #[inline(always)]
    pub fn look_up(
        &self,
        text: &[u8; (1 << 16) + 16],
        bounds: &[u16; GROUP + 1],
        count: usize,
        scratch: &mut Scratch,
        ids: &mut [u32; GROUP],
        prefetch: impl Fn(&[u8]),
    ) {
        let Scratch { keys, hashes, masks } = scratch;
        let (buckets, entries, seed) = (&*self.0.buckets, &*self.0.entries, self.0.seed);
        assert!(!buckets.is_empty() && !entries.is_empty());
        let count = count.min(GROUP);
        for (block, masks) in
            masks.as_chunks_mut::<16>().0[..count.div_ceil(16)].iter_mut().enumerate()
        {
            let bounds: [u16; 17] = *leading(&bounds[16 * block..]);
            for (mask, [start, end]) in masks.iter_mut().zip(bounds.array_windows()) {
                *mask = mask_of(end.wrapping_sub(*start));
            }
        }
        for i in 0..count {
            let key = key(leading(&text[bounds[i].into()..]), masks[i]);
            let hash = hash(key, seed);
            (keys[i], hashes[i]) = (key, hash);
            prefetch(bytemuck::bytes_of(pick(buckets, hash as u32)));
        }
        let mut found = [&entries[0]; GROUP];
        let hashes: &[Hash] = bytemuck::cast_slice(&hashes[..count]);
        for (found, &[bucket_hash, slot_hash]) in found.iter_mut().zip(hashes) {
            *found = pick(entries, pick(buckets, bucket_hash).steer(slot_hash));
            prefetch(bytemuck::bytes_of(*found));
        }
        for i in 0..count {
            keys[i] = difference(found[i], &keys[i]);
        }
        for (ids, keys) in ids
            .as_chunks_mut::<8>()
            .0
            .iter_mut()
            .zip(keys.as_chunks::<8>().0)
            .take(count.div_ceil(8))
        {
            for (id, &key) in ids.iter_mut().zip(keys) {
                *id = answer(key);
            }
        }
    }

    pub(super) fn write(&self, image: &mut image::Writer) {
        self.0.write(image);
    }

    pub(super) fn read(image: &mut image::Reader) -> Self {
        Self(Placed::read(image))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A weak hash would still give the right ids, but each seed that fails makes loading slower.
    #[test]
    fn real_vocabularies_are_placed_with_one_of_the_first_seeds() {
        for name in crate::engine::bundled::names() {
            let seed = crate::engine::bundled::engine(name).unwrap().tables.words.0.seed;
            assert!(perfect_hash::seeds().take(2).any(|early| early == seed), "{name}");
        }
    }
}
