//! The grammar of cl100k. Llama 3, Qwen and many others use it too, with other values for its
//! parameters.
//!
//! ```text
//! (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*
//! |\s+$|\s*[\r\n]+|\s+(?!\S)|\s+
//! ```

use super::grammar::{Grammar, MaskedBlock};
use super::masks::{after, bit, heads, runs_before, spread};
use super::parts::{Contractions, DIGITS, number_pattern};
use super::scan;
use crate::pipeline::unicode::{Class, class_of};
use crate::sys::simd::{Simd, positions};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Cl100k {
    pub contractions: Contractions,
    /// The maximum number of digits in a piece.
    pub digits: Option<u8>,
    /// Whether combining marks count as letters, as in Qwen 3.5. Otherwise they count as symbols.
    pub marks_are_letters: bool,
    /// Whether a run of symbols takes the newlines after it.
    pub symbols_take_newlines: bool,
    /// Whether the pattern has `\s+$`.
    pub keeps_final_white_space_whole: bool,
    /// Whether an earlier step has cut out the numbers, as in MiniCPM 5. The pattern then sees a
    /// digit as the end of the text. Such a pattern has no `\s+$`.
    pub isolates_numbers: bool,
}

impl Cl100k {
    pub const LLAMA3: Self = Self {
        contractions: Contractions::AnyCase,
        digits: Some(3),
        marks_are_letters: false,
        symbols_take_newlines: true,
        keeps_final_white_space_whole: false,
        isolates_numbers: false,
    };

    /// Every member of the family that is one pattern.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Contractions::ALL.into_iter().flat_map(|contractions| {
            DIGITS.into_iter().flat_map(move |digits| {
                (0..8).map(move |flags| Self {
                    contractions,
                    digits,
                    marks_are_letters: flags & 1 != 0,
                    symbols_take_newlines: flags & 2 != 0,
                    keeps_final_white_space_whole: flags & 4 != 0,
                    isolates_numbers: false,
                })
            })
        })
    }

    pub(super) fn pattern(self) -> String {
        let (contraction, number) = (self.contractions.pattern(), number_pattern(self.digits));
        let letter = if self.marks_are_letters { r"\p{L}\p{M}" } else { r"\p{L}" };
        let tail = if self.symbols_take_newlines { r"[\r\n]*" } else { "" };
        let last = if self.keeps_final_white_space_whole { r"\s+$|" } else { "" };
        format!(r"{contraction}|[^\r\n\p{{L}}\p{{N}}]?[{letter}]+|{number}")
            + &format!(r"| ?[^\s{letter}\p{{N}}]+{tail}|{last}\s*[\r\n]+|\s+(?!\S)|\s+")
    }

    fn is_letter(self, class: Class) -> bool {
        class.is_letter() || self.marks_are_letters && class == Class::Mark
    }
}

impl Grammar for Cl100k {
    fn first_piece(self, text: &str) -> usize {
        if let Some(len) = self.contractions.first(text.as_bytes()) {
            return len;
        }
        let starts_with_letter = text.starts_with(|first| self.is_letter(class_of(first)));
        let prefix = if starts_with_letter { 0 } else { scan::word_prefix(text) };
        let letters = scan::run(&text[prefix..], |class| self.is_letter(class));
        if letters > 0 {
            return prefix + letters;
        }
        if let Some(len) = scan::number(text, self.digits) {
            return len;
        }
        if let Some(len) = scan::spaced_run(text, |c| c.is_symbol() && !self.is_letter(c)) {
            let tail = if self.symbols_take_newlines { &b"\r\n"[..] } else { b"" };
            return len + scan::run_of(&text[len..], tail);
        }
        let is_solid = |next| !self.isolates_numbers || class_of(next) != Class::Number;
        match scan::white_space(text) {
            (run, "") if self.keeps_final_white_space_whole => run.len(),
            (run, rest) => scan::lines_or_blanks(run, rest.starts_with(is_solid)),
        }
    }

    #[inline(always)]
    fn piece_starts<S: Simd>(self, block: &MaskedBlock<'_, S>) -> u64 {
        let masks = &block.masks;
        let only_if = |holds: bool, mask: u64| if holds { mask } else { 0 };
        let letters = masks.letters() | only_if(self.marks_are_letters, masks.marks);
        let symbols = masks.symbols | masks.marks & !letters;

        let symbol_starts = heads(symbols) & !after(masks.spaces);
        let tail = only_if(self.symbols_take_newlines, masks.newlines);
        let symbol_tails = spread(tail & after(symbols), tail);
        // The character before a word is its prefix if it is a blank, or a symbol that starts a
        // piece. The piece then starts at the prefix and not at the first letter.
        let after_prefix = after(masks.blanks) | masks.next_character(symbol_starts);
        let word_starts = heads(letters) & !after_prefix;

        let solid = letters | symbols | only_if(!self.isolates_numbers, masks.numbers);
        let mut white_space_starts = masks.white_space_starts(symbol_tails, solid);
        if self.keeps_final_white_space_whole {
            let white_space = masks.blanks | masks.newlines & !symbol_tails;
            white_space_starts &= !after(runs_before(white_space, masks.end));
        }

        let mut starts = word_starts | symbol_starts | white_space_starts | masks.end;
        for at in positions(block.equal(b'\'') & symbol_starts & letters >> 1) {
            if let Some(len) = self.contractions.first(&block.bytes[at..]) {
                starts |= bit(at + len);
            }
        }
        starts | masks.number_starts(self.digits)
    }
}
