//! Text in the forms that other languages keep it in, so that it is converted on the thread that
//! encodes it, a little at a time, and no second copy of a corpus is ever made.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::error::Result;
use crate::interrupt::{self, STRETCH};
use crate::memory;
use crate::simd::{Cpu, vectorized};

const HIGH_SURROGATES: Range<u32> = 0xd800..0xdc00;

/// A borrowed text, for [`Batch`](crate::Batch).
///
/// In the two wide forms, a surrogate pair is one character and a lone surrogate is U+FFFD.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Text<'a> {
    /// UTF-8.
    Utf8(&'a str),
    /// One byte for each character, from U+0000 to U+00FF.
    Latin1(&'a [u8]),
    /// UTF-16.
    Utf16(&'a [u16]),
    /// One number for each character.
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

    /// The length in the form's own units.
    pub fn len(self) -> usize {
        match self {
            Self::Utf8(text) => text.len(),
            Self::Latin1(units) => units.len(),
            Self::Utf16(units) => units.len(),
            Self::Utf32(units) => units.len(),
        }
    }

    /// The most bytes that it can have in UTF-8.
    pub(crate) fn max_bytes(self) -> usize {
        self.len()
            * match self {
                Self::Utf8(_) => 1,
                Self::Latin1(_) => 2,
                Self::Utf16(_) => 3,
                Self::Utf32(_) => 4,
            }
    }

    /// The text as UTF-8, written into `buffer` if it is not that already.
    #[inline]
    pub fn to_utf8<'b>(self, buffer: &'b mut Vec<u8>) -> &'b str
    where
        'a: 'b,
    {
        let len = match self {
            Self::Utf8(text) => return text,
            Self::Latin1(units) => match ascii(units) {
                Some(text) => return text,
                None => transcode(units, buffer),
            },
            Self::Utf16(units) => transcode(units, buffer),
            Self::Utf32(units) => transcode(units, buffer),
        };
        utf8(&buffer[..len])
    }

    /// [`Self::to_utf8`] for a text of any length: it can be interrupted, and fails if memory runs
    /// out.
    #[doc(hidden)]
    #[inline]
    pub fn try_to_utf8<'b>(self, buffer: &'b mut Vec<u8>) -> Result<&'b str>
    where
        'a: 'b,
    {
        match self {
            _ if self.len() <= STRETCH => Ok(self.to_utf8(buffer)),
            Self::Utf8(text) => Ok(text),
            Self::Latin1(units) => ascii(units).map_or_else(|| self.long_to_utf8(buffer), Ok),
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

    /// The first position in `range` that `accept` accepts, given the character before it and the
    /// two after it. Positions next to a surrogate are passed over.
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

#[inline]
#[allow(unsafe_code)]
fn ascii(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    bytes.is_ascii().then(|| unsafe { std::str::from_utf8_unchecked(bytes) })
}

fn utf8(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).expect("these are whole characters")
}

/// Writes `units` as UTF-8 at the start of `buffer`, and returns the length.
fn transcode<T: Copy + Into<u32>>(units: &[T], buffer: &mut Vec<u8>) -> usize {
    let room = units.len() * (size_of::<T>() + 1).min(4) + GROUP;
    if buffer.len() < room {
        *buffer = vec![0; room.max(2 * buffer.len())];
    }
    vectorized!(Cpu::fastest(), |_| {
        let (mut at, mut len) = (0, 0);
        while at < units.len() {
            if let Some(group) = units[at..].first_chunk()
                && let Some(written) = write_group(group, &mut buffer[len..])
            {
                (at, len) = (at + GROUP, len + written);
                continue;
            }
            let stop = units.len().min(at + GROUP);
            while at < stop {
                let (character, used) = decode(&units[at..]);
                len += character.encode_utf8(&mut buffer[len..len + 4]).len();
                at += used;
            }
        }
        len
    })
}

const GROUP: usize = 16;

/// Writes a group with no branch for any one character, unless some needs four bytes or is a
/// surrogate.
#[inline(always)]
fn write_group<T: Copy + Into<u32>>(group: &[T; GROUP], out: &mut [u8]) -> Option<usize> {
    if group.iter().fold(0, |bits, &unit| bits | unit.into()) < 0x80 {
        out.iter_mut().zip(group).for_each(|(byte, &unit)| *byte = unit.into() as u8);
        return Some(GROUP);
    }
    // Each character's bytes, and in the top byte their number.
    let mut encoded = [0; GROUP];
    let mut is_rare = false;
    for (encoded, &unit) in encoded.iter_mut().zip(group) {
        let unit: u32 = unit.into();
        let two = 0x0200_80c0 | unit >> 6 | (unit & 0x3f) << 8;
        let three = 0x0380_80e0 | unit >> 12 | (unit & 0xfc0) << 2 | (unit & 0x3f) << 16;
        let wide = select_unpredictable(unit < 0x800, two, three);
        *encoded = select_unpredictable(unit < 0x80, 0x0100_0000 | unit, wide);
        is_rare |= (unit > 0xffff) | (unit >> 11 == 0xd800 >> 11);
    }
    if is_rare {
        return None;
    }
    let mut len = 0;
    for encoded in encoded {
        out[len..len + 4].copy_from_slice(&encoded.to_le_bytes());
        len += (encoded >> 24) as usize;
    }
    Some(len)
}

/// The first character of `units`, and how many of them it takes.
#[inline(always)]
fn decode<T: Copy + Into<u32>>(units: &[T]) -> (char, usize) {
    let first = units[0].into();
    if let Some(character) = char::from_u32(first) {
        return (character, 1);
    }
    match (first, units.get(1).map(|&unit| unit.into())) {
        (0xd800..0xdc00, Some(second @ 0xdc00..0xe000)) => {
            let code_point = 0x1_0000 + ((first - 0xd800) << 10) + (second - 0xdc00);
            (char::from_u32(code_point).unwrap_or(char::REPLACEMENT_CHARACTER), 2)
        }
        _ => (char::REPLACEMENT_CHARACTER, 1),
    }
}
