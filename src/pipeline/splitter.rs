//! Splits text into pieces. A well-known pattern runs on a grammar, which is that pattern written
//! as bit-mask arithmetic. Any other pattern runs on a regex engine. Both give the same pieces.

use super::grammars::{KnownGrammar, recognize};
use super::piece::{Piece, Visit};
use super::regex::{self, CompiledStep};
use super::unicode::{Class, class_of};
use crate::definition::{Dialect, SplitStep};
use crate::error::{Error, Result};
use crate::sys::interrupt::{self, STRETCH};

pub(crate) enum Splitter {
    Grammar {
        grammar: KnownGrammar,
        /// Whether to put a space in front of a text that does not start with one.
        prefix_space: bool,
    },
    Steps(Vec<CompiledStep>),
}

impl Splitter {
    pub fn compile(steps: &[SplitStep], dialect: Dialect) -> Result<Self> {
        let rest = steps.strip_prefix(&[SplitStep::PrefixSpace]);
        match recognize::grammar(rest.unwrap_or(steps), dialect) {
            Some(grammar) => Ok(Self::Grammar { grammar, prefix_space: rest.is_some() }),
            None => Self::compile_steps(steps, dialect),
        }
    }

    pub(super) fn compile_steps(steps: &[SplitStep], dialect: Dialect) -> Result<Self> {
        steps
            .iter()
            .map(|step| CompiledStep::compile(step, dialect))
            .collect::<Result<_>>()
            .map(Self::Steps)
    }

    /// Whether the pieces of every text join to give exactly that text.
    pub fn keeps_every_byte(&self) -> bool {
        matches!(self, Self::Grammar { prefix_space: false, .. })
    }

    /// Visits the pieces of `text` one by one. With a grammar, [`KnownGrammar::fill`] finds the
    /// same pieces much faster.
    pub fn for_each_piece<E: From<Error>>(
        &self,
        text: &str,
        visit: &mut Visit<'_, E>,
    ) -> Result<(), E> {
        match *self {
            _ if text.is_empty() => Ok(()),
            Self::Steps(ref steps) => regex::for_each_piece(steps, Piece::whole(text), visit),
            Self::Grammar { grammar, prefix_space } => {
                let steps = if prefix_space { &[CompiledStep::PrefixSpace][..] } else { &[] };
                regex::for_each_piece(steps, Piece::whole(text), &mut |whole| {
                    let mut at = 0;
                    while at < whole.text.len() {
                        let stop = whole.text.len().min(at + STRETCH);
                        interrupt::poll(stop - at)?;
                        while at < stop {
                            let len = grammar.first_piece(&whole.text[at..]);
                            visit(whole.part(at..at + len))?;
                            at += len;
                        }
                    }
                    Ok(())
                })
            }
        }
    }

    /// Whether it is always safe to cut a text between these two characters and split each side
    /// separately.
    ///
    /// Every grammar ends a piece at the end of a word or a number. It also ends one before a
    /// space, unless white space precedes that space. No pattern looks ahead or behind across such
    /// a point.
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
