//! The library that a tokenizer was written for. Only readers, the stored form and exports know it.
//! All other code sees its [`Conventions`].

use super::conventions::Conventions;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum Dialect {
    #[default]
    Tiktoken,
    /// tokenizers before version 1.0.
    Tokenizers,
    /// tokenizers from version 1.0.
    Tokenizers1,
    SentencePiece,
}

impl Dialect {
    /// Every dialect. The index of each is the number that represents it in the stored form.
    pub const ALL: [Self; 4] =
        [Self::Tiktoken, Self::Tokenizers, Self::Tokenizers1, Self::SentencePiece];

    #[inline]
    pub fn conventions(self) -> &'static Conventions {
        match self {
            Self::Tiktoken => &Conventions::TIKTOKEN,
            Self::Tokenizers => &Conventions::TOKENIZERS,
            Self::Tokenizers1 => &Conventions::TOKENIZERS_1,
            Self::SentencePiece => &Conventions::SENTENCEPIECE,
        }
    }
}
