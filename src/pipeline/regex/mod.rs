//! Splits text by any pattern, with fancy-regex. This is slower than a grammar, and is the oracle
//! that every grammar is tested against.

mod oniguruma;

use std::mem::replace;
use std::ops::Range;

use fancy_regex::{Regex, RegexBuilder};

use super::piece::{Piece, Visit, with_prefix_space};
use super::unicode::is_numeric;
use crate::definition::{Behavior, Dialect, SplitStep};
use crate::error::{Error, Result};
use crate::sys::interrupt;

pub(crate) enum CompiledStep {
    /// Only matches are pieces; tiktoken drops the text between them.
    Matches(Regex),
    /// Matches are pieces, and so is the text between them.
    Isolate(Regex),
    Delimiter {
        regex: Regex,
        invert: bool,
        behavior: Behavior,
    },
    Digits {
        individually: bool,
    },
    PrefixSpace,
}

impl CompiledStep {
    pub fn compile(step: &SplitStep, dialect: Dialect) -> Result<Self> {
        Ok(match *step {
            SplitStep::Digits { individually } => Self::Digits { individually },
            SplitStep::PrefixSpace => Self::PrefixSpace,
            SplitStep::Pattern(ref pattern) => match dialect {
                Dialect::Tiktoken => Self::Matches(compile(pattern, dialect)?),
                Dialect::Tokenizers => Self::Isolate(compile(pattern, dialect)?),
            },
            SplitStep::Delimiter { ref pattern, invert, behavior } => {
                Self::Delimiter { regex: compile(pattern, dialect)?, invert, behavior }
            }
        })
    }
}

fn compile(pattern: &str, dialect: Dialect) -> Result<Regex> {
    let (place, built) = match dialect {
        Dialect::Tiktoken => ("", Regex::new(pattern)),
        Dialect::Tokenizers => {
            let mut builder = RegexBuilder::new(&oniguruma::translate(pattern)?);
            (" `pre_tokenizer`", builder.oniguruma_mode(true).multi_line(true).build())
        }
    };
    built.map_err(|cause| {
        Error::Pattern(format!("the{place} pattern {pattern:?} is not valid: {cause}"))
    })
}

/// Applies `steps` in turn to `piece`, and visits the resulting pieces.
pub(crate) fn for_each_piece<E: From<Error>>(
    steps: &[CompiledStep],
    piece: Piece<'_>,
    visit: &mut Visit<'_, E>,
) -> Result<(), E> {
    let Some((step, later_steps)) = steps.split_first() else { return visit(piece) };
    let mut part = |start: usize, end: usize| {
        if start < end {
            for_each_piece(later_steps, piece.part(start..end), visit)
        } else {
            Ok(())
        }
    };
    let (text, mut done) = (piece.text, 0);
    match step {
        CompiledStep::PrefixSpace if !text.starts_with(' ') => {
            let prefixed = Piece { text: &with_prefix_space(text)?, has_prefix: true, ..piece };
            return for_each_piece(later_steps, prefixed, visit);
        }
        CompiledStep::PrefixSpace => {}
        CompiledStep::Digits { individually } => {
            let mut after_digit = false;
            for (step, (at, character)) in text.char_indices().enumerate() {
                interrupt::poll_at(step)?;
                let is_digit = is_numeric(character);
                if is_digit != after_digit || is_digit && *individually {
                    part(replace(&mut done, at), at)?;
                }
                after_digit = is_digit;
            }
        }
        CompiledStep::Matches(regex) | CompiledStep::Isolate(regex) => {
            let keeps_gaps = matches!(step, CompiledStep::Isolate(_));
            return for_each_stretch(regex, text, |range, is_match| {
                if is_match || keeps_gaps { part(range.start, range.end) } else { Ok(()) }
            });
        }
        CompiledStep::Delimiter { regex, invert, behavior } => {
            let mut after_delimiter = false;
            for_each_stretch(regex, text, |Range { start, end }, is_match| {
                let is_delimiter = is_match != *invert;
                let joins = match (behavior, replace(&mut after_delimiter, is_delimiter)) {
                    (Behavior::Removed, _) => false,
                    (Behavior::Contiguous, before) => before == is_delimiter,
                    (Behavior::MergedWithPrevious, before) => !before && is_delimiter,
                    (Behavior::MergedWithNext, before) => before && !is_delimiter,
                };
                if !joins {
                    let is_removed = is_delimiter && *behavior == Behavior::Removed;
                    part(replace(&mut done, if is_removed { end } else { start }), start)?;
                }
                Ok::<_, E>(())
            })?;
        }
    }
    part(done, text.len())
}

/// Visits each match, even an empty one, and each gap between matches. The flag passed to `visit`
/// is true for a match.
fn for_each_stretch<E: From<Error>>(
    regex: &Regex,
    text: &str,
    mut visit: impl FnMut(Range<usize>, bool) -> Result<(), E>,
) -> Result<(), E> {
    let mut done = 0;
    for (step, found) in regex.find_iter(text).enumerate() {
        interrupt::poll_at(step)?;
        let found = found.map_err(|cause| gave_up(&cause))?;
        if done < found.start() {
            visit(done..found.start(), false)?;
        }
        visit(found.range(), true)?;
        done = found.end();
    }
    if done < text.len() { visit(done..text.len(), false) } else { Ok(()) }
}

fn gave_up(cause: &fancy_regex::Error) -> Error {
    Error::Pattern(format!(
        "the split pattern gave up on this text ({cause}); shorten very long runs of one kind of \
         character, or use a pattern that backtracks less"
    ))
}
