//! One tokenizer's pipeline, compiled from its definition. The order is fixed: find added tokens in
//! the raw text, normalize, find added tokens in the normalized text, and split.

use std::mem::replace;
use std::ops::Range;

use super::added::{AddedTokens, Part, Phase};
use super::gate::{Gate, Realigned};
use super::normalizer::Normalizer;
use super::splitter::Splitter;
use super::stretch::Origin;
use crate::definition::Definition;
use crate::error::{Error, Result};

pub(crate) struct Pipeline {
    pub added: AddedTokens,
    pub normalizer: Normalizer,
    pub splitter: Splitter,
    /// An upper bound on growth: `n` bytes of text give at most `n * max_expansion` ids.
    pub max_expansion: usize,
}

/// A part of a text that has been through every step except splitting.
pub(crate) enum Segment<'a> {
    AddedToken(u32),
    /// Normalized text that contains no added token.
    Text(&'a str, Origin),
}

impl Pipeline {
    pub fn new(definition: &Definition) -> Result<Self> {
        let normalizer = Normalizer::compile(&definition.rules)?;
        let splitter = Splitter::compile(definition)?;
        let spaces = definition.rules.split.iter().filter(|step| step.may_add_space()).count();
        let by_splitting = 2usize.saturating_pow(spaces as u32);
        Ok(Self {
            added: AddedTokens::new(definition, &normalizer, splitter.adds_spaces())?,
            max_expansion: normalizer.max_expansion().saturating_mul(by_splitting),
            normalizer,
            splitter,
        })
    }

    /// Whether some step may put a space or other text before a text.
    #[cfg(feature = "chat")]
    pub fn adds_prefix(&self) -> bool {
        self.normalizer.prepends() || self.splitter.adds_spaces()
    }

    /// Runs every step but splitting, and visits the segments in order.
    #[inline]
    pub fn for_each_segment<E: From<Error>>(
        &self,
        text: &str,
        origin: Origin,
        gate: &impl Gate,
        mut visit: impl FnMut(Segment<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        // A chat has many short parts, which are much quicker to check together.
        let mut is_normal = None;
        self.added.for_each_part(Phase::Raw, text, gate, &mut |part, range| {
            if let Part::Token(id) = part {
                return visit(Segment::AddedToken(id));
            }
            let mut origin =
                if range.start == 0 { origin } else { gate.origin_after_token(range.start) };
            let gate = Realigned::new(gate, &self.normalizer, text, range.clone(), origin);
            let check = || self.normalizer.leaves_every_part_alone(text);
            let text = match range.len() < text.len() && *is_normal.get_or_insert_with(check) {
                true => text[range].into(),
                false => self.normalizer.normalize(&text[range], origin)?,
            };
            let mut visit_part = |part, range: Range<usize>| {
                let origin = replace(&mut origin, Origin::AfterToken);
                match part {
                    Part::Token(id) => visit(Segment::AddedToken(id)),
                    Part::Text => visit(Segment::Text(&text[range], origin)),
                }
            };
            self.added.for_each_part(Phase::Normalized, &text, &gate, &mut visit_part)
        })
    }
}
