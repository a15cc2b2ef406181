//! A text in consecutive pieces that each fit a number of tokens.

use super::{Budget, Side};
use crate::CoreBPE;
use crate::error::{Error, Result};
use crate::memory;
use crate::policy::SpecialPolicy;
use crate::unicode::{Class, class_of};

/// A piece of a text, from [`CoreBPE::chunks`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Chunk<'a> {
    /// The piece itself, which is never empty.
    pub text: &'a str,
    /// The byte of the whole text at which it starts.
    pub start: usize,
    /// How many tokens it has when it is encoded alone.
    pub tokens: usize,
}

/// How good a place is for a cut, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    /// Within what is seen as one character, such as a letter and its accent.
    InGlyph,
    InWord,
    /// Beside a symbol, or a letter of a script that has no spaces.
    Plausible,
    BetweenWords,
}

impl Gap {
    const BEST_FIRST: [Self; 4] =
        [Self::BetweenWords, Self::Plausible, Self::InWord, Self::InGlyph];

    fn at(text: &str, at: usize) -> Self {
        let (Some(before), Some(after)) =
            (text[..at].chars().next_back(), text[at..].chars().next())
        else {
            return Self::BetweenWords;
        };
        let is_in_word = |c| matches!(class_of(c), Class::Upper | Class::Lower | Class::Number);
        match (before, after) {
            ('\r', '\n') => Self::Plausible,
            _ if class_of(before).is_white_space() || class_of(after).is_white_space() => {
                Self::BetweenWords
            }
            ('\u{200d}', _) | (_, '\u{200d}' | '\u{1f3fb}'..='\u{1f3ff}') => Self::InGlyph,
            _ if class_of(after) == Class::Mark => Self::InGlyph,
            ('。' | '、' | '，' | '；' | '：' | '！' | '？', _) => Self::BetweenWords,
            _ if is_in_word(before) && is_in_word(after) => Self::InWord,
            _ => Self::Plausible,
        }
    }
}

impl CoreBPE {
    /// `text` in pieces that each encode, alone, to at most `max_tokens`. Cuts fall between words
    /// where they can, and never inside a character.
    ///
    /// Each piece starts with up to `overlap` tokens of the one before. With no overlap, the pieces
    /// join to exactly `text`.
    ///
    /// ```
    /// use corebpe::{CoreBPE, SpecialPolicy};
    ///
    /// let bpe = CoreBPE::from_name("cl100k_base")?;
    /// let chunks = bpe.chunks("one two three four five", 3, 1, &SpecialPolicy::AS_TEXT)?;
    /// let texts: Vec<_> = chunks.iter().map(|chunk| chunk.text).collect();
    /// assert_eq!(texts, ["one two three", " three four five"]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn chunks<'a>(
        &self,
        text: &'a str,
        max_tokens: usize,
        overlap: usize,
        policy: &SpecialPolicy,
    ) -> Result<Vec<Chunk<'a>>> {
        if overlap >= max_tokens {
            return Err(Error::InvalidArgument(format!(
                "chunks of {max_tokens} tokens that overlap by {overlap} would never advance; \
                 the limit must be at least 1, and more than the overlap"
            )));
        }
        let budget = Budget { bpe: self, policy, max_tokens };
        let (mut chunks, mut start, mut done) = (Vec::new(), 0, 0);
        while done < text.len() {
            let mut found = budget.first_chunk(&text[start..], done - start)?;
            // An overlap is given up if it leaves no room for the next character, or the next word.
            let gap =
                |start, found: Option<(usize, _)>| found.map(|(len, _)| Gap::at(text, start + len));
            if start < done && gap(start, found) <= Some(Gap::InWord) {
                let alone = budget.first_chunk(&text[done..], 0)?;
                if found.is_none() || gap(done, alone) > Some(Gap::InWord) {
                    (start, found) = (done, alone);
                }
            }
            let (len, tokens) = found.ok_or_else(|| budget.too_small(text, start))?;
            memory::push(&mut chunks, Chunk { text: &text[start..start + len], start, tokens })?;
            done = start + len;
            start += Budget { max_tokens: overlap, ..budget }.overlap(&text[start..], len)?;
        }
        Ok(chunks)
    }
}

impl Budget<'_> {
    /// The length and token count of the best start of `text` that is longer than `done` and fits.
    fn first_chunk(self, text: &str, done: usize) -> Result<Option<(usize, usize)>> {
        let Some(mut places) = self.places_to_cut(text, Side::Right)? else {
            return Ok(Some((text.len(), self.count(text)?)));
        };
        places.retain(|&at| at > done);
        let of_kind = |gap| places.iter().rev().filter(move |&&at| Gap::at(text, at) == gap);
        let one_character = text.ceil_char_boundary(done + 1);
        for &len in Gap::BEST_FIRST.into_iter().flat_map(of_kind).chain([&one_character]) {
            let tokens = self.count(&text[..len])?;
            if tokens <= self.max_tokens {
                return Ok(Some((len, tokens)));
            }
        }
        Ok(None)
    }

    /// Where the chunk after `text[..end]` starts, if they are to share this budget of tokens.
    fn overlap(self, text: &str, end: usize) -> Result<usize> {
        if self.max_tokens == 0 {
            return Ok(end);
        }
        // Leaving out the first character makes sure that the next chunk starts later.
        let second = text.ceil_char_boundary(1);
        let places = match self.places_to_cut(&text[second..end], Side::Left)? {
            Some(places) => places,
            None => {
                let (_, spans) = self.bpe.encode_with_offsets(&text[second..end], self.policy)?;
                let mut starts = memory::collect(spans.iter().rev().map(|span| span.start))?;
                starts.dedup();
                starts
            }
        };
        let starts = || places.iter().rev().map(|at| second + at).filter(|&at| at < end);
        // An overlap is not worth starting in the middle of a word for, unless the chunk ends so.
        let worst = Gap::at(text, end).min(Gap::Plausible);
        for gap in Gap::BEST_FIRST.into_iter().filter(|&gap| gap >= worst) {
            for start in starts().filter(|&at| Gap::at(text, at) == gap) {
                if self.count(&text[start..end])? <= self.max_tokens {
                    return Ok(start);
                }
            }
        }
        Ok(end)
    }

    fn too_small(self, text: &str, at: usize) -> Error {
        let character = &text[at..text.ceil_char_boundary(at + 1)];
        match self.count(character) {
            Ok(needed) => Error::InvalidArgument(format!(
                "the character {character:?} at index {} (byte {at}) needs {needed} tokens, and a \
                 chunk may have only {}; raise the limit",
                text[..at].chars().count(),
                self.max_tokens,
            )),
            Err(error) => error,
        }
    }
}
