//! DeepSeek's grammar, which has three steps. The first cuts out `\p{N}{1,3}`. The second cuts out
//! runs of ideographs and kana. The third splits each part separately by the pattern below. Text
//! that the pattern does not match is kept as pieces too.
//!
//! ```text
//! [[:punct:]][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*
//! |\s*[\r\n]+|\s+(?!\S)|\s+
//! ```

use super::grammar::{Grammar, MaskedBlock};
use super::masks::{after, before_first, heads, spread};
use super::scan;
use crate::pipeline::unicode::{Class, class_of};
use crate::sys::simd::Simd;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct DeepSeek;

fn is_cjk(character: char) -> bool {
    matches!(character, '\u{4e00}'..='\u{9fa5}' | '\u{3040}'..='\u{30ff}')
}

fn is_word(class: Class) -> bool {
    class.is_letter() || class == Class::Mark
}

impl Grammar for DeepSeek {
    fn first_piece(self, text: &str) -> usize {
        if let Some(len) = scan::number(text, Some(3)) {
            return len;
        }
        // The first two steps divide the text into parts. The pattern cannot see past the end of
        // the first part.
        let in_cjk = text.starts_with(is_cjk);
        let is_visible = |c: char| is_cjk(c) == in_cjk && class_of(c) != Class::Number;
        let run = |from: usize, is_in_class: fn(Class) -> bool| {
            scan::run_while(&text[from..], |c| is_visible(c) && is_in_class(class_of(c)))
        };

        if let Some(rest) = text.strip_prefix(|first: char| first.is_ascii_punctuation())
            && let letters @ 1.. = scan::run_while(rest, |c| c.is_ascii_alphabetic())
        {
            return 1 + letters;
        }
        let prefix = match scan::peek(text) {
            Some((Class::Blank | Class::Control, len)) => len,
            _ => 0,
        };
        if let letters @ 1.. = run(prefix, is_word) {
            return prefix + letters;
        }
        let space = usize::from(text.starts_with(' '));
        if let symbols @ 1.. = run(space, |class| class == Class::Punctuation) {
            let end = space + symbols;
            return if in_cjk { end } else { end + scan::run_of(&text[end..], b"\r\n") };
        }
        let (blanks, rest) = scan::white_space(text);
        if !blanks.is_empty() {
            return scan::lines_or_blanks(blanks, rest.starts_with(is_visible));
        }
        // The pattern does not match control characters, so a run of them is one piece. If a word
        // follows the run, the last control becomes the prefix of that word.
        let (controls, rest) = text.split_at(run(0, |class| class == Class::Control));
        scan::blanks(controls, rest.starts_with(|c| is_visible(c) && is_word(class_of(c))))
    }

    #[inline(always)]
    fn piece_starts<S: Simd>(self, block: &MaskedBlock<'_, S>) -> u64 {
        let masks = &block.masks;
        let ascii = block.between(0x00, 0x7f);
        let (mut cjk, mut odd_cjk) = (0, 0);
        if ascii != masks.text {
            let leads = block.between(0xe5, 0xe9)
                | block.equal(0xe4) & block.ahead(1, 0xb8, 0xbf)
                | block.equal(0xe3) & block.ahead(1, 0x81, 0x83);
            cjk = leads.wrapping_mul(0b111);
            // Two bytes cannot decide every case. The ideographs end at U+9FA5, which is
            // `E9 BE A5`, and a few characters in the kana range are not letters.
            odd_cjk = block.equal(0xe9) & block.ahead(1, 0xbe, 0xbf) | cjk & !masks.caseless;
        }
        let letters = (masks.letters() | masks.marks) & !cjk;
        let symbols = masks.symbols;

        let symbol_starts = heads(symbols) & !after(masks.spaces);
        let symbol_tails = spread(masks.newlines & after(symbols), masks.newlines);
        // An ASCII symbol that starts a piece takes the ASCII letters after it, as in `.foo`. It
        // takes no other letters.
        let ascii_letters = masks.letters() & ascii;
        let taken = spread(after(symbol_starts & ascii) & ascii_letters, ascii_letters);
        let word_starts = heads(letters & !taken) & !after(masks.blanks);

        let starts = word_starts
            | symbol_starts
            | heads(cjk)
            | masks.number_starts(Some(3))
            | masks.white_space_starts(symbol_tails, letters | symbols)
            | masks.end;

        // Stop before a rare character, and before the blank that precedes it, whose piece it may
        // change. `first_piece` handles those. Also stop at a non-ASCII byte at the very end of the
        // block, because one byte cannot tell whether a character is in the ranges above.
        let ascii_controls = block.between(0x00, 0x1f) & symbols | block.equal(0x7f);
        let cut_short = masks.text & !ascii & 1 << (u64::BITS - 1);
        let rare = ascii_controls | masks.wide_controls | odd_cjk | cut_short;
        starts & before_first(rare | masks.blanks_before(rare))
    }
}
