//! Borrowed text, in the string representations that other languages use.
//!
//! The thread that encodes a text converts it to UTF-8, a little at a time. So there is never a
//! second copy of a whole corpus in memory.

use std::ops::Range;

use super::side::Side;
use super::transcode::transcode;
use crate::error::Result;
use crate::sys::interrupt::{self, STRETCH};
use crate::sys::memory;
use crate::sys::simd::{BLOCK, Cpu, Simd, vectorized};
use crate::sys::slices::as_ascii;

const HIGH_SURROGATES: Range<u32> = 0xd800..0xdc00;

/// A borrowed text, for [`Batch`](crate::Batch).
///
/// In both `Utf16` and `Utf32`, a surrogate pair is read as one character, and a lone surrogate is
/// read as U+FFFD.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Text<'a> {
    /// UTF-8.
    Utf8(&'a str),
    /// One byte for each character, from U+0000 to U+00FF.
    Latin1(&'a [u8]),
    /// UTF-16.
    Utf16(&'a [u16]),
    /// One 32-bit code point for each character.
    Utf32(&'a [u32]),
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Text<'a> {
    fn from(text: &'a T) -> Self {
        Self::Utf8(text.as_ref())
    }
}

impl<'a> Text<'a> {
    /// Whether there are no characters.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The length in code units: bytes for `Utf8` and `Latin1`, `u16`s for `Utf16`, and `u32`s for
    /// `Utf32`.
    pub fn len(self) -> usize {
        match self {
            Self::Utf8(text) => text.len(),
            Self::Latin1(units) => units.len(),
            Self::Utf16(units) => units.len(),
            Self::Utf32(units) => units.len(),
        }
    }

    /// An upper bound on the text's length in UTF-8 bytes.
    pub(crate) fn max_bytes(self) -> usize {
        self.len()
            * match self {
                Self::Utf8(_) => 1,
                Self::Latin1(_) => 2,
                Self::Utf16(_) => 3,
                Self::Utf32(_) => 4,
            }
    }

    /// Hints that the start of the text will be read soon. Texts lie scattered over the heap, where
    /// the CPU cannot guess the next one.
    pub(crate) fn prefetch(self) {
        const MOST: usize = 2 << 10;
        let bytes = match self {
            Self::Utf8(text) => text.as_bytes(),
            Self::Latin1(units) => units,
            Self::Utf16(units) => bytemuck::cast_slice(units),
            Self::Utf32(units) => bytemuck::cast_slice(units),
        };
        let lines = bytes[..bytes.len().min(MOST)].iter().step_by(BLOCK);
        vectorized!(Cpu::fastest(), |simd| lines.for_each(|byte| simd.prefetch(byte)));
    }

    /// Returns the text as UTF-8. If it needs converting, the result is written into `buffer`.
    #[inline]
    pub fn to_utf8<'b>(self, buffer: &'b mut Vec<u8>) -> &'b str
    where
        'a: 'b,
    {
        let len = match self {
            Self::Utf8(text) => return text,
            Self::Latin1(units) => match as_ascii(units) {
                Some(text) => return text,
                None => transcode(Cpu::fastest(), units, buffer),
            },
            Self::Utf16(units) => transcode(Cpu::fastest(), units, buffer),
            Self::Utf32(units) => transcode(Cpu::fastest(), units, buffer),
        };
        utf8(&buffer[..len])
    }

    /// Like [`Self::to_utf8`], but suitable for a text of any length. A long conversion can be
    /// interrupted, and it returns an error if memory runs out.
    #[inline]
    pub fn try_to_utf8<'b>(self, buffer: &'b mut Vec<u8>) -> Result<&'b str>
    where
        'a: 'b,
    {
        match self {
            _ if self.len() <= STRETCH => Ok(self.to_utf8(buffer)),
            Self::Utf8(text) => Ok(text),
            Self::Latin1(units) => as_ascii(units).map_or_else(|| self.long_to_utf8(buffer), Ok),
            _ => self.long_to_utf8(buffer),
        }
    }

    #[cold]
    fn long_to_utf8(self, buffer: &mut Vec<u8>) -> Result<&str> {
        let (mut start, mut converted) = (0, Vec::new());
        buffer.clear();
        while start < self.len() {
            interrupt::poll(STRETCH)?;
            let end = self.len().min(start + STRETCH);
            let end = end - usize::from(end < self.len() && self.may_start_pair(end - 1));
            memory::extend(buffer, self.slice(start..end).to_utf8(&mut converted).as_bytes())?;
            start = end;
        }
        Ok(utf8(buffer))
    }

    fn may_start_pair(self, at: usize) -> bool {
        match self {
            Self::Utf16(units) => HIGH_SURROGATES.contains(&units[at].into()),
            Self::Utf32(units) => HIGH_SURROGATES.contains(&units[at]),
            _ => false,
        }
    }

    #[inline]
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Utf8(text) => Self::Utf8(&text[range]),
            Self::Latin1(units) => Self::Latin1(&units[range]),
            Self::Utf16(units) => Self::Utf16(&units[range]),
            Self::Utf32(units) => Self::Utf32(&units[range]),
        }
    }

    /// About `len` code units from one end of the text.
    pub(crate) fn edge(self, side: Side, len: usize) -> Self {
        let whole =
            |at| if let Self::Utf8(text) = self { text.floor_char_boundary(at) } else { at };
        self.slice(match side {
            Side::Left => 0..whole(len.min(self.len())),
            Side::Right => whole(self.len().saturating_sub(len))..self.len(),
        })
    }

    /// Finds the first position in `range` for which `accept` returns true. `accept` gets the
    /// character before the position and the two after it. For example, position 1 of `abcd` gives
    /// `['a', 'b', 'c']`.
    ///
    /// A position is skipped if any of the three is a surrogate, or lies outside the text.
    pub(crate) fn find_between(
        self,
        range: Range<usize>,
        accept: impl Fn([char; 3]) -> bool,
    ) -> Option<usize> {
        fn among<T: Copy + Into<u32>>(
            units: &[T],
            range: Range<usize>,
            accept: impl Fn([char; 3]) -> bool,
        ) -> Option<usize> {
            let character = |at: usize| char::from_u32((*units.get(at)?).into());
            let around = |at: usize| Some([character(at - 1)?, character(at)?, character(at + 1)?]);
            (range.start.max(1)..range.end).find(|&at| around(at).is_some_and(&accept))
        }
        match self {
            Self::Latin1(units) => among(units, range, accept),
            Self::Utf16(units) => among(units, range, accept),
            Self::Utf32(units) => among(units, range, accept),
            Self::Utf8(text) => {
                let mut at = text.ceil_char_boundary(range.start.max(1));
                let mut before = text[..at].chars().next_back()?;
                let mut rest = text[at..].chars();
                let mut after = rest.next()?;
                while at < range.end {
                    let later = rest.next()?;
                    if accept([before, after, later]) {
                        return Some(at);
                    }
                    at += after.len_utf8();
                    (before, after) = (after, later);
                }
                None
            }
        }
    }
}

fn utf8(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).expect("these are whole characters")
}
