//! What merging starts from, and what happens to text that has no token.

use std::borrow::Cow;

/// The *atoms* of a vocabulary: the smallest parts of a piece, before any merge.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) enum Alphabet {
    /// Each byte is an atom.
    #[default]
    Bytes,
    /// Each byte is an atom, and this suffix is put on the last atom of each piece. CLIP's suffix
    /// is `</w>`.
    EndOfWord(String),
    /// Each character is an atom, as in SentencePiece. A character that has no token falls back to
    /// the tokens of its bytes, if there are such tokens.
    ///
    /// SentencePiece writes a space as a *mark*, which is `▁`. A definition does the reverse, which
    /// gives the same ids: its tokens have spaces, and a mark in a text counts as a space. So most
    /// text needs no rewriting, and a token's bytes are what it decodes to.
    Characters { mark: Option<char> },
}

impl Alphabet {
    /// The limit on the length of a suffix. It is less than the overlap between two stretches of a
    /// long piece, so the last stretch always has the whole suffix.
    pub const MAX_SUFFIX: usize = 8;

    pub fn mark(&self) -> Option<char> {
        if let Self::Characters { mark } = *self { mark } else { None }
    }

    pub fn suffix(&self) -> &[u8] {
        if let Self::EndOfWord(suffix) = self { suffix.as_bytes() } else { &[] }
    }

    /// Replaces each mark in a token's text with a space.
    pub fn unmarked<'a>(&self, token: &'a str) -> Cow<'a, str> {
        match self.mark() {
            Some(mark) if token.contains(mark) => token.replace(mark, " ").into(),
            _ => token.into(),
        }
    }

    /// The length of the first atom of `piece`, which must not be empty. A byte that is not part of
    /// a character is an atom.
    pub fn first_atom(&self, piece: &[u8]) -> usize {
        match self {
            Self::EndOfWord(suffix) if piece[1..] == *suffix.as_bytes() => piece.len(),
            Self::Bytes | Self::EndOfWord(_) => 1,
            Self::Characters { .. } => first_character(piece).map_or(1, char::len_utf8),
        }
    }

    pub fn atoms<'a>(&self, mut piece: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || {
            (!piece.is_empty()).then(|| piece.split_off(..self.first_atom(piece))).flatten()
        })
    }
}

pub(crate) fn first_character(bytes: &[u8]) -> Option<char> {
    let start = &bytes[..bytes.len().min(char::MAX_LEN_UTF8)];
    start.utf8_chunks().next()?.valid().chars().next()
}

/// The token that stands for an atom that has no token of its own.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Unknown {
    pub id: u32,
    /// Whether a run of such atoms gives only one token.
    pub fuses: bool,
}
