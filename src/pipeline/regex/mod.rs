//! Splits text by any regex. A regex is compiled to a [`Machine`], which takes linear time and
//! never backtracks. The few constructs that a machine cannot run, such as back-references, run on
//! fancy-regex. That is also the oracle that machines are tested against.

mod backtracking;
mod cascade;
mod classes;
mod cuts;
mod equivalence;
mod machine;
mod oniguruma;
mod program;
#[cfg(test)]
mod tests;

use crate::definition::Delimiter;
use crate::error::{Error, Result};

pub(super) use backtracking::Backtracking;
pub(crate) use cascade::{Cascade, VisitPart};
pub(super) use cuts::Cut;
pub(super) use machine::Machine;
pub(super) use program::may_match_nothing;

/// One or more split steps, ready to run.
pub(crate) enum Matcher {
    Machines(Cascade),
    Backtracking(Backtracking),
}

impl Matcher {
    /// Compiles one step. If there is a `mark`, the regex sees each space as that character.
    pub fn compile(step: &Delimiter, mark: Option<char>) -> Result<Self> {
        match Machine::compile(step, mark) {
            Some(machine) => Ok(Self::Machines(Cascade::of(machine))),
            None if mark.is_none() => Backtracking::compile(step).map(Self::Backtracking),
            None => Err(needs_machine(step, "after spaces have been replaced")),
        }
    }

    pub fn for_each_part<E: From<Error>>(
        &self,
        text: &str,
        visit: &mut VisitPart<'_, E>,
    ) -> Result<(), E> {
        match self {
            Self::Machines(cascade) => cascade.for_each_part(text, visit),
            Self::Backtracking(regex) => regex.for_each_part(text, visit),
        }
    }

    pub(super) fn never_matches(&self, character: char) -> bool {
        matches!(self, Self::Machines(cascade) if cascade.never_matches(character))
    }

    pub(super) fn cut(&self, before: char, after: char) -> Cut {
        match self {
            Self::Machines(cascade) => cascade.cut(before, after),
            Self::Backtracking(_) => Cut::Unsafe,
        }
    }
}

/// Whether two steps are proved to split every text alike.
pub(crate) fn split_alike(steps: [&Delimiter; 2]) -> bool {
    matches!(steps.map(|step| Machine::compile(step, None)), [Some(a), Some(b)] if a.splits_like(&b))
}

/// The error for a step that has no machine, at a `place` where it needs one.
pub(super) fn needs_machine(step: &Delimiter, place: &str) -> Error {
    Backtracking::compile(step).err().unwrap_or_else(|| {
        Error::Unsupported(format!(
            "the pattern {:?} needs backtracking, which corebpe cannot do {place}; use the \
             tokenizers library for this model",
            step.regex.text
        ))
    })
}
