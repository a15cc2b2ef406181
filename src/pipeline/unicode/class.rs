//! The character classes that the split grammars tell apart. Every character is in exactly one. The
//! build script compiles this file too.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub(crate) enum Class {
    /// Control, format, private-use and unassigned characters, except white space.
    Control,
    /// `\p{P}` and `\p{S}`.
    Punctuation,
    /// `\p{Lu}` and `\p{Lt}`.
    Upper,
    /// `\p{Ll}`.
    Lower,
    /// `\p{Lm}` and `\p{Lo}`.
    Caseless,
    /// `\p{M}`.
    Mark,
    /// `\p{N}`.
    Number,
    /// `\s`, except [`Class::Newline`].
    Blank,
    /// `\r` and `\n`.
    Newline,
}

impl Class {
    pub const COUNT: usize = Self::Newline as usize + 1;
}

/// Per-character tables are stored in pages of this many entries. Identical pages are stored once.
pub(crate) const PAGE: usize = 64;

/// The entry in a normalization table for a character that may change, or may combine with the text
/// before it. Any other entry is the character's canonical combining class.
pub(crate) const MAY_CHANGE: u8 = u8::MAX;

/// The bits of an entry in the table of BERT's categories.
pub(crate) mod bert {
    /// What its normalizer removes.
    pub const CONTROL: u8 = 1;
    pub const ACCENT: u8 = 2;
    /// Punctuation before tokenizers 1.0, and since. Both include the symbols of ASCII.
    pub const OLD_PUNCTUATION: u8 = 4;
    pub const PUNCTUATION: u8 = 8;
}
