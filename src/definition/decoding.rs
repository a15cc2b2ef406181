//! The ways in which a decoded text differs from its tokens' bytes, joined. A byte-level tokenizer
//! has none.

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Decoding {
    pub first_space: FirstSpace,
    /// Whether special tokens decode to nothing, as they do in sentencepiece.
    pub hides_special: bool,
    /// Whether a byte token decodes to its name, such as `<0x0A>`. That is what tokenizers does if
    /// the file has no `ByteFallback` decoder.
    pub names_bytes: bool,
    pub joining: Joining,
}

/// What goes between two tokens of a WordPiece model, whose tokens have no spaces.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum Joining {
    #[default]
    Nothing,
    /// A space. This is what tokenizers does if the file has no decoder.
    Spaces,
    /// A space, unless the second token has the model's prefix. It then loses that prefix.
    Words,
    /// Like `Words`, with no space before a full stop, a comma and the like.
    TidyWords,
}

impl Joining {
    /// Every variant. The index of each is the number that represents it in the stored form.
    pub const ALL: [Self; 4] = [Self::Nothing, Self::Spaces, Self::Words, Self::TidyWords];
}

/// How decoding takes away the space that encoding put before a text.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum FirstSpace {
    #[default]
    Kept,
    /// The text loses one leading space. This is the `Strip` decoder of tokenizers.
    OfText,
    /// The first token loses all its spaces, unless it is a byte token. This is the `Metaspace`
    /// decoder of tokenizers.
    AllOfFirstToken,
    /// The first token loses one leading space, unless it is a byte token or the unknown token.
    /// This is sentencepiece's `add_dummy_prefix`.
    OfFirstToken,
    /// Like `OfFirstToken`, and repeated while the text is still empty. This is sentencepiece's
    /// `remove_extra_whitespaces`.
    OfFirstTokens,
}

impl FirstSpace {
    /// Every variant. The index of each is the number that represents it in the stored form.
    pub const ALL: [Self; 5] =
        [Self::Kept, Self::OfText, Self::AllOfFirstToken, Self::OfFirstToken, Self::OfFirstTokens];
}
