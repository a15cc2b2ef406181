//! Finds pieces for a SentencePiece-style vocabulary, which has no pattern of its own.
//!
//! A *seam* is a place between two characters that no token holds side by side. No merge can cross
//! it, so the text on either side can be merged alone. That lets such a vocabulary use the word
//! table, the cache and threads. To keep the test to one look-up, only the two bytes that meet at
//! the seam are compared. That misses some seams, which costs only speed.
//!
//! The start of a word is not always a seam: there are tokens of several spaces, and Gemma has
//! `> </`.

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::grammars::Filled;
use super::window::{CAPACITY, MAX_PIECE, Window};
use crate::definition::{Definition, Model};
use crate::error::Result;
use crate::sys::simd::{BLOCK, Cpu, Simd, vectorized};
use crate::sys::{interrupt, memory};

pub(crate) struct Seams {
    /// Whether there is a seam between two bytes, indexed by them as a big-endian number.
    between: Box<[bool; 1 << 16]>,
    splits_before_spaces: bool,
    mark: Option<(char, Box<Finder<'static>>)>,
}

fn index(before: u8, after: u8) -> usize {
    u16::from_be_bytes([before, after]).into()
}

impl Seams {
    /// If `splits_before_spaces` is set, a piece starts at each space, whatever the tokens hold.
    pub fn new(
        Definition { tokens, model, rules, .. }: &Definition,
        splits_before_spaces: bool,
    ) -> Self {
        // The proof that seams change no id is about merges. If whole pieces are looked up first, then
        // cutting a piece changes its ids too.
        let has_seams = match model {
            Model::Bpe(merges) => !merges.whole_pieces_first(),
            Model::WordPiece(_) | Model::Unigram(_) => false,
        };
        let tokens = || has_seams.then(|| tokens.iter()).into_iter().flatten();
        let mut has_token = [false; 256];
        for (_, token) in tokens() {
            if let &[byte] = token {
                has_token[usize::from(byte)] = true;
            }
        }
        // Unknown characters may be left out, so that their neighbours meet. Or a run of them may
        // be one token.
        let may_join = |before: u8, after: u8| {
            let [before, after] = [before, after].map(|byte| !has_token[usize::from(byte)]);
            rules.unknown.map_or(before || after, |unknown| unknown.fuses && before && after)
        };
        let mut between: Box<[bool; 1 << 16]> = bytemuck::zeroed_box();
        for before in (0..=u8::MAX).filter(|_| has_seams) {
            for first_byte in (0..0x80).chain(0xc0..=u8::MAX) {
                between[index(before, first_byte)] = !may_join(before, first_byte);
            }
        }
        for &[before, after] in tokens().flat_map(|(_, token)| token.array_windows()) {
            between[index(before, after)] = false;
        }
        (0..=u8::MAX).for_each(|before| between[index(before, b' ')] |= splits_before_spaces);
        let finder = |mark: char| (mark, Box::new(Finder::new(&mark.to_string()).into_owned()));
        Self { between, splits_before_spaces, mark: rules.alphabet.mark().map(finder) }
    }

    pub fn is_between(&self, before: char, after: char) -> bool {
        let is_mark = |character| self.mark.as_ref().is_some_and(|mark| mark.0 == character);
        let [before, after] = [before, after].map(|c| if is_mark(c) { ' ' } else { c });
        let last_byte = before.encode_utf8(&mut [0; 4]).as_bytes()[before.len_utf8() - 1];
        self.between[index(last_byte, after.encode_utf8(&mut [0; 4]).as_bytes()[0])]
    }

    /// The length of the first piece of `text`, which must not be empty.
    pub fn first_piece(&self, text: &str) -> usize {
        let pairs = text.chars().zip(text.char_indices().skip(1)).enumerate();
        let mut pairs = pairs.take_while(|&(step, _)| interrupt::poll_at(step).is_ok());
        let seam = pairs.find(|&(_, (before, (_, after)))| self.is_between(before, after));
        seam.map_or(text.len(), |(_, (_, (at, _)))| at)
    }

    /// The parts of `text` that the tokenizer's own steps make, without the seams.
    pub fn words<'a>(&self, mut text: &'a str) -> impl Iterator<Item = &'a str> {
        let spaces = [' ', self.mark.as_ref().map_or(' ', |mark| mark.0)];
        std::iter::from_fn(move || {
            let first = text.chars().next()?.len_utf8();
            let next = self.splits_before_spaces.then(|| text[first..].find(spaces)).flatten();
            let (word, rest) = text.split_at(next.map_or(text.len(), |at| first + at));
            text = rest;
            Some(word)
        })
    }

    /// `text` with a space for each mark.
    pub fn unmarked<'a>(&self, text: &'a str) -> Result<Cow<'a, str>> {
        let (mut unmarked, mut done) = (String::new(), 0);
        if let Some((mark, finder)) = &self.mark {
            for (step, at) in finder.find_iter(text.as_bytes()).enumerate() {
                interrupt::poll_at(step)?;
                memory::push_str(&mut unmarked, &text[done..at])?;
                memory::push_str(&mut unmarked, " ")?;
                done = at + mark.len_utf8();
            }
        }
        if done == 0 {
            return Ok(text.into());
        }
        memory::push_str(&mut unmarked, &text[done..]).map(|()| unmarked.into())
    }

    /// Adds pieces from the start of `text` to `window`, until the text ends, the window is full,
    /// or a piece is too long for a window. The text must be [unmarked](Self::unmarked).
    pub fn fill(&self, cpu: Cpu, text: &str, window: &mut Window) -> Filled {
        let base = window.len();
        let filled = vectorized!(cpu.without_gathers(), |simd| self.find_ends(simd, text, window));
        window.bytes[base..base + filled.len].copy_from_slice(&text.as_bytes()[..filled.len]);
        filled
    }

    #[inline(always)]
    fn find_ends(&self, simd: impl Simd, text: &str, window: &mut Window) -> Filled {
        let base = window.len();
        // `done` is the end of the last piece. No other piece ends at or before `scanned`.
        let (mut done, mut scanned) = (0, 0);
        while done < text.len().min(CAPACITY - base) {
            if scanned + BLOCK > done + MAX_PIECE {
                let len = self.first_piece(&text[done..]);
                if len > MAX_PIECE {
                    return Filled { len: done, long_len: len };
                }
                (done, scanned) = (done + len, done + len);
                window.push_end(base + done);
                continue;
            }
            let rest = &text.as_bytes()[scanned..];
            let ends = match rest.first_chunk::<{ BLOCK + 1 }>() {
                Some(block) => self.mask(block),
                None => self.mask(rest) | 1 << (rest.len() - 1),
            };
            if ends != 0 {
                window.push_ends(simd, base + scanned + 1, ends);
                done = scanned + BLOCK - ends.leading_zeros() as usize;
            }
            scanned += BLOCK;
        }
        Filled { len: done, long_len: 0 }
    }

    /// A mask whose bit `i` says whether there is a seam after byte `i`.
    #[inline(always)]
    fn mask(&self, bytes: &[u8]) -> u64 {
        let seams =
            bytes.array_windows().map(|&[before, after]| self.between[index(before, after)]);
        seams.rfold(0, |mask, is_seam| mask << 1 | u64::from(is_seam))
    }
}
