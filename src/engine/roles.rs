//! Finds the ids that start and end a sequence.

use super::compiled::Engine;
use crate::definition::{Roles, Template};
use crate::text::Side;

/// A token that marks the start or the end of a text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "corpus", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "corpus", serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Marker {
    /// The vocabulary's own start or end token: see [`bos_id`](crate::CoreBPE::bos_id) and
    /// [`eos_id`](crate::CoreBPE::eos_id). If the tokenizer's template puts several tokens on that
    /// side of a text, the marker stands for all of them.
    Own,
    /// The token with this text.
    Token(String),
    /// The token with this id.
    Id(u32),
}

impl Engine {
    pub fn roles(&self) -> Roles {
        let rules = &self.definition.rules;
        rules.roles.completed(&rules.template, |name| self.pipeline.added.special_id(name))
    }

    /// The ids that `marker` stands for on this side of a text.
    pub fn marker_ids(&self, marker: &Marker, side: Side) -> Option<Vec<u32>> {
        let Template { prefix, suffix } = &self.definition.rules.template;
        let id = match (marker, side) {
            (Marker::Own, Side::Left) if !prefix.is_empty() => return Some(prefix.clone()),
            (Marker::Own, Side::Right) if !suffix.is_empty() => return Some(suffix.clone()),
            (Marker::Own, Side::Left) => self.roles().bos,
            (Marker::Own, Side::Right) => self.roles().eos,
            (Marker::Token(text), _) => self.token_id(text.as_bytes()),
            (&Marker::Id(id), _) => self.token_bytes(id).map(|_| id),
        };
        id.map(|id| vec![id])
    }
}
