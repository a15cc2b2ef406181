//! The word table: a short piece that is one token, to its id, in one 16-byte probe.
//!
//! A key is the piece's bytes, inverted, then zeros. UTF-8 has no byte 0xff, so no inverted byte is
//! zero, and a key needs no length: equal keys are equal pieces.

use super::image;
use super::perfect_hash::{self, Placed, Sizes, fold};
use crate::error::Result;

/// The longest piece that has a key.
pub(crate) const KEY_BYTES: usize = 13;
const ID_BITS: u32 = 24;

/// Bytes 0 to 7 of a piece, then bytes 8 to 12 above 24 free bits. An entry has its id there.
pub(crate) type Key = [u64; 2];

/// Equals no key: a key's first byte is zero only if all of it is.
const VACANT: Key = [0, u64::MAX];

/// The bits of a key that a piece of each length fills. A longer piece gets the all-zero key.
const MASKS: [Key; 16] = {
    let mut masks = [[0; 2]; 16];
    let mut len = 1;
    while len <= KEY_BYTES {
        let bits = (1u128 << (8 * len)) - 1;
        masks[len] = [bits as u64, ((bits >> 64) as u64) << ID_BITS];
        len += 1;
    }
    masks
};

/// What [`key`] needs to know of a length.
#[inline(always)]
pub(crate) fn capped(len: u16) -> u8 {
    len.min(KEY_BYTES as u16 + 1) as u8
}

/// The key of the piece that `bytes` start with, given its [`capped`] length.
#[inline(always)]
pub(crate) fn key(bytes: &[u8; KEY_BYTES], capped_len: u8) -> Key {
    let mask = MASKS[usize::from(capped_len) % MASKS.len()];
    let word = |at: usize| bytemuck::pod_read_unaligned::<u64>(&bytes[at..at + 8]);
    [!word(0) & mask[0], !word(KEY_BYTES - 8) & mask[1]]
}

/// Whether the table can hold this token.
pub(super) fn fits(token: &[u8]) -> bool {
    token.len() <= KEY_BYTES && !token.contains(&0xff)
}

fn key_of_slice(token: &[u8]) -> Key {
    let mut bytes = [0; KEY_BYTES];
    bytes[..token.len()].copy_from_slice(token);
    key(&bytes, token.len() as u8)
}

#[inline(always)]
fn hash(key: Key, seed: u64) -> u64 {
    fold(key[0] ^ seed, key[1] ^ seed)
}

#[derive(Clone)]
pub(crate) struct WordTable(Placed<Key>);

/// A view of the table for hot loops. A look-up is in steps, with time for memory between them.
#[derive(Clone, Copy)]
pub(crate) struct Words<'a> {
    seed: u64,
    pilots: &'a [u16],
    entries: &'a [Key],
}

impl<'a> Words<'a> {
    /// The only entry that can hold `key`.
    #[inline(always)]
    pub fn locate(self, key: Key) -> &'a Key {
        perfect_hash::locate(hash(key, self.seed), self.pilots, self.entries)
    }
}

/// The id in `entry`, and whether it belongs to `key`.
#[inline(always)]
pub(crate) fn read_entry(entry: &Key, key: Key) -> (u32, bool) {
    let id_if_equal = entry[1] ^ key[1];
    (id_if_equal as u32, (entry[0] ^ key[0]) | (id_if_equal >> ID_BITS) == 0)
}

impl WordTable {
    pub(super) fn compile(tokens: &[(u32, &[u8])]) -> Result<Self> {
        let keys: Vec<_> = tokens.iter().map(|&(id, token)| (key_of_slice(token), id)).collect();
        let hash = |&(key, _): &(Key, u32), seed| hash(key, seed);
        let entry = |&(key, id): &(Key, u32), _| [key[0], key[1] | u64::from(id)];
        perfect_hash::place(&keys, Sizes::for_keys(keys.len()), hash, entry, VACANT).map(Self)
    }

    #[inline(always)]
    pub fn view(&self) -> Words<'_> {
        Words { seed: self.0.seed, pilots: &self.0.pilots, entries: &self.0.entries }
    }

    pub fn get(&self, piece: &[u8]) -> Option<u32> {
        let (key, table) = (fits(piece).then(|| key_of_slice(piece))?, self.view());
        let (id, found) = read_entry(table.locate(key), key);
        found.then_some(id)
    }

    pub(super) fn write(&self, image: &mut image::Writer) {
        self.0.write(image);
    }

    pub(super) fn read(image: &mut image::Reader) -> Self {
        Self(Placed::read(image))
    }
}
