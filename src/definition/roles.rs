//! The tokens that start, end and pad a sequence. A model may name them. If it does not, its
//! markers decide where they can. Otherwise, special tokens are recognized by their usual names.

use super::markers::Markers;
use super::usual_names::{BOS_NAMES, EOS_NAMES, PAD_NAMES};

/// Other tokens with which some models end a text. A chat model often has one beside a usual one.
const OTHER_ENDS: &str = "<|im_end|> <|eot_id|> <|eot|> <|EOT|> <|end|> <|return|> <|endofturn|> \
    <eos> <end_of_turn> <turn|> <EOS_TOKEN> <|END_OF_TURN_TOKEN|> [EOS]";

pub(super) fn may_end_a_text(token: &str) -> bool {
    EOS_NAMES.contains(&token) || OTHER_ENDS.split(' ').any(|other| other == token)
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
