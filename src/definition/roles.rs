//! The tokens that start, end and pad a sequence. A model may name them. If it does not, its
//! template decides where it can. Otherwise, special tokens are recognized by their usual names.

use super::description::{PairLayout, PairSlot};

// A stored tokenizer leaves out the roles that these three lists give, so they must never change.
const BOS_NAMES: [&str; 4] =
    ["<|begin_of_text|>", "<|startoftext|>", "<s>", "<｜begin▁of▁sentence｜>"];
const EOS_NAMES: [&str; 4] = ["<|endoftext|>", "<|end_of_text|>", "</s>", "<｜end▁of▁sentence｜>"];
const PAD_NAMES: [&str; 3] = ["<pad>", "[PAD]", "<｜▁pad▁｜>"];

/// Other tokens with which some models end a text. A chat model often has one beside a usual one.
const OTHER_ENDS: &str = "<|im_end|> <|eot_id|> <|eot|> <|EOT|> <|end|> <|return|> <|endofturn|> \
    <eos> <end_of_turn> <turn|> <EOS_TOKEN> <|END_OF_TURN_TOKEN|> [EOS]";

pub(super) fn may_end_a_text(token: &str) -> bool {
    EOS_NAMES.contains(&token) || OTHER_ENDS.split(' ').any(|other| other == token)
}

/// The ids that a model expects around each sequence.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Markers {
    pub prefix: Vec<u32>,
    pub suffix: Vec<u32>,
}

impl Markers {
    pub fn starting_with(bos: Option<u32>) -> Self {
        Self { prefix: bos.into_iter().collect(), suffix: Vec::new() }
    }

    /// The number of ids that it adds.
    pub fn len(&self) -> usize {
        self.prefix.len() + self.suffix.len()
    }

    /// The template for a pair in which each text gets this one.
    pub fn for_each_of_two(&self) -> PairLayout {
        let around = |text, token_type| {
            let [before, after] =
                [&self.prefix, &self.suffix].map(|ids| ids.iter().map(|&id| PairSlot::Id(id)));
            before.chain([text]).chain(after).map(move |slot| (slot, token_type))
        };
        around(PairSlot::First, 0).chain(around(PairSlot::Second, 1)).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Roles {
    pub bos: Option<u32>,
    pub eos: Option<u32>,
    pub pad: Option<u32>,
}

impl Roles {
    /// Each role, with the name that transformers has for its token.
    pub fn by_name(self) -> [(&'static str, Option<u32>); 3] {
        [("bos_token", self.bos), ("eos_token", self.eos), ("pad_token", self.pad)]
    }

    /// These roles, with a guess for each that is not named. `special_id` finds a special token.
    pub fn completed(self, markers: &Markers, special_id: impl Fn(&str) -> Option<u32>) -> Self {
        let usual = |names: &[&str]| names.iter().find_map(|name| special_id(name));
        let eos = self.eos.or(markers.suffix.last().copied()).or_else(|| usual(&EOS_NAMES));
        Self {
            bos: self.bos.or(markers.prefix.first().copied()).or_else(|| usual(&BOS_NAMES)),
            eos,
            pad: self.pad.or_else(|| usual(&PAD_NAMES)).or(eos),
        }
    }

    /// These roles, without those that [`Self::completed`] would guess right. So naming the usual
    /// tokens does not change a tokenizer's fingerprint.
    pub(super) fn unusual(
        self,
        markers: &Markers,
        special_id: impl Fn(&str) -> Option<u32>,
    ) -> Self {
        let guess = |named: Self| named.completed(markers, &special_id);
        Self {
            bos: self.bos.filter(|_| self.bos != guess(Self { bos: None, ..self }).bos),
            eos: self.eos.filter(|_| self.eos != guess(Self { eos: None, ..self }).eos),
            pad: self.pad.filter(|_| self.pad != guess(Self { pad: None, ..self }).pad),
        }
    }
}
