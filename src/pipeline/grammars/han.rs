//! `\p{Han}` of Unicode 16, which Kimi's pattern takes apart from all other text. It has letters,
//! numbers, symbols and marks.

use super::grammar::MaskedBlock;
use crate::sys::simd::Simd;

#[inline]
pub(super) fn is_han(character: char) -> bool {
    matches!(character, '\u{4e00}'..='\u{9fff}') || is_rare_han(character)
}

fn is_rare_han(character: char) -> bool {
    matches!(
        u32::from(character),
        0x2e80..=0x2e99 | 0x2e9b..=0x2ef3 | 0x2f00..=0x2fd5 | 0x3005 | 0x3007 | 0x3021..=0x3029
            | 0x3038..=0x303b | 0x3400..=0x4dbf | 0xf900..=0xfa6d
            | 0xfa70..=0xfad9 | 0x16fe2..=0x16fe3 | 0x16ff0..=0x16ff1 | 0x20000..=0x2a6df
            | 0x2a700..=0x2b739 | 0x2b740..=0x2b81d | 0x2b820..=0x2cea1 | 0x2ceb0..=0x2ebe0
            | 0x2ebf0..=0x2ee5d | 0x2f800..=0x2fa1d | 0x30000..=0x3134a | 0x31350..=0x323af
    )
}

#[derive(Default)]
pub(super) struct HanMasks {
    /// Every byte of the ideographs U+4E00 to U+9FFF.
    pub common: u64,
    /// The first byte of each other character that may be Han.
    pub rare: u64,
}

impl HanMasks {
    #[inline(always)]
    pub fn new<S: Simd>(block: &MaskedBlock<'_, S>) -> Self {
        let leads = block.between(0xe2, 0xf0);
        if leads == 0 {
            return Self::default();
        }
        let in_punctuation =
            block.ahead(1, 0x80, 0x80) & (block.ahead(2, 0x85, 0x87) | block.ahead(2, 0xa1, 0xbb));
        let rare = block.equal(0xe2) & block.ahead(1, 0xba, 0xbf)
            | block.equal(0xe3) & (in_punctuation | block.ahead(1, 0x90, 0xbf))
            | block.equal(0xe4) & block.ahead(1, 0x80, 0xb7)
            | block.equal(0xef) & block.ahead(1, 0xa4, 0xab)
            | block.equal(0xf0) & (block.ahead(1, 0x96, 0x96) | block.ahead(1, 0xa0, 0xb2));
        // The bytes that would tell are past the end of the block.
        let cut_short = leads & 0b11 << (u64::BITS - 2);
        let common = block.between(0xe5, 0xe9) | block.equal(0xe4) & block.ahead(1, 0xb8, 0xbf);
        Self { common: common.wrapping_mul(0b111), rare: rare | cut_short }
    }
}
