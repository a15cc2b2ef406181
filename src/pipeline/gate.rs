//! Decides, for each place where a text spells an added token, whether that is the token.

use std::cell::OnceCell;
use std::ops::Range;

use super::alignment::{Alignment, Anchoring};
use super::normalizer::Normalizer;
use super::policy::{Action, SpecialPolicy};
use super::stretch::Origin;
use crate::definition::AddedToken;
use crate::error::Result;

pub(crate) trait Gate {
    /// `place` gives the token's bytes in the text. It may be costly, and few gates need it.
    fn action(
        &self,
        token: &AddedToken,
        place: impl FnOnce() -> Result<Range<usize>>,
    ) -> Result<Action>;

    /// Whether every special token is text wherever it stands, so that none need be searched for.
    fn hides_special_tokens(&self) -> bool;

    /// Whether every special token is that token wherever it stands.
    fn allows_special_tokens(&self) -> bool {
        false
    }

    /// Whether the caller has named `token`, which overrides a model that splits special tokens.
    fn names(&self, token: &AddedToken) -> bool;

    /// What comes before the part of the text that follows an added token and starts at this byte.
    fn origin_after_token(&self, _start: usize) -> Origin {
        Origin::AfterToken
    }
}

impl Gate for SpecialPolicy {
    #[inline]
    fn action(
        &self,
        token: &AddedToken,
        _: impl FnOnce() -> Result<Range<usize>>,
    ) -> Result<Action> {
        Ok(if token.special { self.action_for(&token.text) } else { Action::Allow })
    }

    #[inline]
    fn hides_special_tokens(&self) -> bool {
        self.is_all_text()
    }

    #[inline]
    fn allows_special_tokens(&self) -> bool {
        self.allows_all()
    }

    fn names(&self, token: &AddedToken) -> bool {
        self.named_tokens().any(|name| name == token.text)
    }
}

/// The gate of a whole text, as it applies to one part of that text after normalization.
pub(crate) struct Realigned<'a, G> {
    gate: &'a G,
    normalizer: &'a Normalizer,
    part: &'a str,
    part_start: usize,
    origin: Origin,
    alignments: OnceCell<Vec<Alignment>>,
}

impl<'a, G> Realigned<'a, G> {
    #[inline]
    pub fn new(
        gate: &'a G,
        normalizer: &'a Normalizer,
        text: &'a str,
        part: Range<usize>,
        origin: Origin,
    ) -> Self {
        Self {
            gate,
            normalizer,
            part_start: part.start,
            part: &text[part],
            origin,
            alignments: OnceCell::new(),
        }
    }

    /// The bytes of the whole text that these bytes of the normalized part came from.
    fn original(&self, normalized: Range<usize>) -> Result<Range<usize>> {
        let alignments = match self.alignments.get() {
            Some(alignments) => alignments,
            None => {
                let alignments = self.normalizer.align(self.part, self.origin, Anchoring::Whole)?;
                self.alignments.get_or_init(|| alignments)
            }
        };
        let range = alignments.iter().rfold(normalized, |range, step| step.original(&range));
        Ok(self.part_start + range.start..self.part_start + range.end)
    }
}

impl<G: Gate> Gate for Realigned<'_, G> {
    #[inline]
    fn action(
        &self,
        token: &AddedToken,
        place: impl FnOnce() -> Result<Range<usize>>,
    ) -> Result<Action> {
        self.gate.action(token, || self.original(place()?))
    }

    #[inline]
    fn hides_special_tokens(&self) -> bool {
        self.gate.hides_special_tokens()
    }

    fn names(&self, token: &AddedToken) -> bool {
        self.gate.names(token)
    }
}
