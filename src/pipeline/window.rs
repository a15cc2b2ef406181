//! A window is a buffer that holds about 30 KB of text and the bounds of its pieces. The buffer is
//! padded, so it is always safe to read past the end of a piece.

use crate::sys::padded::Padded;
use crate::sys::pages::Pages;
use crate::sys::simd::{BLOCK, LANES, Simd};
use crate::sys::slices::leading;

/// A window takes no more pieces once it holds this many bytes. A smaller window is no faster.
pub(super) const CAPACITY: usize = 30 << 10;

/// The length in bytes of the longest piece that can go in a window.
pub(crate) const MAX_PIECE: usize = 1 << 10;

/// The most bytes that a window can hold. This also bounds its number of pieces and of tokens.
const LIMIT: usize = CAPACITY + MAX_PIECE;

/// The size of an array with an item for each piece or token, with room to spare above [`LIMIT`]. It
/// is a power of two, so `index % ROOM` is a cheap mask that removes the bounds check.
pub(crate) const ROOM: usize = (LIMIT + 2 * BLOCK).next_power_of_two();

#[derive(Default)]
pub(crate) struct Window {
    pub(super) bytes: Pages<Padded<u8>>,
    bounds: Pages<Padded<u16>>,
    pieces: usize,
}

impl Window {
    pub fn pieces(&self) -> usize {
        self.pieces
    }

    pub fn bytes(&self) -> &Padded<u8> {
        &self.bytes
    }

    /// Piece `i` is `bytes[bounds[i]..bounds[i + 1]]`. Entries past the last piece are garbage.
    pub fn bounds(&self) -> &Padded<u16> {
        &self.bounds
    }

    /// Returns the rest of the buffer from the start of a piece, and the length of that piece.
    #[inline(always)]
    pub fn piece(&self, index: u16) -> (&[u8], usize) {
        let [start, end] = *self.bounds.at(index);
        (&self.bytes[start.into()..], end.wrapping_sub(start).into())
    }

    /// The total length of the pieces, in bytes.
    pub fn len(&self) -> usize {
        self.bounds[self.pieces].into()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= CAPACITY
    }

    /// Fills the last vector of pieces with empty ones. They all look up the same entry, where garbage
    /// would bring in as many others, which matters for a short text.
    #[inline]
    pub fn pad(&mut self) {
        *self.bounds.at_mut(self.pieces as u16 + 1) = [self.len() as u16; LANES];
    }

    pub fn clear(&mut self) {
        self.pieces = 0;
    }

    /// Adds a piece of at most [`MAX_PIECE`] bytes to a window that is not full.
    pub fn push(&mut self, piece: &[u8]) {
        let start = self.len();
        self.bytes[start..start + piece.len()].copy_from_slice(piece);
        self.push_end(start + piece.len());
    }

    /// Like [`Self::push`], for a piece that is given in two parts.
    pub fn push_joined(&mut self, head: &[u8], tail: &[u8]) {
        let (start, middle) = (self.len(), self.len() + head.len());
        self.bytes[start..middle].copy_from_slice(head);
        self.bytes[middle..middle + tail.len()].copy_from_slice(tail);
        self.push_end(middle + tail.len());
    }

    /// Adds the words of one block, each after `spaces` spaces, which is 0 or 1. A word is given as some
    /// text that starts with it, and its length.
    #[inline(always)]
    pub(super) fn push_all<'a>(
        &mut self,
        spaces: usize,
        words: impl Iterator<Item = (&'a [u8; BLOCK], usize)>,
    ) {
        const USUAL: usize = 32;
        let (mut end, mut pieces) = (self.len() as u16, self.pieces as u16);
        let (bytes, bounds) = (&mut *self.bytes, &mut *self.bounds);
        for (text, len) in words {
            *bytes.at_mut(end) = [b' '];
            end += spaces as u16;
            *bytes.at_mut::<USUAL>(end) = *leading(text);
            if len > USUAL {
                *bytes.at_mut(end) = *text;
            }
            (end, pieces) = (end + len as u16, pieces + 1);
            *bounds.at_mut(pieces) = [end];
        }
        self.pieces = pieces.into();
    }

    pub(super) fn push_end(&mut self, end: usize) {
        self.pieces += 1;
        self.bounds[self.pieces] = end as u16;
    }

    /// Ends a piece at `base + i` for each set bit `i` of `ends`.
    #[inline(always)]
    pub(super) fn push_ends(&mut self, simd: impl Simd, base: usize, ends: u64) {
        let room = self.bounds.at_mut::<BLOCK>(self.pieces as u16 + 1);
        self.pieces += simd.write_positions(ends, base, room);
    }
}
