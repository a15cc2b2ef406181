//! Turns a block of text into one bit mask for each character class, and provides the mask
//! arithmetic that the grammars share.
//!
//! Bit `i` stands for byte `i`. All the bytes of a character are set in the mask of its class. So
//! at the first byte of a character, `mask << 1` says whether the previous character is in `mask`.
//!
//! A *run* is a maximal sequence of set bits. Examples show masks in text order, with bit 0 on the
//! left.

use crate::pipeline::unicode::{CLASSES, Class, common, decode_multibyte};
use crate::sys::simd::{BLOCK, Simd, positions};

/// A block and four more bytes. A character or contraction that starts in the block may end in
/// those bytes.
pub(super) type Bytes = [u8; BLOCK + 4];

/// The class masks of one block. The block begins at the start of a piece. Only `end` can have a
/// bit past the end of the text.
pub(super) struct Masks {
    pub upper: u64,
    pub lower: u64,
    pub caseless: u64,
    pub marks: u64,
    pub numbers: u64,
    /// White space other than `\r` and `\n`.
    pub blanks: u64,
    pub newlines: u64,
    /// U+0020 alone.
    pub spaces: u64,
    /// `[^\s\p{L}\p{N}]`, without the marks.
    pub symbols: u64,
    /// The symbols outside ASCII that are neither `\p{P}` nor `\p{S}`.
    pub wide_controls: u64,
    /// UTF-8 continuation bytes: every byte of a character except the first.
    pub continuations: u64,
    /// The position just past the text, if that is within the block.
    pub end: u64,
    /// Every byte of the text.
    pub text: u64,
}

impl Masks {
    /// Classifies the first `len` bytes, or the whole block if there are more. `IS_ASCII` promises
    /// that [`is_ascii`] holds.
    #[inline(always)]
    pub fn new<S: Simd, const IS_ASCII: bool>(
        simd: S,
        bytes: &Bytes,
        block: S::Block,
        len: usize,
    ) -> Self {
        let end = if len < BLOCK { 1 << len } else { 0 };
        let text = u64::wrapping_sub(end, 1);
        let mut wide = [0; Class::COUNT];
        let mut continuations = 0;
        if !IS_ASCII {
            continuations = simd.between(block, 0x80, 0xbf) & text;
            wide = classify_non_ascii(simd, bytes, block, text);
        }
        let class = |class: Class, ascii: u64| (ascii | wide[class as usize]) & text;

        let spaces = simd.equal(block, b' ') & text;
        let newlines = (simd.equal(block, b'\n') | simd.equal(block, b'\r')) & text;
        let blanks = class(Class::Blank, spaces | simd.between(block, b'\t', b'\r') & !newlines);
        let upper = class(Class::Upper, simd.between(block, b'A', b'Z'));
        let lower = class(Class::Lower, simd.between(block, b'a', b'z'));
        let numbers = class(Class::Number, simd.between(block, b'0', b'9'));
        let (caseless, marks) = (class(Class::Caseless, 0), class(Class::Mark, 0));
        Self {
            upper,
            lower,
            caseless,
            marks,
            numbers,
            blanks,
            newlines,
            spaces,
            symbols: text & !(upper | lower | caseless | marks | numbers | blanks | newlines),
            wide_controls: class(Class::Control, 0),
            continuations,
            end,
            text,
        }
    }

    /// `\p{L}`
    #[inline(always)]
    pub fn letters(&self) -> u64 {
        self.upper | self.lower | self.caseless
    }

    /// Moves each bit of `firsts` from the first byte of a character to the first byte of the next
    /// character.
    #[inline(always)]
    pub fn next_character(&self, firsts: u64) -> u64 {
        after(firsts).wrapping_add(self.continuations) & !self.continuations
    }

    /// Where `\p{N}{1,digits}` starts pieces, or `\p{N}+` if there is no limit.
    #[inline(always)]
    pub fn number_starts(&self, digits: Option<u8>) -> u64 {
        let Some(digits) = digits else { return heads(self.numbers) };
        if digits == 1 {
            return self.numbers & !self.continuations;
        }
        if digits == 3 && self.numbers & self.continuations == 0 {
            return every_third(self.numbers);
        }
        let mut starts = 0;
        let mut groups = heads(self.numbers);
        while groups != 0 {
            starts |= groups;
            for _ in 0..digits {
                groups = self.next_character(groups) & self.numbers;
            }
        }
        starts
    }

    /// The first byte of each blank character that comes just before one of `followers`.
    #[inline(always)]
    pub fn blanks_before(&self, followers: u64) -> u64 {
        let mut last = self.blanks & followers >> 1;
        // White space has at most three bytes.
        last |= (last & self.continuations) >> 1;
        last |= (last & self.continuations) >> 1;
        last & !self.continuations
    }

    /// Where `\s*[\r\n]+|\s+(?!\S)|\s+` starts pieces. `taken` marks the newlines that already
    /// belong to the previous piece. `solid` marks the characters that the pattern sees as `\S`.
    #[inline(always)]
    pub fn white_space_starts(&self, taken: u64, solid: u64) -> u64 {
        let newlines = self.newlines & !taken;
        // Blanks after a newline start a piece only if no other newline follows them. If they reach
        // the end of the block, that is not yet known, so they are left out.
        let indents = spread(self.blanks & after(newlines), self.blanks);
        let last_indents = indents & !runs_before(indents, newlines) & !trailing(indents);
        heads(self.blanks | newlines) | heads(last_indents) | self.blanks_before(solid)
    }
}

/// Whether the first `len` bytes of the block, or all if there are more, are ASCII.
#[inline(always)]
pub(super) fn is_ascii<S: Simd>(simd: S, block: S::Block, len: usize) -> bool {
    simd.non_ascii(block).trailing_zeros() as usize >= len.min(BLOCK)
}

#[inline(always)]
fn classify_non_ascii<S: Simd>(
    simd: S,
    bytes: &Bytes,
    block: S::Block,
    text: u64,
) -> [u64; Class::COUNT] {
    let mut classes = [0; Class::COUNT];
    // The most common characters need no table look-up. Punctuation needs no mask either, since the
    // symbols are what the other classes leave.
    let (mut caseless, mut punctuation, mut lowercase) = (0, 0, 0);
    if simd.between(block, 0xe3, 0xe9) != 0 {
        caseless = common::ideographs(simd, block);
        punctuation = common::punctuation(simd, block);
        if simd.equal(block, 0xe3) & !punctuation != 0 {
            caseless |= common::kana(simd, block);
        }
    }
    if simd.between(block, 0xc3, 0xd1) != 0 {
        lowercase = common::lowercase(simd, block);
    }
    let mut leads = simd.between(block, 0xc0, 0xff) & text & !(caseless | punctuation | lowercase);
    while leads != 0 {
        let at = leads.trailing_zeros() as usize;
        let (code_point, len) = decode_multibyte(bytemuck::pod_read_unaligned(&bytes[at..at + 4]));
        classes[CLASSES.get(code_point) as usize] |= ((1 << len) - 1) << at;
        leads &= leads - 1;
    }
    classes[Class::Caseless as usize] |= caseless.wrapping_mul(0b111);
    classes[Class::Lower as usize] |= lowercase.wrapping_mul(0b11);
    classes
}

/// The positions just after those of `mask`.
#[inline(always)]
pub(super) fn after(mask: u64) -> u64 {
    mask << 1
}

/// The first bit of each run. For example, `0111011` gives `0100010`.
#[inline(always)]
pub(super) fn heads(runs: u64) -> u64 {
    runs & !after(runs)
}

/// The first bit of each run, and every third after it. For example, `0111110111` gives `0100100100`.
///
/// Each turn doubles the length of the runs that are done. Few need more than the first two, so those
/// take no branch.
#[inline(always)]
fn every_third(runs: u64) -> u64 {
    // The bits that are in the same run as the bit `step` before them.
    let mut deep = runs & runs << 1 & runs << 2 & runs << 3;
    let mut found = heads(runs);
    for step in [3, 6, 12, 24, 48] {
        if step > 6 && deep == 0 {
            break;
        }
        found |= found << step & deep;
        deep &= deep << step;
    }
    found
}

/// Extends each bit of `seeds` to the end of its run. The seeds must lie within `runs`. For
/// example, seeds `0010000` in runs `0111011` give `0011000`.
///
/// Adding a seed sends a carry through the rest of its run, which flips those bits.
#[inline(always)]
pub(super) fn spread(seeds: u64, runs: u64) -> u64 {
    (runs.wrapping_add(seeds) ^ runs) & runs | seeds
}

/// The run that reaches the end of the block, if there is one.
#[inline(always)]
pub(super) fn trailing(runs: u64) -> u64 {
    !u64::MAX.unbounded_shr(runs.leading_ones())
}

/// The runs that end just before a bit of `followers`. This loops once for each such run, so use it
/// only where they are rare.
#[inline(always)]
pub(super) fn runs_before(runs: u64, followers: u64) -> u64 {
    let mut found = 0;
    for end in positions(followers & after(runs)) {
        found |= trailing(runs << (BLOCK - end)) >> (BLOCK - end);
    }
    found
}

/// Every position before the first set bit of `mask`. If `mask` is empty, that is all of them.
#[inline(always)]
pub(super) fn before_first(mask: u64) -> u64 {
    !mask & mask.wrapping_sub(1)
}

/// A mask with only `position` set. It is empty if `position` is past the block.
#[inline(always)]
pub(super) fn bit(position: usize) -> u64 {
    1u64.unbounded_shl(position as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_third_bit_is_the_one_that_counting_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let runs = (0..random.usize(1..8)).fold(0, |runs, _| runs | random.u64(..));
            let (mut expected, mut length) = (0, 0);
            for at in 0..BLOCK {
                length = if runs & bit(at) == 0 { 0 } else { length + 1 };
                expected |= u64::from(length % 3 == 1) << at;
            }
            assert_eq!(every_third(runs), expected, "{runs:b}");
        }
    }
}
