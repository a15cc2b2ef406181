//! A piece: the part of a text within which merging happens.

use std::ops::Range;

use crate::error::Result;
use crate::sys::memory;

#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub text: &'a str,
    /// How many bytes into the whole text it starts.
    pub start: usize,
    /// Whether its first byte is a space that a step put there, and so is no part of the whole text.
    pub has_prefix: bool,
}

/// Receives pieces in order.
pub(crate) type Visit<'a, E> = dyn FnMut(Piece<'_>) -> Result<(), E> + 'a;

impl<'a> Piece<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, start: 0, has_prefix: false }
    }

    /// These bytes of it, as a piece of their own.
    pub fn part(self, bytes: Range<usize>) -> Self {
        Self {
            start: self.place_of(bytes.start),
            has_prefix: self.has_prefix && bytes.start == 0,
            text: &self.text[bytes],
        }
    }

    /// Where one of its bytes lies in the whole text.
    pub fn place_of(self, byte: usize) -> usize {
        self.start + byte.saturating_sub(self.has_prefix.into())
    }
}

pub(crate) fn with_prefix_space(text: &str) -> Result<String> {
    let mut prefixed = String::from(" ");
    memory::push_str(&mut prefixed, text).map(|()| prefixed)
}
