//! The rules of a definition: all that decides ids and decoded text, besides the tokens and the model.

use super::added_token::AddedToken;
use super::alphabet::{Alphabet, Unknown};
use super::conventions::Conventions;
use super::decoding::Decoding;
use super::dialect::Dialect;
use super::markers::Markers;
use super::roles::may_end_a_text;
use super::steps::{NormalStep, SplitStep};
use crate::error::{Result, excerpt, invalid};

/// The largest id allowed. Ids must fit in the signed 32-bit integers that Arrow and PyTorch use.
pub(crate) const MAX_ID: u32 = i32::MAX as u32;

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Rules {
    pub dialect: Dialect,
    pub normalize: Vec<NormalStep>,
    pub split: Vec<SplitStep>,
    /// Sorted by id, then by text.
    pub added: Vec<AddedToken>,
    /// Ids that can be decoded but that merging never produces, each with its text. Sorted by id.
    pub decode_only: Vec<(u32, String)>,
    pub markers: Markers,
    pub alphabet: Alphabet,
    pub unknown: Option<Unknown>,
    /// The *byte tokens*, such as `<0x0A>`, each with its byte. Sorted by id. Those that a
    /// character can fall back to are ordinary tokens too.
    pub byte_tokens: Vec<(u32, u8)>,
    pub decoding: Decoding,
    /// Whether a special token in a text stays text, unless a call allows it by name. transformers
    /// calls this `split_special_tokens`.
    pub splits_special: bool,
}

impl Rules {
    /// The rules of a tiktoken encoding.
    pub fn tiktoken(pattern: &str, specials: impl IntoIterator<Item = (String, u32)>) -> Self {
        Self::splitting_by(vec![SplitStep::Pattern(pattern.to_owned())], specials)
    }

    /// The rules of a byte-level tokenizer that has only these steps and special tokens.
    pub fn splitting_by(
        split: Vec<SplitStep>,
        specials: impl IntoIterator<Item = (String, u32)>,
    ) -> Self {
        // tiktoken splits by one pattern only, and would drop the text that the first does not match.
        let dialect = if split.len() > 1 { Dialect::Tokenizers1 } else { Dialect::Tiktoken };
        let special = |(text, id)| AddedToken { id, text, special: true, ..AddedToken::default() };
        Self {
            dialect,
            split,
            added: specials.into_iter().map(special).collect(),
            ..Self::default()
        }
    }

    /// Sorts the lists into their canonical order, and validates them.
    pub(super) fn canonical(mut self) -> Result<Self> {
        /// Splitting recurses once for each step, so this limit bounds the depth of the stack.
        const MAX_STEPS: usize = 64;
        for (steps, kind) in [(self.split.len(), "split"), (self.normalize.len(), "normalizer")] {
            if steps > MAX_STEPS {
                let problem = format!("there are {steps} {kind} steps; the limit is {MAX_STEPS}");
                return Err(invalid(problem));
            }
        }
        self.added.sort_by(|a, b| a.text.cmp(&b.text));
        if let Some([token, _]) = self.added.array_windows().find(|[a, b]| a.text == b.text) {
            let text = excerpt(token.text.as_bytes());
            return Err(invalid(format!(
                "duplicate special token {text}; each may appear only once"
            )));
        }
        self.added.sort_by_key(|token| token.id);
        self.decode_only.sort();
        self.byte_tokens.sort_unstable();
        if let Some(AddedToken { id, .. }) = self.added.iter().find(|token| token.text.is_empty()) {
            return Err(invalid(format!("the special token with id {id} is empty; remove it")));
        }
        for (id, text) in self.other_tokens() {
            if id > MAX_ID {
                let text = excerpt(text.as_bytes());
                return Err(invalid(format!(
                    "the id {id} of {text} is above the limit of {MAX_ID}"
                )));
            }
        }
        Ok(self)
    }

    #[inline]
    pub fn conventions(&self) -> &'static Conventions {
        self.dialect.conventions()
    }

    pub(super) fn special_id(&self, text: &str) -> Option<u32> {
        self.added.iter().find(|token| token.special && token.text == text).map(|token| token.id)
    }

    /// The added token that has this id. The rules must be in canonical order.
    pub fn added_token(&self, id: u32) -> Option<&AddedToken> {
        self.added.get(self.added.partition_point(|token| token.id < id)).filter(|t| t.id == id)
    }

    /// The special tokens whose names suggest that they end a text.
    pub fn possible_ends(&self) -> impl Iterator<Item = &AddedToken> {
        self.added.iter().filter(|token| token.special && may_end_a_text(&token.text))
    }

    /// The id and text of each token that need not be an ordinary one. A byte token has no text.
    pub fn other_tokens(&self) -> impl Iterator<Item = (u32, &str)> {
        let added = self.added.iter().map(|token| (token.id, &*token.text));
        let decode_only = self.decode_only.iter().map(|(id, text)| (*id, &**text));
        added.chain(decode_only).chain(self.byte_tokens.iter().map(|&(id, _)| (id, "")))
    }

    /// The byte that `id` stands for, if it is a byte token.
    pub fn byte_of(&self, id: u32) -> Option<u8> {
        let at = self.byte_tokens.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(self.byte_tokens[at].1)
    }
}
