//! The two ends of a text.

use std::ops::Range;

/// One end of a text, or of a row of ids.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Side {
    /// The start.
    Left,
    /// The end.
    Right,
}

impl Side {
    /// Where to cut this side off `text` so that at most `len` bytes remain. The position is on a
    /// character boundary. For `abcde` and a `len` of 2, `Left` gives 3 and `Right` gives 2.
    pub(crate) fn position(self, text: &str, len: usize) -> usize {
        match self {
            Self::Left => text.ceil_char_boundary(text.len().saturating_sub(len)),
            Self::Right => text.floor_char_boundary(len),
        }
    }

    /// The end of `range` that is further from this side.
    pub(crate) fn inner_end(self, range: &Range<usize>) -> usize {
        match self {
            Self::Left => range.end,
            Self::Right => range.start,
        }
    }

    /// The part of `range` that remains when this side is cut off at `at`.
    pub(crate) fn cut(self, range: Range<usize>, at: usize) -> Range<usize> {
        match self {
            Self::Left => at..range.end,
            Self::Right => range.start..at,
        }
    }
}
