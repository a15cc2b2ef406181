//! Recognizes the most common characters of some large scripts from their UTF-8 bytes, with no
//! table look-up. Each mask has the first byte of such a character. A character that runs past
//! the end of the block may be left out.

use crate::sys::simd::Simd;

/// The ideographs U+4E00 to U+9FFF.
#[inline(always)]
pub(crate) fn ideographs<S: Simd>(simd: S, block: S::Block) -> u64 {
    simd.between(block, 0xe5, 0xe9) | simd.equal(block, 0xe4) & simd.between(block, 0xb8, 0xbf) >> 1
}

/// Hiragana from U+3041 to U+3096, and katakana from U+30A1 to U+30FA.
#[inline(always)]
pub(crate) fn kana<S: Simd>(simd: S, block: S::Block) -> u64 {
    let then = |second, low, high| simd.equal(block, second) & simd.between(block, low, high) >> 1;
    let rest = then(0x81, 0x81, 0xbf)
        | then(0x82, 0x80, 0x96)
        | then(0x82, 0xa1, 0xbf)
        | then(0x83, 0x80, 0xba);
    simd.equal(block, 0xe3) & rest >> 1
}

/// Most lowercase letters of Latin-1, Greek and Cyrillic. Each has two bytes.
#[inline(always)]
pub(crate) fn lowercase<S: Simd>(simd: S, block: S::Block) -> u64 {
    let second = |low, high| simd.between(block, low, high) >> 1;
    simd.equal(block, 0xc3) & second(0x9f, 0xbf) & !second(0xb7, 0xb7)
        | (simd.equal(block, 0xce) | simd.equal(block, 0xd0)) & second(0xb0, 0xbf)
        | simd.equal(block, 0xce) & second(0xac, 0xaf)
        | simd.equal(block, 0xcf) & second(0x80, 0x8e)
        | simd.equal(block, 0xd1) & second(0x80, 0x9f)
}

/// Marks such as `。`, `，` and `“`. Each is `\p{P}` or `\p{S}`, and NFC leaves it alone.
#[inline(always)]
pub(crate) fn punctuation<S: Simd>(simd: S, block: S::Block) -> u64 {
    let starting = |first, second| simd.equal(block, first) & simd.equal(block, second) >> 1;
    let third = |low, high| simd.between(block, low, high) >> 2;
    starting(0xe2, 0x80) & third(0x90, 0xa7)
        | starting(0xe3, 0x80) & (third(0x81, 0x82) | third(0x88, 0x8f))
        | starting(0xef, 0xbc) & (third(0x81, 0x8f) | third(0x9a, 0xa0))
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
