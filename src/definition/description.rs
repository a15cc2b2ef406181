//! What a model's files say besides how a text becomes ids. Most of it is kept only so that an
//! export can pass it on.

use std::collections::BTreeMap;

/// One place in the template for a pair of texts.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum PairSlot {
    First,
    Second,
    Id(u32),
}

impl PairSlot {
    pub fn as_bert(cls: u32, sep: u32) -> PairLayout {
        let (cls, sep) = (Self::Id(cls), Self::Id(sep));
        vec![(cls, 0), (Self::First, 0), (sep, 0), (Self::Second, 1), (sep, 1)]
    }

    pub fn as_roberta(cls: u32, sep: u32) -> PairLayout {
        let (cls, sep) = (Self::Id(cls), Self::Id(sep));
        [cls, Self::First, sep, sep, Self::Second, sep].map(|slot| (slot, 0)).into()
    }
}

/// The places of a template for a pair, each with its token type.
pub(crate) type PairLayout = Vec<(PairSlot, u32)>;

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Description {
    /// It is empty if each text of a pair gets the template of a single text.
    pub pair: PairLayout,
    /// Set if tokenizers trims spaces off offsets. It is that step's `add_prefix_space`.
    pub trims_offsets: Option<bool>,
    /// Settings of `tokenizer_config.json`, such as `model_max_length`. Each value is JSON.
    pub settings: BTreeMap<String, String>,
    /// Whether several tokens could end a text, and no file says which one does.
    pub is_end_in_doubt: bool,
}
