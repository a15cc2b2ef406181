//! Splits text at white space, which is dropped. For BERT, each punctuation mark is a word too.
//!
//! [`Words`] reads one character at a time. [`WordFiller`] finds the same words with bit masks, and
//! copies them end to end into a window.

use std::ops::Range;

use memchr::memmem::Finder;

use super::grammars::Filled;
use super::unicode::{BERT_CATEGORIES, bert, decode_multibyte};
use super::window::{MAX_PIECE, Window};
use crate::definition::Edition;
use crate::sys::interrupt::{self, STRETCH};
use crate::sys::simd::{BLOCK, Cpu, Simd, positions, vectorized};
use crate::sys::slices::leading;

/// The masks of a block are sure only this far, since its last character may be cut off.
const SURE: usize = BLOCK - char::MAX_LEN_UTF8;

#[derive(Clone, Copy)]
pub(super) struct Words {
    /// The bit that punctuation has in BERT's categories, or 0 if punctuation is not split off.
    punctuation: u8,
}

impl Words {
    pub fn new(isolates_punctuation: bool, edition: Edition) -> Self {
        let bit =
            if edition == Edition::Unicode17 { bert::OLD_PUNCTUATION } else { bert::PUNCTUATION };
        Self { punctuation: if isolates_punctuation { bit } else { 0 } }
    }

    #[inline(always)]
    fn is_isolated(self, character: char) -> bool {
        BERT_CATEGORIES.get(character.into()) & self.punctuation != 0
    }

    /// Whether no word can reach into this character from the left.
    #[inline(always)]
    pub fn ends_before(self, character: char) -> bool {
        character.is_whitespace() || self.is_isolated(character)
    }

    /// The first word of `text`. It is empty if there is none.
    #[inline]
    pub fn first(self, text: &str) -> Range<usize> {
        let start = find(text, 0, |character| !character.is_whitespace());
        match text[start..].chars().next() {
            Some(first) if self.is_isolated(first) => start..start + first.len_utf8(),
            _ => start..find(text, start, |character| self.ends_before(character)),
        }
    }

    /// Two masks: the first bytes of the words in a block, and those last bytes that are [`SURE`].
    #[inline(always)]
    fn edges(self, simd: impl Simd, bytes: &[u8; 2 * BLOCK]) -> (u64, u64) {
        let block = simd.load(leading(bytes));
        let mut blanks = simd.between(block, b'\t', b'\r') | simd.equal(block, b' ');
        let (mut isolated, mut leads) =
            (0, simd.equal(block, 0xc2) | simd.between(block, 0xe1, 0xe3));
        if self.punctuation != 0 {
            let letters = simd.between(block, b'a', b'z') | simd.between(block, b'A', b'Z');
            isolated =
                simd.between(block, b'!', b'~') & !(letters | simd.between(block, b'0', b'9'));
            // Latin letters with accents, basic Cyrillic and the common ideographs have no punctuation.
            leads = simd.between(block, 0xc2, 0xff)
                & !(simd.between(block, 0xc3, 0xcc)
                    | simd.between(block, 0xd0, 0xd4)
                    | simd.between(block, 0xe4, 0xe9));
        }
        let (mut firsts, mut lasts) = (isolated, isolated);
        for at in positions(leads) {
            let (code_point, len) = decode_multibyte(*leading(&bytes[at..]));
            let character = char::from_u32(code_point).unwrap_or_default();
            let (whole, is_isolated) =
                (((1 << len) - 1) << at, u64::from(self.is_isolated(character)));
            blanks |= whole * u64::from(character.is_whitespace());
            isolated |= whole * is_isolated;
            firsts |= is_isolated << at;
            lasts |= is_isolated << at << (len - 1);
        }
        let others = !(blanks | isolated);
        (firsts | others & !(others << 1), (lasts | others & !(others >> 1)) & ((1 << SURE) - 1))
    }
}

/// The first character at or after `from` that is wanted, or else the end of `text`.
#[inline]
fn find(text: &str, from: usize, is_wanted: impl Fn(char) -> bool) -> usize {
    let mut stretches = interrupt::stretches(&text[from..]);
    stretches.find_map(|(at, part)| Some(from + at + part.find(&is_wanted)?)).unwrap_or(text.len())
}

/// Does all the work of a splitter that has only [`Words`], and perhaps a space before each word.
pub(crate) struct WordFiller {
    words: Words,
    /// It is set if each word gets a space. A text that has the mark itself needs the other steps.
    mark: Option<Box<Finder<'static>>>,
}

impl WordFiller {
    pub(super) fn new(words: Words, mark: Option<char>) -> Self {
        Self { words, mark: mark.map(|mark| Box::new(Finder::new(&mark.to_string()).into_owned())) }
    }

    #[inline]
    pub(super) fn takes(&self, text: &str) -> bool {
        self.mark.as_ref().is_none_or(|mark| mark.find(text.as_bytes()).is_none())
    }

    /// Adds words from the start of `text` to `window`, until the text ends, the window is full, a word
    /// is too long for a window, or it is time to check for an interrupt. The result's `len` is how much
    /// of the text was read.
    pub fn fill(&self, cpu: Cpu, text: &str, window: &mut Window) -> Filled {
        vectorized!(cpu, |simd| self.copy_words(simd, text, window))
    }

    #[inline(always)]
    fn copy_words(&self, simd: impl Simd, text: &str, window: &mut Window) -> Filled {
        let (prefix, mut at): (&[u8], _) = (if self.mark.is_some() { b" " } else { b"" }, 0);
        let mut tail = [0; _];
        while at < text.len().min(STRETCH) && !window.is_full() {
            let bytes = padded(&text.as_bytes()[at..], &mut tail);
            let (mut firsts, lasts) = self.words.edges(simd, bytes);
            let words = positions(lasts).map(
                #[inline(always)]
                |last| {
                    let first = firsts.trailing_zeros() as usize % BLOCK;
                    firsts &= firsts - 1;
                    (leading(&bytes[first..]), last + 1 - first)
                },
            );
            window.push_all(prefix.len(), words);
            if firsts & 1 == 0 {
                at = text.floor_char_boundary(at + SURE.min(firsts.trailing_zeros() as usize));
                continue;
            }
            let len = self.long_word(simd, &text[at..], &mut tail);
            if prefix.len() + len > MAX_PIECE {
                return Filled { len: at, long_len: len };
            }
            window.push_joined(prefix, &text.as_bytes()[at..at + len]);
            at += len;
        }
        Filled { len: at, long_len: 0 }
    }

    /// The length of the word that `text` starts with.
    #[inline(always)]
    fn long_word(&self, simd: impl Simd, text: &str, tail: &mut [u8; 2 * BLOCK]) -> usize {
        let mut at = 0;
        loop {
            match self.words.edges(simd, padded(&text.as_bytes()[at..], tail)) {
                (_, 0) => at = text.floor_char_boundary(at + SURE),
                (_, lasts) => return at + lasts.trailing_zeros() as usize + 1,
            }
        }
    }
}

/// The first two blocks of `text`. If it is shorter, it is copied to `tail`, with spaces after it.
#[inline(always)]
fn padded<'a>(text: &'a [u8], tail: &'a mut [u8; 2 * BLOCK]) -> &'a [u8; 2 * BLOCK] {
    text.first_chunk().unwrap_or_else(
        #[inline(always)]
        || {
            *tail = [b' '; _];
            tail[..text.len()].copy_from_slice(text);
            tail
        },
    )
}
