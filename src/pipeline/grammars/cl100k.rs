//! The grammar of cl100k. Llama 3 and Qwen use it too, with other values for its two parameters.
//!
//! ```text
//! (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*
//! |\s+$|\s*[\r\n]+|\s+(?!\S)|\s+
//! ```

use super::grammar::{Grammar, MaskedBlock};
use super::masks::{after, bit, heads, runs_before, spread};
use super::scan;
use crate::pipeline::unicode::Class;
use crate::sys::simd::{Simd, positions};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Cl100k {
    /// The maximum number of digits in a piece.
    pub digits: u8,
    /// Whether the pattern has `\s+$`.
    pub keeps_final_white_space_whole: bool,
}

impl Grammar for Cl100k {
    fn first_piece(self, text: &str) -> usize {
        if let Some(len) = scan::contraction_in_any_case(text.as_bytes()) {
            return len;
        }
        let prefix = scan::word_prefix(text);
        let letters = scan::run(&text[prefix..], Class::is_letter);
        if letters > 0 {
            return prefix + letters;
        }
        if let Some(len) = scan::number(text, self.digits) {
            return len;
        }
        if let Some(len) = scan::spaced_run(text, Class::is_symbol) {
            return len + scan::run_of(&text[len..], b"\r\n");
        }
        match scan::white_space(text) {
            (run, "") if self.keeps_final_white_space_whole => run.len(),
            (run, rest) => scan::lines_or_blanks(run, !rest.is_empty()),
        }
    }

    #[inline(always)]
    fn piece_starts<S: Simd>(self, block: &MaskedBlock<'_, S>) -> u64 {
        let masks = &block.masks;
        let (letters, symbols) = (masks.letters(), masks.symbols | masks.marks);

        let symbol_starts = heads(symbols) & !after(masks.spaces);
        let symbol_tails = spread(masks.newlines & after(symbols), masks.newlines);
        // The character before a word is its prefix if it is a blank, or a symbol that starts a
        // piece. The piece then starts at the prefix and not at the first letter.
        let after_prefix = after(masks.blanks) | masks.next_character(symbol_starts);
        let word_starts = heads(letters) & !after_prefix;

        let mut white_space_starts =
            masks.white_space_starts(symbol_tails, letters | symbols | masks.numbers);
        if self.keeps_final_white_space_whole {
            let white_space = masks.blanks | masks.newlines & !symbol_tails;
            white_space_starts &= !after(runs_before(white_space, masks.end));
        }

        let mut starts = word_starts | symbol_starts | white_space_starts | masks.end;
        for at in positions(block.equal(b'\'') & symbol_starts & letters >> 1) {
            if let Some(len) = scan::contraction_in_any_case(&block.bytes[at..]) {
                starts |= bit(at + len);
            }
        }
        starts | masks.number_starts(self.digits)
    }
}
