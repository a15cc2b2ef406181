//! A stretch is a part of a text that may still be split further. The last split makes *pieces* of it,
//! and no token crosses the edge of a piece.

use std::ops::Range;

use crate::error::Result;
use crate::sys::memory;

/// What comes before some text. It decides whether a space is put before that text.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Origin {
    /// Nothing.
    Start,
    /// An added token.
    AfterToken,
    /// More of the same text, which was [cut](super::Pipeline::find_cut) here.
    Middle,
}

impl Origin {
    /// The origin of the part of a text that starts at `offset`, at a cut or at its start.
    pub fn at(self, offset: usize) -> Self {
        if offset == 0 { self } else { Self::Middle }
    }
}

/// Where a stretch is in the text that was split.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    /// The byte offset.
    pub start: usize,
    /// Whether the first byte is a prefix space. A split step adds that space, so it is not in the
    /// text.
    pub has_prefix: bool,
}

impl Placement {
    /// Converts a byte offset in the stretch to an offset in the text.
    pub fn of(self, byte: usize) -> usize {
        self.start + byte.saturating_sub(self.has_prefix.into())
    }

    fn skipping(self, bytes: usize) -> Self {
        Self { start: self.of(bytes), has_prefix: self.has_prefix && bytes == 0 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    pub text: &'a str,
    pub place: Placement,
}

impl<'a> Stretch<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, place: Placement::default() }
    }

    /// This stretch with a prefix space. `text` is its new text.
    pub fn prefixed(self, text: &str) -> Stretch<'_> {
        Stretch { text, place: Placement { has_prefix: true, ..self.place } }
    }

    #[inline]
    pub fn part(self, bytes: Range<usize>) -> Self {
        Self { place: self.place.skipping(bytes.start), text: &self.text[bytes] }
    }
}

pub(super) fn with_prefix_space(text: &str) -> Result<String> {
    let mut prefixed = String::from(" ");
    memory::push_str(&mut prefixed, text).map(|()| prefixed)
}
