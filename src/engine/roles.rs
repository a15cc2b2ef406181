//! Finds the tokens that start, end and pad a sequence. The tokenizer's template decides where it
//! can. Otherwise, special tokens are recognized by their usual names.

use super::compiled::Engine;
use crate::definition::Template;
use crate::text::Side;

const BOS_NAMES: [&str; 4] =
    ["<|begin_of_text|>", "<|startoftext|>", "<s>", "<｜begin▁of▁sentence｜>"];
const EOS_NAMES: [&str; 4] = ["<|endoftext|>", "<|end_of_text|>", "</s>", "<｜end▁of▁sentence｜>"];
const PAD_NAMES: [&str; 3] = ["<pad>", "[PAD]", "<｜▁pad▁｜>"];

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
    pub fn bos_id(&self) -> Option<u32> {
        let template = &self.definition.rules.template;
        template.prefix.first().copied().or_else(|| self.first_special(&BOS_NAMES))
    }

    pub fn eos_id(&self) -> Option<u32> {
        let template = &self.definition.rules.template;
        template.suffix.last().copied().or_else(|| self.first_special(&EOS_NAMES))
    }

    pub fn pad_id(&self) -> Option<u32> {
        self.first_special(&PAD_NAMES).or_else(|| self.eos_id())
    }

    /// The ids that `marker` stands for on this side of a text.
    pub fn marker_ids(&self, marker: &Marker, side: Side) -> Option<Vec<u32>> {
        let Template { prefix, suffix } = &self.definition.rules.template;
        let id = match (marker, side) {
            (Marker::Own, Side::Left) if !prefix.is_empty() => return Some(prefix.clone()),
            (Marker::Own, Side::Right) if !suffix.is_empty() => return Some(suffix.clone()),
            (Marker::Own, Side::Left) => self.bos_id(),
            (Marker::Own, Side::Right) => self.eos_id(),
            (Marker::Token(text), _) => self.token_id(text.as_bytes()),
            (&Marker::Id(id), _) => self.token_bytes(id).map(|_| id),
        };
        id.map(|id| vec![id])
    }

    fn first_special(&self, names: &[&str]) -> Option<u32> {
        names.iter().find_map(|name| self.pipeline.added.special_id(name))
    }
}
