//! The variables that a template takes from its caller.

use std::collections::BTreeSet;

use minijinja::machinery::{Instruction, Instructions};

#[derive(Clone, Default)]
pub(crate) struct Variables {
    /// The names that it reads before it has set them.
    pub taken: BTreeSet<String>,
    /// The names that it sets first. It may still read the caller's value, on another branch.
    pub own: BTreeSet<String>,
}

impl Variables {
    pub(super) fn of(code: &Instructions<'_>) -> Self {
        let Self { mut taken, mut own } = Self::default();
        for instruction in (0..).map_while(|at| code.get(at)) {
            match *instruction {
                Instruction::Lookup(name) if !own.contains(name) => taken.insert(name.into()),
                Instruction::StoreLocal(name) if !taken.contains(name) => own.insert(name.into()),
                _ => continue,
            };
        }
        Self { taken, own }
    }

    pub(super) fn may_read(&self, name: &str) -> bool {
        self.taken.contains(name) || self.own.contains(name)
    }
}
