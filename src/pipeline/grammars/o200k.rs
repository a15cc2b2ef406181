//! The grammar of o200k and Llama 4. Tekken and Kimi use it too, with other values for its
//! parameters. Below, `UP` stands for `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]` and `LOW` stands for
//! `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`.
//!
//! ```text
//! [^\r\n\p{L}\p{N}]?UP*LOW+(?i:'s|'t|'re|'ve|'m|'ll|'d)?
//! |[^\r\n\p{L}\p{N}]?UP+LOW*(?i:'s|'t|'re|'ve|'m|'ll|'d)?
//! |\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+
//! ```

use super::grammar::{Grammar, MaskedBlock};
use super::han::{HanMasks, is_han};
use super::masks::{after, before_first, bit, heads, runs_before, spread};
use super::parts::{Contractions, DIGITS, number_pattern};
use super::scan;
use crate::pipeline::unicode::{Class, class_of};
use crate::sys::interrupt;
use crate::sys::simd::{Simd, positions};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct O200k {
    /// The maximum number of digits in a piece.
    pub digits: Option<u8>,
    /// The contractions that belong to the word before them.
    pub contractions: Contractions,
    /// Whether a run of symbols takes slashes after its newlines.
    pub tail_has_slashes: bool,
    /// Whether the pattern starts with `\p{Han}+`, and leaves Han out of `UP` and `LOW`, as Kimi's
    /// does.
    pub isolates_han: bool,
}

impl O200k {
    pub const O200K: Self = Self {
        digits: Some(3),
        contractions: Contractions::AnyCase,
        tail_has_slashes: true,
        isolates_han: false,
    };

    /// Every member of the family.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Contractions::ALL.into_iter().flat_map(|contractions| {
            DIGITS.into_iter().flat_map(move |digits| {
                (0..4).map(move |flags| Self {
                    digits,
                    contractions,
                    tail_has_slashes: flags & 1 != 0,
                    isolates_han: flags & 2 != 0,
                })
            })
        })
    }

    pub(super) fn pattern(self) -> String {
        let (han, not_han) =
            if self.isolates_han { (r"\p{Han}+|", r"&&\P{Han}") } else { ("", "") };
        let [up, low] = [r"\p{Lu}\p{Lt}", r"\p{Ll}"]
            .map(|cased| format!(r"[{cased}\p{{Lm}}\p{{Lo}}\p{{M}}{not_han}]"));
        let (prefix, contraction) = (r"[^\r\n\p{L}\p{N}]?", self.contractions.pattern());
        let (number, slash) =
            (number_pattern(self.digits), if self.tail_has_slashes { "/" } else { "" });
        format!("{han}(?:{prefix}{up}*{low}+|{prefix}{up}+{low}*)(?:{contraction})?|{number}")
            + &format!(r"| ?[^\s\p{{L}}\p{{N}}]+[\r\n{slash}]*|\s*[\r\n]+|\s+(?!\S)|\s+")
    }

    /// Whether `character` belongs in a run of Han, and not in a word.
    #[inline]
    pub(super) fn is_apart(self, character: char) -> bool {
        self.isolates_han && is_han(character)
    }
}

/// Returns the length that `UP*LOW+` matches, and the length that `UP+` matches. The second is used
/// only if the first fails. Zero means no match.
fn word(text: &str, class_of: impl Fn(char) -> Class) -> (usize, usize) {
    // `UP*` is greedy. If no `LOW` follows, it backtracks to its last character that is also `LOW`.
    let skipped =
        if class_of('一') == Class::Caseless { scan::common_ideographs(text) } else { 0 };
    let mut after_last_low = skipped;
    for (start, stretch) in interrupt::stretches(&text[skipped..]) {
        for (at, character) in stretch.char_indices() {
            let at = skipped + start + at;
            match class_of(character) {
                Class::Upper => {}
                Class::Caseless | Class::Mark => after_last_low = at + character.len_utf8(),
                Class::Lower => {
                    let is_low =
                        |c| matches!(class_of(c), Class::Lower | Class::Caseless | Class::Mark);
                    return (at + scan::run_while(&text[at..], is_low), at);
                }
                _ => return (after_last_low, at),
            }
        }
    }
    (after_last_low, text.len())
}

impl Grammar for O200k {
    fn first_piece(self, text: &str) -> usize {
        if let len @ 1.. = scan::run_while(text, |character| self.is_apart(character)) {
            return len;
        }
        let class_in_word = |c| if self.is_apart(c) { Class::Control } else { class_of(c) };
        // A leading mark could match as the prefix. It is also both `UP` and `LOW`, so treating it
        // as part of the word gives the same piece.
        let starts_with_mark = matches!(scan::peek(text), Some((Class::Mark, _)));
        let prefix = if starts_with_mark { 0 } else { scan::word_prefix(text) };
        if let (len @ 1.., _) | (0, len @ 1..) = word(&text[prefix..], class_in_word) {
            let end = prefix + len;
            return end + self.contractions.first(&text.as_bytes()[end..]).unwrap_or(0);
        }
        if let Some(len) = scan::number(text, self.digits) {
            return len;
        }
        if let Some(len) = scan::spaced_run(text, Class::is_symbol) {
            let tail = if self.tail_has_slashes { &b"\r\n/"[..] } else { b"\r\n" };
            return len + scan::run_of(&text[len..], tail);
        }
        let (run, rest) = scan::white_space(text);
        scan::lines_or_blanks(run, !rest.is_empty())
    }

    #[inline(always)]
    fn piece_starts<S: Simd>(self, block: &MaskedBlock<'_, S>) -> u64 {
        let masks = &block.masks;
        let han = if self.isolates_han { HanMasks::new(block) } else { HanMasks::default() };
        let either_case = masks.caseless & !han.common | masks.marks;
        let letters = masks.upper | masks.lower | either_case;

        let slashes = if self.tail_has_slashes { block.equal(b'/') } else { 0 };
        let symbol_tails = spread(masks.newlines & after(masks.symbols), masks.newlines | slashes);
        let symbols = masks.symbols & !symbol_tails;
        let symbol_starts = heads(symbols) & !after(masks.spaces);
        // The character before a word is its prefix if it is a blank, or a symbol that starts a
        // piece. The piece then starts at the prefix and not at the first letter.
        let after_prefix = after(masks.blanks) | masks.next_character(symbol_starts);
        let word_starts = heads(letters) & !after_prefix;

        // After a lowercase letter, the next capital starts a new word, as in `camel|Case`. Before
        // any lowercase letter, capitals start a new word only if they follow a caseless letter or
        // a mark, and no letter follows them. So `中|AB` is split, but `中ABc` is not.
        let in_low = spread(masks.lower, masks.lower | either_case);
        let capitals = spread(masks.upper & after(either_case), masks.upper);
        let final_capitals = runs_before(capitals, !letters);
        let case_starts = masks.upper & after(in_low) | heads(final_capitals);

        let mut starts = word_starts
            | case_starts
            | heads(han.common)
            | symbol_starts
            | masks.number_starts(self.digits)
            | masks
                .white_space_starts(symbol_tails, letters | han.common | symbols | masks.numbers)
            | masks.end;

        // The masks above treat every mark as a letter. But if a mark follows a symbol that is not
        // a word's prefix, the pattern treats it as one more symbol. Stop before such a mark, and
        // before a rare Han character.
        let mut doubt = masks.marks & word_starts & after(symbols) | han.rare;
        if self.contractions != Contractions::None {
            let apostrophes = block.equal(b'\'');
            for at in positions(apostrophes & after(letters) & before_first(doubt)) {
                if let Some(len) = self.contractions.first(&block.bytes[at..]) {
                    let next = bit(at + len);
                    starts = starts & !next.wrapping_sub(bit(at)) | next;
                    // The masks above treated the text after the contraction as part of the same
                    // word. Leave that text to the next block.
                    if next & (letters | apostrophes) != 0 {
                        doubt |= after(next);
                        break;
                    }
                }
            }
        }
        starts & before_first(doubt)
    }
}
