//! Unigram: a piece takes the tokens whose scores have the highest sum, by Viterbi's algorithm.
//!
//! Two ways to divide a piece often have the same tokens in another order, as `0 00` and `00 0` do.
//! Rounding then picks one, and that depends on the sum so far. So the sums here are those of the
//! reference, bit for bit, and a piece is never divided at a seam.

use std::hint::select_unpredictable;

use super::image::{ImageReader, ImageWriter};
use super::lexicon::{Lexicon, NO_ID};
use super::segments::{Arrival, Guard, Segment, Segmenter, Segments, trie_of};
use super::trie::Trie;
use crate::definition::Definition;
use crate::definition::model::{Score, Unigram};
use crate::error::{Error, Result};
use crate::sys::array::Array;
use crate::sys::{interrupt, memory};

/// A long piece is searched in parts of at least this many bytes, so that little memory is needed. A
/// part ends where no token crosses, and the next one goes on from its sum.
const PART: usize = 4 << 10;

/// sentencepiece starts its sums again from zero once they are this large.
const RESTART: f64 = 100_000.0;

const UNREACHED: Arrival = Arrival { score: f64::NEG_INFINITY, id: NO_ID, len: 0 };

pub(crate) struct UnigramTables {
    pub source: Unigram,
    trie: Trie,
    longest_token: usize,
    rounds: bool,
    /// It is [`NO_ID`] if there is no unknown token. A character that has no token is then an error.
    unknown: u32,
    /// The token of each byte, or nothing if unknown characters do not fall back to their bytes.
    byte_ids: Array<u32>,
}

impl UnigramTables {
    pub fn compile(definition: &Definition, source: &Unigram) -> Result<Self> {
        let (rules, rounds) = (&definition.rules, definition.rules.conventions().rounds_scores);
        let unknown = rules.unknown.map_or(NO_ID, |unknown| unknown.id);
        let mut byte_ids = vec![unknown; if rules.byte_tokens.is_empty() { 0 } else { 256 }];
        rules.byte_tokens.iter().for_each(|&(id, byte)| byte_ids[usize::from(byte)] = id);
        // tokenizers finds the name of a byte token in a text, and sentencepiece does not.
        let named = (0..=u8::MAX).zip(&byte_ids).filter(|&(_, &id)| id != unknown && !rounds);
        let names = Vec::from_iter(named.map(|(byte, &id)| (format!("<0x{byte:02X}>"), id)));
        let lens = definition.tokens.iter().map(|(_, token)| token.len());
        Ok(Self {
            source: source.clone(),
            trie: trie_of(definition, &names)?,
            longest_token: lens.fold("<0x00>".len(), usize::max),
            rounds,
            unknown,
            byte_ids: byte_ids.into(),
        })
    }

    pub fn can_fail(&self) -> bool {
        self.unknown == NO_ID
    }

    /// Finds the best way to each character of the first part of `text`, and returns the part's length.
    /// `arrivals` must hold only the way to its start.
    #[inline(always)]
    fn search<const ROUNDS: bool>(
        &self,
        text: &[u8],
        arrivals: &mut Vec<Arrival>,
        guard: &mut Guard,
    ) -> Result<usize> {
        // An `f64` is wide enough that rounding its sum gives the sum of two `f32`s.
        let sum = |a: f64, b: f64| if ROUNDS { (a + b) as f32 as f64 } else { a + b };
        let (scores, mut at, mut furthest) = (&*self.source.scores, 0, 0);
        while at < text.len() && (at < PART || furthest > at) {
            if arrivals.len() <= text.len().min(at + self.longest_token) {
                let len = 1 + text.len().min(at + PART + self.longest_token);
                memory::reserve(arrivals, len - arrivals.len())?;
                arrivals.resize(len, UNREACHED);
                interrupt::poll(len - at)?;
            }
            let ahead = &mut arrivals[at..];
            if ROUNDS && ahead[0].score.abs() > RESTART {
                let (offset, reached) = (ahead[0].score, &mut ahead[..=furthest - at]);
                reached.iter_mut().for_each(|arrival| arrival.score = sum(arrival.score, -offset));
            }
            let (so_far, rest) = (ahead[0].score, &text[at..]);
            // On a tie the earlier offer stays, which is that of the longer token.
            let mut offer = |id, len: usize, score| {
                let new = Arrival { score: sum(so_far, score), id, len: len as u32 };
                let is_better = new.score > ahead[len].score;
                ahead[len] = select_unpredictable(is_better, new, ahead[len]);
                furthest = furthest.max(at + len);
                is_better
            };
            let character =
                (rest[0].leading_ones() as usize).clamp(1, char::MAX_LEN_UTF8).min(rest.len());
            let mut is_known = false;
            self.trie.walk(self.trie.root, rest, |len, value| {
                if let Some(id) = guard.admit(value) {
                    is_known |= len == character;
                    offer(id, len, scores[id as usize].get());
                }
            });
            if !is_known
                && offer(self.unknown, character, self.source.unknown_score.get())
                && self.can_fail()
            {
                return Err(Error::MissingByte(rest[0]));
            }
            at += character;
        }
        Ok(at)
    }

    /// Makes one token of each run of unknown ones, or gives each of its bytes a token.
    #[cold]
    fn mend_unknown(
        &self,
        piece: &[u8],
        Segments { found, guard, .. }: &mut Segments,
    ) -> Result<()> {
        let (mut mended, mut start) = (memory::with_capacity(found.len())?, 0);
        for run in found.chunk_by(|one, other| [one.id, other.id] == [self.unknown; 2]) {
            let mut last = run[run.len() - 1];
            let (text, mut whole) = (&piece[start..last.end], None);
            // tokenizers looks up the text of a run, which may be the unknown token's own.
            if last.id == self.unknown && !self.rounds {
                self.trie.walk(self.trie.root, text, |len, value| {
                    whole = if len == text.len() { guard.admit(value) } else { None };
                });
            }
            if last.id != self.unknown || whole.is_some() || self.byte_ids.is_empty() {
                last.id = whole.unwrap_or(last.id);
                memory::push(&mut mended, last)?;
            } else {
                for (end, &byte) in (start + 1..).zip(text) {
                    memory::push(
                        &mut mended,
                        Segment { id: self.byte_ids[usize::from(byte)], end },
                    )?;
                }
            }
            start = last.end;
        }
        *found = mended;
        Ok(())
    }

    pub fn write(&self, image: &mut ImageWriter) {
        image.array(&self.source.scores);
        image.number(self.source.unknown_score.0);
        self.trie.write(image);
        image.number(self.longest_token as u64);
        image.number(self.rounds.into());
        image.number(self.unknown.into());
        image.array(&self.byte_ids);
    }

    pub fn read(image: &mut ImageReader) -> Self {
        Self {
            source: Unigram { scores: image.array(), unknown_score: Score(image.number()) },
            trie: Trie::read(image),
            longest_token: image.number() as usize,
            rounds: image.number() == 1,
            unknown: image.number() as u32,
            byte_ids: image.array(),
        }
    }
}

impl Segmenter for UnigramTables {
    fn find(&self, piece: &[u8], segments: &mut Segments) -> Result<()> {
        let Segments { found, guard, arrivals } = segments;
        let (mut start, mut score, mut has_unknown) = (0, 0.0, false);
        while start < piece.len() {
            arrivals.clear();
            arrivals.push(Arrival { score, ..UNREACHED });
            let len = match self.rounds {
                true => self.search::<true>(&piece[start..], arrivals, guard)?,
                false => self.search::<false>(&piece[start..], arrivals, guard)?,
            };
            let (first, mut at) = (found.len(), len);
            while at > 0 {
                let Arrival { id, len, .. } = arrivals[at];
                memory::push(found, Segment { id, end: start + at })?;
                has_unknown |= id == self.unknown;
                at -= len as usize;
            }
            found[first..].reverse();
            (start, score) = (start + len, arrivals[len].score);
        }
        if has_unknown { self.mend_unknown(piece, segments) } else { Ok(()) }
    }

    #[inline]
    fn len_of(&self, lexicon: &Lexicon, id: u32, _: bool) -> Option<usize> {
        lexicon.tokens.get(id).filter(|_| id != self.unknown).map(<[u8]>::len)
    }
}
