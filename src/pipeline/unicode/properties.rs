//! Character properties, from tables that the build script generates.
//!
//! The classes follow Unicode 16, as tiktoken 0.14 does. They do not depend on the version that the
//! compiler's `char` methods follow.

use super::class::{Class, PAGE};

/// A two-level table with one entry for every code point.
pub(crate) struct CharTable<T: 'static> {
    page_numbers: &'static [u16; 0x11_0000 / PAGE],
    pages: &'static [[T; PAGE]],
}

impl<T: Copy> CharTable<T> {
    #[inline(always)]
    pub fn get(&self, code_point: u32) -> T {
        let at = code_point as usize;
        self.pages[usize::from(self.page_numbers[at / PAGE])][at % PAGE]
    }
}

// Defines `CLASSES`, `WORD_CHARACTERS`, `BERT_CATEGORIES`, `AGES`, and a table for each normal form,
// whose entries `MAY_CHANGE` explains. `AGES` holds the major version of Unicode that assigned each
// character. It has 9 for any version up to 9, and 255 for an unassigned character. Of Unicode 17, it
// has only the characters that normalization or lowercasing can change.
include!(concat!(env!("OUT_DIR"), "/unicode.rs"));

#[inline(always)]
pub(crate) fn class_of(character: char) -> Class {
    CLASSES.get(character.into())
}

/// `\w`
pub(crate) fn is_word_character(character: char) -> bool {
    WORD_CHARACTERS.get(character.into())
}

/// Whether Unicode 17 has this character, if it is one that normalization or lowercasing changes.
pub(crate) fn is_in_unicode_17(character: char) -> bool {
    AGES.get(character.into()) <= 17
}

/// The code point and length of the non-ASCII character that `bytes` starts with.
#[inline(always)]
pub(crate) fn decode_multibyte(bytes: [u8; 4]) -> (u32, u32) {
    let word = u32::from_be_bytes(bytes);
    let len = word.leading_ones();
    let as_four_bytes = (word >> 6 & (0x7f >> len) << 18)
        | (word >> 4 & 0x3f << 12)
        | (word >> 2 & 0x3f << 6)
        | (word & 0x3f);
    (as_four_bytes >> (24 - 6 * len), len)
}

impl Class {
    /// `\p{L}`
    pub fn is_letter(self) -> bool {
        matches!(self, Self::Upper | Self::Lower | Self::Caseless)
    }

    /// `\s`
    pub fn is_white_space(self) -> bool {
        matches!(self, Self::Blank | Self::Newline)
    }

    /// `[^\s\p{L}\p{N}]`
    pub fn is_symbol(self) -> bool {
        matches!(self, Self::Control | Self::Punctuation | Self::Mark)
    }
}
