//! Finds the ids that start and end a sequence.

use super::engine::Engine;
use crate::definition::{AddedToken, DEFAULT_TEMPLATE, Definition, Description, Markers, Roles};
use crate::formats::known_encodings::{CHATML, is_qwen};
use crate::text::Side;

/// A token that marks the start or the end of a text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "corpus", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "corpus", serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Marker {
    /// The vocabulary's own start or end token: see [`bos_id`](crate::CoreBPE::bos_id) and
    /// [`eos_id`](crate::CoreBPE::eos_id). If the model puts several tokens on that
    /// side of a text, the marker stands for all of them.
    Own,
    /// The token with this text.
    Token(String),
    /// The token with this id.
    Id(u32),
    /// No token, even if the model adds one.
    Omitted,
}

impl Engine {
    pub fn roles(&self) -> Roles {
        let Definition { rules, description, .. } = &self.definition;
        let roles = description
            .roles
            .completed(&rules.markers, |name| self.pipeline.added.special_id(name));
        Roles { eos: roles.eos.filter(|_| !description.is_end_in_doubt), ..roles }
    }

    /// The start of an error message, if several tokens could be the end token.
    pub fn doubt_about_end(&self) -> Option<String> {
        let Definition { rules, description, .. } = &self.definition;
        description.is_end_in_doubt.then(|| {
            let ends = Vec::from_iter(rules.possible_ends().map(|token| &token.text));
            format!(
                "no file says which of {ends:?} ends a text; load the model's whole folder, with \
                 its tokenizer_config.json"
            )
        })
    }

    /// The added token that has each role, by a name such as `eos_token`.
    pub fn role_tokens(&self) -> impl Iterator<Item = (&'static str, &AddedToken)> {
        let token_of =
            |(name, id): (_, Option<u32>)| Some((name, self.definition.rules.added_token(id?)?));
        self.roles().by_name().into_iter().filter_map(token_of)
    }

    /// The description, with the roles and the chat template that the rules only imply written out. So
    /// those stay the same if the rules are changed.
    pub fn explicit_description(&self) -> Description {
        let mut description = self.definition.description.clone();
        if is_qwen(&self.definition) {
            let named = self.role_tokens().map(|(name, token)| (name.into(), token.text.clone()));
            description.chat.named_tokens.extend(named);
            description.chat.sources.insert(DEFAULT_TEMPLATE.into(), CHATML.into());
        }
        Description { roles: self.roles(), ..description }
    }

    /// The ids that `marker` stands for on this side of a text.
    pub fn marker_ids(&self, marker: &Marker, side: Side) -> Option<Vec<u32>> {
        let Markers { prefix, suffix } = &self.definition.rules.markers;
        let id = match (marker, side) {
            (Marker::Omitted, _) => return Some(Vec::new()),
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
