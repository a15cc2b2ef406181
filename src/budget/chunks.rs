//! Splits a text into chunks that each fit a token limit. The chunks cover the whole text, and each
//! starts and ends later than the one before.

use super::gaps::Gap;
use super::places::Budget;
use crate::error::{Error, Result, refused};
use crate::sys::memory;
use crate::text::Side;

/// A piece of a text, from [`CoreBPE::chunks`](crate::CoreBPE::chunks).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Chunk<'a> {
    /// The piece itself, which is never empty.
    pub text: &'a str,
    /// The byte offset of the chunk in the whole text.
    pub start: usize,
    /// How many tokens it has when it is encoded alone.
    pub tokens: usize,
}

/// A prefix of a text that fits the budget: its length in bytes, and its number of tokens.
#[derive(Clone, Copy)]
struct Fit {
    len: usize,
    tokens: usize,
}

impl Budget<'_> {
    /// See [`CoreBPE::chunks`](crate::CoreBPE::chunks).
    pub fn chunks(self, text: &str, overlap: usize) -> Result<Vec<Chunk<'_>>> {
        let max_tokens = self.max_tokens;
        if overlap >= max_tokens {
            return Err(refused(format!(
                "chunks of {max_tokens} tokens that overlap by {overlap} would never advance; \
                 the limit must be at least 1, and more than the overlap"
            )));
        }
        let (mut chunks, mut start, mut done) = (Vec::new(), 0, 0);
        while done < text.len() {
            let mut found = self.first_chunk(&text[start..], done - start)?;
            // Drop the overlap if it leaves no room for the next character. Also drop it if it
            // forces a cut inside a word, and the chunk would end at a better place without it.
            let gap = |start, found: Option<Fit>| found.map(|fit| Gap::at(&text[start..], fit.len));
            if start < done && gap(start, found) <= Some(Gap::InWord) {
                let alone = self.first_chunk(&text[done..], 0)?;
                if found.is_none() || gap(done, alone) > Some(Gap::InWord) {
                    (start, found) = (done, alone);
                }
            }
            let Fit { len, tokens } = found.ok_or_else(|| self.too_small(text, start))?;
            memory::push(&mut chunks, Chunk { text: &text[start..start + len], start, tokens })?;
            done = start + len;
            start += Budget { max_tokens: overlap, ..self }.overlap(&text[start..], len)?;
        }
        Ok(chunks)
    }

    /// Finds a prefix of `text` that fits the budget and is longer than `done` bytes. It prefers
    /// the best kind of [`Gap`], and then the longest prefix that ends at that kind.
    fn first_chunk(self, text: &str, done: usize) -> Result<Option<Fit>> {
        let Some(mut places) = self.places_to_cut(text, Side::Right)? else {
            return Ok(Some(Fit { len: text.len(), tokens: self.count(text)? }));
        };
        places.retain(|&at| at > done);
        let of_kind = |gap: Gap| places.iter().rev().filter(move |&&at| gap.is_at(text, at));
        let one_character = text.ceil_char_boundary(done + 1);
        for &len in Gap::BEST_FIRST.into_iter().flat_map(of_kind).chain([&one_character]) {
            let tokens = self.count(&text[..len])?;
            if tokens <= self.max_tokens {
                return Ok(Some(Fit { len, tokens }));
            }
        }
        Ok(None)
    }

    /// Finds where the chunk after `text[..end]` starts. Here `self.max_tokens` is the most tokens
    /// that the two chunks may share. A result of `end` means no overlap.
    fn overlap(self, text: &str, end: usize) -> Result<usize> {
        if self.max_tokens == 0 {
            return Ok(end);
        }
        // Leaving out the first character makes sure that the next chunk starts later.
        let second = text.ceil_char_boundary(1);
        let places = match self.places_to_cut(&text[second..end], Side::Left)? {
            Some(places) => places,
            None => {
                let spans = self.spans(&text[second..end])?;
                let mut starts = memory::collect(spans.iter().rev().map(|span| span.start))?;
                starts.dedup();
                starts
            }
        };
        let starts = || places.iter().rev().map(|at| second + at).filter(|&at| at < end);
        // Do not start the overlap inside a word, unless this chunk also ends inside one.
        let worst = Gap::at(text, end).min(Gap::Plausible);
        for gap in Gap::BEST_FIRST.into_iter().filter(|&gap| gap >= worst) {
            for start in starts().filter(|&at| gap.is_at(text, at)) {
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
            Ok(needed) => refused(format!(
                "the character {character:?} at index {} (byte {at}) needs {needed} tokens, and a \
                 chunk may have only {}; raise the limit",
                text[..at].chars().count(),
                self.max_tokens,
            )),
            Err(error) => error,
        }
    }
}
