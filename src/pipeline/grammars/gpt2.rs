//! GPT-2's grammar:
//!
//! ```text
//! 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
//! ```

use super::grammar::{Grammar, MaskedBlock};
use super::masks::{after, before_first, bit, heads};
use super::scan;
use crate::definition::Edition;
use crate::pipeline::unicode::{Class, class_of};
use crate::sys::simd::{Simd, positions};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Gpt2 {
    /// Set if each digit of this edition is cut out before the pattern runs, as in SmolLM2. The
    /// pattern then sees a digit as the end of the text.
    pub isolated_digits: Option<Edition>,
}

impl Gpt2 {
    fn is_cut_out(self, character: char) -> bool {
        self.isolated_digits.is_some_and(|edition| edition.is_numeric(character))
    }
}

impl Grammar for Gpt2 {
    fn first_piece(self, text: &str) -> usize {
        if let Some(digit) = text.chars().next().filter(|&first| self.is_cut_out(first)) {
            return digit.len_utf8();
        }
        if let Some(len) = scan::contraction(text.as_bytes()) {
            return len;
        }
        let word = text.strip_prefix(' ').unwrap_or(text);
        let run = |is_in_class: fn(Class) -> bool| {
            let end = word.find(|c| !is_in_class(class_of(c)) || self.is_cut_out(c));
            Some(end.unwrap_or(word.len())).filter(|&len| len > 0)
        };
        let len = run(Class::is_letter)
            .or_else(|| run(|class| class == Class::Number))
            .or_else(|| run(Class::is_symbol));
        if let Some(len) = len {
            return text.len() - word.len() + len;
        }
        let (run, rest) = scan::white_space(text);
        scan::blanks(run, rest.starts_with(|next| !self.is_cut_out(next)))
    }

    #[inline(always)]
    fn piece_starts<S: Simd>(self, block: &MaskedBlock<'_, S>) -> u64 {
        let masks = &block.masks;
        let (letters, symbols) = (masks.letters(), masks.symbols | masks.marks);
        let white_space = masks.blanks | masks.newlines;
        let (numbers, digits) = if self.isolated_digits.is_some() {
            (0, masks.number_starts(Some(1)))
        } else {
            (masks.numbers, 0)
        };
        let solid = letters | numbers | symbols;

        let words = (heads(letters) | heads(numbers) | heads(symbols)) & !after(masks.spaces);
        let last_white_space = masks.blanks_before(solid) | masks.newlines & solid >> 1;
        let mut starts = words | digits | heads(white_space) | last_white_space | masks.end;

        for at in positions(block.equal(b'\'') & starts & letters >> 1) {
            if let Some(len) = scan::contraction(&block.bytes[at..]) {
                starts = starts & !bit(at + 1) | bit(at + len);
            }
        }
        if self.isolated_digits.is_some() {
            // A digit that is newer than our Unicode tables is classed as a control character. A
            // digit also changes how the white space before it is split. So stop before any
            // non-ASCII control, and before the white space character that precedes it.
            starts &= before_first(masks.wide_controls | masks.blanks_before(masks.wide_controls))
                & before_first(masks.newlines & masks.wide_controls >> 1);
        }
        starts
    }
}
