//! An enum of all the grammars, which passes each call on to the grammar that it holds.

use super::cl100k::Cl100k;
use super::deepseek::DeepSeek;
use super::gpt2::Gpt2;
use super::grammar::{Filled, Grammar, fill};
use super::o200k::O200k;
use crate::pipeline::unicode::{Class, class_of};
use crate::pipeline::window::Window;
use crate::sys::simd::{Cpu, vectorized};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum KnownGrammar {
    Gpt2(Gpt2),
    Cl100k(Cl100k),
    O200k(O200k),
    DeepSeek(DeepSeek),
}

/// Evaluates `$body` with `$grammar` bound to the grammar inside `$known`, whatever its type.
macro_rules! with_grammar {
    ($known:expr, |$grammar:ident| $body:expr) => {
        match $known {
            KnownGrammar::Gpt2($grammar) => $body,
            KnownGrammar::Cl100k($grammar) => $body,
            KnownGrammar::O200k($grammar) => $body,
            KnownGrammar::DeepSeek($grammar) => $body,
        }
    };
}

impl KnownGrammar {
    /// See [`fill`].
    pub fn fill(self, cpu: Cpu, text: &str, window: &mut Window) -> Filled {
        with_grammar!(self, |grammar| vectorized!(cpu, |simd| fill(simd, grammar, text, window)))
    }

    /// See [`Grammar::first_piece`].
    pub fn first_piece(self, text: &str) -> usize {
        with_grammar!(self, |grammar| grammar.first_piece(text))
    }

    /// Whether it is always safe to cut a text between these two characters and split each side
    /// separately.
    ///
    /// Every grammar ends a piece at the end of a word or a number, except within Kimi's runs of
    /// Han. It also ends one before a space, unless white space precedes that space. No pattern
    /// looks ahead or behind across such a point.
    pub fn can_cut(self, before: char, after: char) -> bool {
        if matches!(self, Self::O200k(grammar) if grammar.is_apart(before) && grammar.is_apart(after))
        {
            return false;
        }
        match (class_of(before), class_of(after)) {
            (before, _) if after == ' ' => !before.is_white_space(),
            (Class::Number, after) => after != Class::Number,
            (before, class) => {
                before.is_letter() && !class.is_letter() && class != Class::Mark && after != '\''
            }
        }
    }
}
