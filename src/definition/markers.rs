//! The ids that go around a text, or around a pair of texts, when a call asks for them.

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

    /// The layout of a pair in which each text gets these markers.
    pub fn for_each_of_two(&self) -> PairLayout {
        let around = |text, token_type| {
            let [before, after] =
                [&self.prefix, &self.suffix].map(|ids| ids.iter().map(|&id| PairSlot::Id(id)));
            before.chain([text]).chain(after).map(move |slot| (slot, token_type))
        };
        around(PairSlot::First, 0).chain(around(PairSlot::Second, 1)).collect()
    }
}

/// One place in the layout of a pair of texts.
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

/// The places of a pair of texts, each with its token type.
pub(crate) type PairLayout = Vec<(PairSlot, u32)>;
