//! One tokenizer's pipeline, compiled from its definition. The order is fixed: find added tokens in
//! the raw text, normalize, find added tokens in the normalized text, and split.

use std::ops::Range;

use super::added::{AddedTokens, Part, Phase};
use super::policy::SpecialPolicy;
use super::splitter::Splitter;
use super::unicode::{Normalizer, normalize};
use crate::definition::{Definition, SplitStep};
use crate::error::{Error, Result};

pub(crate) struct Pipeline {
    pub added: AddedTokens,
    pub normalizer: Option<Normalizer>,
    pub splitter: Splitter,
    /// An upper bound on growth: `n` bytes of text give at most `n * max_expansion` bytes of
    /// pieces.
    pub max_expansion: usize,
}

/// A part of a text that has been through every step except splitting.
pub(crate) enum Segment<'a> {
    AddedToken(u32),
    /// Normalized text that contains no added token.
    Text(&'a str),
}

impl Pipeline {
    pub fn new(definition: &Definition) -> Result<Self> {
        /// Unicode guarantees that NFKC makes UTF-8 text at most this many times longer.
        const NFKC_EXPANSION: usize = 11;
        let rules = &definition.rules;
        let normalizer = rules.normalization.map(Normalizer);
        let spaces = rules.split.iter().filter(|&step| *step == SplitStep::PrefixSpace).count();
        let by_normalizing = if normalizer.is_some() { NFKC_EXPANSION } else { 1 };
        Ok(Self {
            splitter: Splitter::compile(&rules.split, rules.dialect)?,
            added: AddedTokens::new(definition, normalizer)?,
            normalizer,
            max_expansion: 2usize.saturating_pow(spaces as u32).saturating_mul(by_normalizing),
        })
    }

    /// Runs every step but splitting, and visits the segments in order.
    #[inline]
    pub fn for_each_segment<E: From<Error>>(
        &self,
        text: &str,
        policy: &SpecialPolicy,
        mut visit: impl FnMut(Segment<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.added.for_each_part(Phase::Raw, text, policy, &mut |part, range| match part {
            Part::Token(id) => visit(Segment::AddedToken(id)),
            Part::Text => {
                let text = normalize(self.normalizer, &text[range])?;
                let mut visit_part = |part, range: Range<usize>| match part {
                    Part::Token(id) => visit(Segment::AddedToken(id)),
                    Part::Text => visit(Segment::Text(&text[range])),
                };
                self.added.for_each_part(Phase::Normalized, &text, policy, &mut visit_part)
            }
        })
    }
}
