//! The tokens that are cut out of a text whole, such as `<|endoftext|>`.

/// A token that is found by searching the text before it is split. The model plays no part in this.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct AddedToken {
    pub id: u32,
    pub text: String,
    /// Whether each call's `SpecialPolicy` decides how to treat this token. A token that is not
    /// special is always recognized.
    pub special: bool,
    /// Whether it is searched for in the normalized text, instead of the original text.
    pub normalized: bool,
    /// Whether it matches only if there is no word character directly before or after it.
    pub single_word: bool,
    /// Whether a match also consumes the white space before it.
    pub lstrip: bool,
    /// Whether a match also consumes the white space after it.
    pub rstrip: bool,
    /// Whether it decodes to its own text, although others are read as byte-level letters.
    pub verbatim: bool,
}
