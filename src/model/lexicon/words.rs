//! The word table maps a short piece to its id, if the piece encodes as one token. A look-up probes
//! one 16-byte entry.
//!
//! A key is the piece's bytes, inverted and padded with zeros. For example, `Hi` (`48 69`) has the
//! key `B7 96 00 00 ...`. UTF-8 never contains the byte 0xff, so no inverted byte is zero. A key
//! therefore needs no length field: equal keys mean equal pieces.

use crate::error::Result;
use crate::model::image::{ImageReader, ImageWriter};
use crate::model::perfect_hash::{self, Hash, Placed, Underway, fold};
use crate::sys::padded::Padded;
use crate::sys::simd::{LANES, Lanes, Simd, from_memory};
use crate::sys::slices::leading;

/// Stands for the id of something that has none, such as a byte that the vocabulary lacks.
pub(crate) const NO_ID: u32 = u32::MAX;

/// The longest piece that has a key.
pub(crate) const KEY_BYTES: usize = 13;

/// Thirteen bytes for the piece, then three zero bytes. An entry is a key with the id stored in
/// those three bytes.
type Key<L = u32> = [L; 4];

/// The bit offset of the id in the last word of an entry.
const ID_SHIFT: u32 = 8;

/// The entry of an empty slot. It matches no key, because a key whose first byte is zero is all
/// zeros.
const VACANT: Key = [0, 0, u32::MAX, u32::MAX];

/// The key of the first `len` bytes of `words`. A piece longer than [`KEY_BYTES`] gets the all-zero
/// key.
#[inline(always)]
fn key<L: Lanes>(words: [L; 4], len: L) -> Key<L> {
    inverted_prefix(words, len.if_below(KEY_BYTES as u32 + 1, len, 0))
}

/// The first `len` bytes of `words`, inverted, and then zeros.
#[inline(always)]
pub(crate) fn inverted_prefix<L: Lanes>(mut words: [L; 4], len: L) -> [L; 4] {
    // Shifting a word of ones right by the bits that are not wanted leaves the mask.
    let (ones, bits) = (len.splat(u32::MAX), len.shl(3));
    for (word, end) in words.iter_mut().zip([32, 64, 96, 128]) {
        *word = word.xor(ones).and(ones.shr(bits.splat(end).minus(bits.at_most(end))));
    }
    words
}

/// Whether the table can hold this token.
pub(super) fn fits(token: &[u8]) -> bool {
    token.len() <= KEY_BYTES && !token.contains(&0xff)
}

fn key_of_slice(token: &[u8]) -> Key {
    let mut bytes = [0; 16];
    bytes[..token.len()].copy_from_slice(token);
    key(bytemuck::cast(bytes), token.len() as u32)
}

/// A separate seed for each word. With equal seeds, keys that swap two bytes could always collide.
#[inline(always)]
fn word_seeds(seed: u64) -> [u32; 4] {
    bytemuck::cast([seed, fold(seed, 0xe703_7ed1_a0b4_28db)])
}

/// Multiplies the words in pairs, as the NH hash of UMAC does. The seeds keep the zeros of a short
/// key from erasing its other words.
#[inline(always)]
fn hash<L: Lanes>([a, b, c, d]: Key<L>, seeds: [u32; 4]) -> Hash<L> {
    let [a, b, c, d] = [a.xor(seeds[0]), b.xor(seeds[1]), c.xor(seeds[2]), d.xor(seeds[3])];
    let (low, high) = (a.times(b).plus(c.times(d)), a.times_high(b).plus(c.times_high(d)));
    [low.xor(high).times(0x9e37_79b1), low]
}

/// The entry's id if it matches the key, or else [`NO_ID`].
#[inline(always)]
fn answer<L: Lanes>([a, b, c, d]: Key<L>, entry: Key<L>) -> L {
    let last = d.xor(entry[3]).shl(32 - ID_SHIFT);
    let difference = a.xor(entry[0]).or(b.xor(entry[1])).or(c.xor(entry[2])).or(last);
    difference.if_below(1, entry[3].shr(ID_SHIFT), NO_ID)
}

#[derive(Clone)]
pub(crate) struct WordTable(Placed<u16, Key>);

/// Working memory for [`WordTable::look_up`].
pub(crate) type Scratch = Underway<4>;

impl WordTable {
    pub(super) fn compile(tokens: &[(u32, &[u8])]) -> Result<Self> {
        let keys: Vec<_> = tokens.iter().map(|&(id, token)| (key_of_slice(token), id)).collect();
        let hash = |&(key, _): &(Key, u32), seed| hash(key, word_seeds(seed));
        let entry = |&([a, b, c, d], id): &(Key, u32)| [a, b, c, d | id << ID_SHIFT];
        perfect_hash::place(&keys, hash, entry, VACANT).map(Self)
    }

    pub fn get(&self, piece: &[u8]) -> Option<u32> {
        let key = fits(piece).then(|| key_of_slice(piece))?;
        let entry = self.0.locate(hash(key, word_seeds(self.0.seed)));
        Some(answer(key, entry)).filter(|&id| id != NO_ID)
    }

    /// Sets id `i` to the id of `text[starts[i]..ends[i]]`, or to [`NO_ID`]. There must be bounds for
    /// all the ids, but those past the last piece may be garbage.
    #[inline(always)]
    pub fn look_up(
        &self,
        simd: impl Simd,
        text: &Padded<u8>,
        [starts, ends]: [&[u16]; 2],
        scratch: &mut Scratch,
        ids: &mut [[u32; LANES]],
    ) {
        let seeds = word_seeds(self.0.seed);
        self.0.locate_all(
            simd,
            ids.len(),
            scratch,
            #[inline(always)]
            |vector| {
                let starts: &[u16; LANES] = leading(&starts[vector * LANES..]);
                let len = simd.widen(leading(&ends[vector * LANES..])).minus(simd.widen(starts));
                let words = simd.columns(|i| *text.at(from_memory(&starts[i])));
                let key = key(words, len);
                (key, hash(key, seeds))
            },
            #[inline(always)]
            |vector, key, entries| {
                let entry = simd.columns(|i| bytemuck::cast(*entries.get(i)));
                ids[vector] = simd.numbers(answer(key, entry));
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A weak hash would still give the right ids, but each seed that fails makes loading slower.
    #[test]
    fn real_vocabularies_are_placed_with_one_of_the_first_seeds() {
        for name in crate::engine::bundled::names() {
            let seed = crate::engine::bundled::engine(name).unwrap().tables.lexicon.words.0.seed;
            assert!(perfect_hash::seeds().take(2).any(|early| early == seed), "{name}");
        }
    }
}
