//! The spelling table maps bytes to an id, for the tokens that are not in the word table. Those are
//! mostly the long ones. An entry stores no key, so a look-up compares the token's own bytes.

use crate::definition::tokens::{ID_LIMIT, MAX_TOKEN_BYTES, Tokens};
use crate::error::Result;
use crate::model::image::{ImageReader, ImageWriter};
use crate::model::perfect_hash::{self, Filtered, Placed, fold};

// An entry is an id and one flag.
const ID: u32 = ID_LIMIT - 1;
const WHOLE_PIECE: u32 = ID_LIMIT;

pub(super) struct Spelling {
    pub id: u32,
    /// Whether a piece with these bytes encodes as this token.
    pub is_whole_piece: bool,
}

#[derive(Clone)]
pub(super) struct SpellingTable(Placed<Filtered, u32>);

/// Hashes bytes the same way on every target. The build script and the library must get the same
/// hash even if their word sizes differ, so this does not use a library's hasher.
#[inline(always)]
fn hash_bytes(bytes: &[u8], seed: u64) -> u64 {
    let mix =
        |state: u64, word: [u8; 8]| fold(state ^ u64::from_le_bytes(word), 0xe703_7ed1_a0b4_28db);
    let last = bytes.last_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    let start = seed.wrapping_mul(2 * bytes.len() as u64 + 1);
    mix(bytes.as_chunks().0.iter().copied().fold(start, mix), last)
}

impl SpellingTable {
    pub fn compile(tokens: &[(u32, &[u8])], is_whole_piece: impl Fn(u32) -> bool) -> Result<Self> {
        let entry = |&(id, _): &(u32, &[u8])| id | if is_whole_piece(id) { WHOLE_PIECE } else { 0 };
        // A vacant entry may name any token, since a look-up compares the bytes.
        perfect_hash::place(
            tokens,
            |&(_, token), seed| bytemuck::cast(hash_bytes(token, seed)),
            entry,
            0,
        )
        .map(Self)
    }

    #[inline(always)]
    pub fn get(&self, tokens: &Tokens, bytes: &[u8]) -> Option<Spelling> {
        if bytes.len() > MAX_TOKEN_BYTES {
            return None;
        }
        let hash = hash_bytes(bytes, self.0.seed);
        let entry = self.0.locate(bytemuck::cast(hash));
        (tokens.get(entry & ID) == Some(bytes))
            .then_some(Spelling { id: entry & ID, is_whole_piece: entry & WHOLE_PIECE != 0 })
    }

    pub fn write(&self, image: &mut ImageWriter) {
        self.0.write(image);
    }

    pub fn read(image: &mut ImageReader) -> Self {
        Self(Placed::read(image))
    }
}
