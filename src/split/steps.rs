//! Splitting by any pattern, on fancy-regex: slower, and the oracle for every grammar.

use std::mem::replace;
use std::ops::Range;

use fancy_regex::{Regex, RegexBuilder};

use super::oniguruma;
use crate::error::{Error, Result};
use crate::unicode::is_numeric;
use crate::vocab::{Behavior, Dialect, SplitStep};
use crate::{interrupt, memory};

/// Receives a piece, and how many bytes into the text it starts. A space that a step put before
/// the piece is no part of the text, so the third argument says whether there is one.
pub(crate) type Visit<'a, E> = dyn FnMut(&str, usize, bool) -> std::result::Result<(), E> + 'a;

pub(crate) enum Step {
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

impl Step {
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

/// Applies `steps` in turn to `text`, which starts at `offset`, and visits the resulting pieces.
pub(crate) fn for_each_piece<E: From<Error>>(
    steps: &[Step],
    (text, offset, has_prefix): (&str, usize, bool),
    visit: &mut Visit<'_, E>,
) -> std::result::Result<(), E> {
    let Some((step, later_steps)) = steps.split_first() else {
        return visit(text, offset, has_prefix);
    };
    let mut part = |start: usize, end: usize| {
        let offset = offset + start.saturating_sub(has_prefix.into());
        let part = (&text[start..end], offset, has_prefix && start == 0);
        if start < end { for_each_piece(later_steps, part, visit) } else { Ok(()) }
    };
    let mut done = 0;
    match step {
        Step::PrefixSpace if !text.starts_with(' ') => {
            return for_each_piece(later_steps, (&with_prefix_space(text)?, offset, true), visit);
        }
        Step::PrefixSpace => {}
        Step::Digits { individually } => {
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
        Step::Matches(regex) | Step::Isolate(regex) => {
            let keeps_gaps = matches!(step, Step::Isolate(_));
            return for_each_stretch(regex, text, |range, is_match| {
                if is_match || keeps_gaps { part(range.start, range.end) } else { Ok(()) }
            });
        }
        Step::Delimiter { regex, invert, behavior } => {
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

pub(crate) fn with_prefix_space(text: &str) -> Result<String> {
    let mut prefixed = String::from(" ");
    memory::push_str(&mut prefixed, text).map(|()| prefixed)
}

/// Visits each match, even an empty one, and the text between matches, and says which is which.
fn for_each_stretch<E: From<Error>>(
    regex: &Regex,
    text: &str,
    mut visit: impl FnMut(Range<usize>, bool) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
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
