//! Text to pieces. A pattern that is known by its spelling runs on a grammar that was compiled by
//! hand into bit masks; any other runs on a regex engine.

mod cl100k;
mod deepseek;
mod gpt2;
mod grammar;
mod masks;
mod o200k;
mod oniguruma;
mod recognize;
mod scan;
mod steps;
#[cfg(test)]
mod tests;
pub(crate) mod window;

use cl100k::Cl100k;
use deepseek::DeepSeek;
use gpt2::Gpt2;
use grammar::Rules;
use o200k::O200k;
pub(crate) use steps::with_prefix_space;
use steps::{Step, Visit};
use window::Window;

use crate::error::{Error, Result};
use crate::interrupt;
use crate::simd::{Cpu, vectorized};
use crate::unicode::{Class, class_of};
use crate::vocab::{Dialect, SplitStep};

pub(crate) enum Splitter {
    Grammar {
        grammar: Grammar,
        /// Whether a text that does not start with a space is given one.
        prefix_space: bool,
    },
    Steps(Vec<Step>),
}

impl Splitter {
    pub fn compile(steps: &[SplitStep], dialect: Dialect) -> Result<Self> {
        let rest = steps.strip_prefix(&[SplitStep::PrefixSpace]);
        match recognize::grammar(rest.unwrap_or(steps), dialect) {
            Some(grammar) => Ok(Self::Grammar { grammar, prefix_space: rest.is_some() }),
            None => Self::compile_steps(steps, dialect),
        }
    }

    fn compile_steps(steps: &[SplitStep], dialect: Dialect) -> Result<Self> {
        steps
            .iter()
            .map(|step| Step::compile(step, dialect))
            .collect::<Result<_>>()
            .map(Self::Steps)
    }

    /// Visits the pieces of `text` one by one. For a grammar, [`Grammar::fill`] is much faster.
    pub fn for_each_piece<E: From<Error>>(
        &self,
        text: &str,
        visit: &mut Visit<'_, E>,
    ) -> std::result::Result<(), E> {
        match *self {
            _ if text.is_empty() => Ok(()),
            Self::Steps(ref steps) => steps::for_each_piece(steps, (text, 0, false), visit),
            Self::Grammar { grammar, prefix_space } => {
                let steps = if prefix_space { &[Step::PrefixSpace][..] } else { &[] };
                steps::for_each_piece(steps, (text, 0, false), &mut |text, _, has_prefix| {
                    let mut at = 0;
                    while at < text.len() {
                        let piece = &text[at..at + grammar.first_piece(&text[at..])];
                        interrupt::poll(piece.len())?;
                        visit(piece, at.saturating_sub(has_prefix.into()), has_prefix && at == 0)?;
                        at += piece.len();
                    }
                    Ok(())
                })
            }
        }
    }

    /// Whether any text can be cut between these two characters, and each side split on its own.
    ///
    /// In every grammar a piece ends where a word or number does, and where a space follows
    /// anything but white space. No pattern looks past such a point, or behind it.
    pub fn can_cut(&self, before: char, after: char) -> bool {
        let Self::Grammar { prefix_space, .. } = *self else { return false };
        match (class_of(before), class_of(after)) {
            (before, _) if after == ' ' => !before.is_white_space(),
            _ if prefix_space => false,
            (Class::Number, after) => after != Class::Number,
            (before, class) => {
                before.is_letter() && !class.is_letter() && class != Class::Mark && after != '\''
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Grammar {
    Gpt2(Gpt2),
    Cl100k(Cl100k),
    O200k(O200k),
    DeepSeek(DeepSeek),
}

/// Evaluates `$body` with `$rules` bound to the rules inside `$grammar`, whatever their type.
macro_rules! with_rules {
    ($grammar:expr, |$rules:ident| $body:expr) => {
        match $grammar {
            Grammar::Gpt2($rules) => $body,
            Grammar::Cl100k($rules) => $body,
            Grammar::O200k($rules) => $body,
            Grammar::DeepSeek($rules) => $body,
        }
    };
}

impl Grammar {
    /// See [`grammar::fill`].
    pub fn fill(self, cpu: Cpu, text: &str, window: &mut Window) -> (usize, usize) {
        with_rules!(self, |rules| vectorized!(cpu, |simd| grammar::fill(simd, rules, text, window)))
    }

    fn first_piece(self, text: &str) -> usize {
        with_rules!(self, |rules| rules.first_piece(text))
    }
}
