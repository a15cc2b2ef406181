//! Splitting by any pattern, on fancy-regex: slower, and the oracle for every grammar.

use fancy_regex::{Regex, RegexBuilder};

use crate::error::{Error, Result};
use crate::unicode::is_numeric;
use crate::vocab::{Dialect, SplitStep};

/// Receives a piece, and how many bytes into the text it starts. A space that a step put before
/// the piece is no part of the text, so the third argument says whether there is one.
pub(crate) type Visit<'a, E> = dyn FnMut(&str, usize, bool) -> std::result::Result<(), E> + 'a;

pub(crate) enum Step {
    /// Only matches are pieces; tiktoken drops the text between them.
    Matches(Regex),
    /// Matches are pieces, and so is the text between them.
    Isolate(Regex),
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
            SplitStep::Pattern(ref pattern) => {
                let is_oniguruma = dialect == Dialect::Tokenizers;
                let regex = RegexBuilder::new(pattern)
                    .oniguruma_mode(is_oniguruma)
                    .multi_line(is_oniguruma)
                    .build()
                    .map_err(|cause| {
                        Error::Pattern(format!("the pattern {pattern:?} is not valid: {cause}"))
                    })?;
                if is_oniguruma { Self::Isolate(regex) } else { Self::Matches(regex) }
            }
        })
    }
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
            return for_each_piece(later_steps, (&format!(" {text}"), offset, true), visit);
        }
        Step::PrefixSpace => {}
        Step::Digits { individually } => {
            let mut after_digit = false;
            for (at, character) in text.char_indices() {
                let is_digit = is_numeric(character);
                if is_digit != after_digit || is_digit && *individually {
                    part(std::mem::replace(&mut done, at), at)?;
                }
                after_digit = is_digit;
            }
        }
        Step::Matches(regex) | Step::Isolate(regex) => {
            let keeps_gaps = matches!(step, Step::Isolate(_));
            for found in regex.find_iter(text) {
                let found = found.map_err(|cause| gave_up(&cause))?;
                if keeps_gaps {
                    part(done, found.start())?;
                }
                part(found.start(), found.end())?;
                done = found.end();
            }
            if !keeps_gaps {
                return Ok(());
            }
        }
    }
    part(done, text.len())
}

fn gave_up(cause: &fancy_regex::Error) -> Error {
    Error::Pattern(format!(
        "the split pattern gave up on this text ({cause}); shorten very long runs of one kind of \
         character, or use a pattern that backtracks less"
    ))
}
