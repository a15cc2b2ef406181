//! Splits a text into chunks that each fit a token limit. The chunks cover the whole text, and each
//! starts and ends later than the one before.

use std::ops::Range;

use super::ahead::Ahead;
use super::boundaries::Boundary;
use super::budget::Budget;
use super::gaps::Gap;
use super::markdown::Outline;
use crate::error::{Error, Result, refused};
use crate::pipeline::Origin;
use crate::sys::memory;
use crate::text::Side;

/// A piece of a text, from a [`Chunker`](crate::Chunker).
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

/// Where chunks start and end, beyond fitting the budget.
#[derive(Clone, Copy, Default)]
pub(super) struct ChunkOptions {
    /// It must be less than the budget.
    pub overlap: usize,
    pub boundary: Boundary,
}

pub(super) fn split<'t>(
    budget: Budget<'_>,
    options: ChunkOptions,
    threads: usize,
    text: &'t str,
) -> Result<Vec<Chunk<'t>>> {
    let mut cutter = Cutter {
        budget,
        boundary: options.boundary,
        text,
        outline: (options.boundary == Boundary::Markdown).then(|| Outline::of(text)).transpose()?,
        ahead: Ahead::new(budget, threads, text),
    };
    let (mut chunks, mut start, mut done) = (Vec::new(), 0, 0);
    while done < text.len() {
        cutter.ahead.forget_before(start);
        let mut found = cutter.chunk_at(start, done - start)?;
        // Drop the overlap if it leaves no room for the next character. Also drop it if it forces a
        // bad cut, such as one inside a word, and the chunk would end at a better place without it.
        if start < done && !cutter.ends_well(start, found) {
            let alone = cutter.chunk_at(done, 0)?;
            if found.is_none() || cutter.ends_well(done, alone) {
                (start, found) = (done, alone);
            }
        }
        let Fit { len, tokens } = found.ok_or_else(|| budget.too_small(text, start))?;
        memory::push(&mut chunks, Chunk { text: &text[start..start + len], start, tokens })?;
        done = start + len;
        let starts_section =
            cutter.outline.as_ref().is_some_and(|outline| outline.starts_section(done));
        let overlap = if starts_section { 0 } else { options.overlap };
        start += Budget { max_tokens: overlap, ..budget }.overlap(&text[start..], len)?;
    }
    Ok(chunks)
}

struct Cutter<'a> {
    budget: Budget<'a>,
    boundary: Boundary,
    text: &'a str,
    outline: Option<Outline>,
    ahead: Ahead<'a>,
}

impl Cutter<'_> {
    fn ends_well(&self, start: usize, chunk: Option<Fit>) -> bool {
        chunk.is_some_and(|Fit { len, .. }| {
            Gap::at(&self.text[start..], len) > Gap::InWord
                && self.outline.as_ref().is_none_or(|outline| {
                    outline.code_around(start + len).is_none()
                        && !outline.strands_heading(start + len)
                })
        })
    }

    /// Finds a chunk that starts at `start`, fits the budget and is longer than `done` bytes. It
    /// prefers the largest [`Boundary`] that was asked for, then the best kind of [`Gap`], and then
    /// the longest chunk that ends at that kind.
    fn chunk_at(&mut self, start: usize, done: usize) -> Result<Option<Fit>> {
        let (text, suffix) = (&self.text[start..], self.ahead.suffix(start)?);
        if suffix.fits() {
            return Ok(Some(Fit { len: text.len(), tokens: suffix.count(text.len())? }));
        }
        let places = || suffix.places().filter(|&at| at > done);
        let fitting = done..places().next().unwrap_or(done);
        let boundaries = match &self.outline {
            None => Box::new(self.boundary.cuts_or_smaller(text, fitting)),
            Some(outline) => markdown_cuts(outline, self.budget, self.text, start, fitting)?,
        };
        let of_kind = |gap: Gap| places().filter(move |&at| gap.is_at(text, at));
        let gaps = Gap::BEST_FIRST.into_iter().flat_map(of_kind);
        for len in boundaries.chain(gaps).chain([text.ceil_char_boundary(done + 1)]) {
            let tokens = suffix.count(len)?;
            if tokens <= self.budget.max_tokens {
                return Ok(Some(Fit { len, tokens }));
            }
        }
        Ok(None)
    }
}

/// The places to end a chunk of Markdown that starts at `start`, from the best to the worst. They and
/// `fitting` are counted from that start.
fn markdown_cuts<'a>(
    outline: &'a Outline,
    budget: Budget<'_>,
    whole: &'a str,
    start: usize,
    fitting: Range<usize>,
) -> Result<Box<dyn Iterator<Item = usize> + 'a>> {
    let (text, end) = (&whole[start..], start + fitting.end);
    let first = end - text[fitting.clone()].trim_start().len();
    let sections = outline.sections(first..end).into_iter().map(move |at| at - start);
    let others = move |is_in_code| {
        Boundary::Paragraph.cuts_or_smaller(text, fitting.clone()).filter(move |at| {
            !outline.strands_heading(start + at)
                && outline.code_around(start + at).is_some() == is_in_code
        })
    };
    // A code block that fits only by itself is parted from its heading.
    let before_code = match outline.code_around(end).filter(|code| code.start > first) {
        Some(code) if budget.places_to_cut(&whole[code.clone()], Side::Right)?.is_none() => {
            Some(code.start - start)
        }
        _ => None,
    };
    Ok(Box::new(sections.chain(others(false)).chain(before_code).chain(others(true))))
}

impl Budget<'_> {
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
                let spans = self.spans(Origin::Start, &text[second..end])?;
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
