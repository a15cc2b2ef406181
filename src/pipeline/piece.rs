//! A piece is one part of a split text. No merge crosses the edge of a piece.

use std::ops::Range;

use crate::error::Result;
use crate::sys::memory;

#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub text: &'a str,
    /// The byte offset of the piece in the whole text.
    pub start: usize,
    /// Whether the first byte is a prefix space. A split step adds that space, so it is not in the
    /// whole text.
    pub has_prefix: bool,
}

/// Receives pieces in order.
pub(crate) type Visit<'a, E> = dyn FnMut(Piece<'_>) -> Result<(), E> + 'a;

impl<'a> Piece<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, start: 0, has_prefix: false }
    }

    /// Returns a byte range of this piece as a new piece.
    #[inline]
    pub fn part(self, bytes: Range<usize>) -> Self {
        Self {
            start: self.place_of(bytes.start),
            has_prefix: self.has_prefix && bytes.start == 0,
            text: &self.text[bytes],
        }
    }

    /// Converts a byte offset in this piece to an offset in the whole text.
    pub fn place_of(self, byte: usize) -> usize {
        self.start + byte.saturating_sub(self.has_prefix.into())
    }
}

pub(crate) fn with_prefix_space(text: &str) -> Result<String> {
    let mut prefixed = String::from(" ");
    memory::push_str(&mut prefixed, text).map(|()| prefixed)
}
