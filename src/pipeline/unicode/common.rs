//! Recognizes the most common characters of some large scripts from their UTF-8 bytes, with no
//! table look-up. Each mask has the first byte of such a character. A character that runs past
//! the end of the block may be left out.

use crate::sys::simd::Simd;

/// The ideographs U+4E00 to U+9FFF.
#[inline(always)]
pub(crate) fn ideographs<S: Simd>(simd: S, block: S::Block) -> u64 {
    simd.between(block, 0xe5, 0xe9) | pairs(simd, block, 0xe4, [0xb8, 0xbf])
}

/// The bytes of `block` that are `first`, and are followed by one in `low..=high`.
#[inline(always)]
fn pairs<S: Simd>(simd: S, block: S::Block, first: u8, [low, high]: [u8; 2]) -> u64 {
    simd.equal(block, first) & simd.between(block, low, high) >> 1
}

/// Hiragana from U+3041 to U+3096, and katakana from U+30A1 to U+30FA.
#[inline(always)]
pub(crate) fn kana<S: Simd>(simd: S, block: S::Block) -> u64 {
    let rest = pairs(simd, block, 0x81, [0x81, 0xbf])
        | pairs(simd, block, 0x82, [0x80, 0x96])
        | pairs(simd, block, 0x82, [0xa1, 0xbf])
        | pairs(simd, block, 0x83, [0x80, 0xba]);
    simd.equal(block, 0xe3) & rest >> 1
}

/// Most lowercase letters of Latin-1, Greek and Cyrillic. Each has two bytes.
#[inline(always)]
pub(crate) fn lowercase<S: Simd>(simd: S, block: S::Block) -> u64 {
    pairs(simd, block, 0xc3, [0x9f, 0xbf]) & !(simd.equal(block, 0xb7) >> 1)
        | pairs(simd, block, 0xce, [0xac, 0xbf])
        | pairs(simd, block, 0xcf, [0x80, 0x8e])
        | pairs(simd, block, 0xd0, [0xb0, 0xbf])
        | pairs(simd, block, 0xd1, [0x80, 0x9f])
}

/// Marks such as `。`, `，` and `“`. Each is `\p{P}` or `\p{S}`, and NFC leaves it alone.
#[inline(always)]
pub(crate) fn punctuation<S: Simd>(simd: S, block: S::Block) -> u64 {
    let general = simd.between(block, 0x90, 0xa7);
    let ideographic = simd.between(block, 0x81, 0x82) | simd.between(block, 0x88, 0x8f);
    let full_width = simd.between(block, 0x81, 0x8f) | simd.between(block, 0x9a, 0xa0);
    (simd.equal(block, 0xe2) & general >> 2 | simd.equal(block, 0xe3) & ideographic >> 2)
        & simd.equal(block, 0x80) >> 1
        | simd.equal(block, 0xef) & simd.equal(block, 0xbc) >> 1 & full_width >> 2
}

#[cfg(test)]
mod tests {
    use unicode_normalization::char::canonical_combining_class;
    use unicode_normalization::{IsNormalized, is_nfc_quick};

    use super::*;
    use crate::pipeline::unicode::class::Class;
    use crate::pipeline::unicode::properties::class_of;
    use crate::sys::simd::{BLOCK, Cpu, vectorized};

    #[test]
    fn the_masks_agree_with_the_tables() {
        let mut found = [0; 4];
        for character in '\0'..='\u{1ffff}' {
            let mut bytes = [0; BLOCK];
            character.encode_utf8(&mut bytes);
            let masks = vectorized!(Cpu::fastest(), |simd| {
                let block = simd.load(&bytes);
                [
                    ideographs(simd, block),
                    kana(simd, block),
                    lowercase(simd, block),
                    punctuation(simd, block),
                ]
            });
            let classes = [Class::Caseless, Class::Caseless, Class::Lower, Class::Punctuation];
            for (kind, class) in classes.into_iter().enumerate() {
                if masks[kind] != 0 {
                    assert_eq!((masks[kind], class_of(character)), (1, class), "{character}");
                    assert_eq!(is_nfc_quick([character].into_iter()), IsNormalized::Yes);
                    assert_eq!(canonical_combining_class(character), 0);
                    found[kind] += 1;
                }
            }
        }
        assert_eq!(found, [0x5200, 86 + 90, 32 + 35 + 48, 56]);
    }
}
