//! A few kilobytes of text, copied to where reading past any piece's end is safe, and its pieces.

use crate::simd::BLOCK;

/// A window takes no more pieces once it holds this many bytes.
pub(crate) const CAPACITY: usize = 8000;

/// No window holds more bytes than this, and so no more pieces or tokens.
pub(crate) const LIMIT: usize = CAPACITY + BLOCK;

/// Every `u16` indexes the text with two blocks to spare, which saves the hot loops their bounds
/// checks. Only the first pages are ever touched.
pub(crate) type Padded = [u8; (1 << 16) + 2 * BLOCK];

pub(crate) struct Window {
    pub(super) bytes: Box<Padded>,
    /// Piece `i` is `bytes[bounds[i]..bounds[i + 1]]`.
    pub(super) bounds: Box<[u16; LIMIT + 4 * BLOCK]>,
    pub(super) pieces: usize,
}

impl Default for Window {
    fn default() -> Self {
        Self { bytes: bytemuck::zeroed_box(), bounds: bytemuck::zeroed_box(), pieces: 0 }
    }
}

impl Window {
    pub fn bytes(&self) -> &Padded {
        &self.bytes
    }

    /// One more than there are pieces.
    pub fn bounds(&self) -> &[u16] {
        &self.bounds[..=self.pieces]
    }

    /// The bounds, and a few hundred numbers that mean nothing.
    pub fn padded_bounds(&self) -> &[u16] {
        &*self.bounds
    }

    pub fn clear(&mut self) {
        self.pieces = 0;
    }

    /// Adds one piece, unless there is no room for it.
    pub fn push(&mut self, piece: &[u8]) -> bool {
        let start = usize::from(self.bounds[self.pieces]);
        let end = start + piece.len();
        if end <= CAPACITY {
            self.bytes[start..end].copy_from_slice(piece);
            self.push_end(end);
        }
        end <= CAPACITY
    }

    pub(super) fn push_end(&mut self, end: usize) {
        self.pieces += 1;
        self.bounds[self.pieces] = end as u16;
    }

    /// Ends a piece at `base + i` for each set bit `i` of `ends`.
    #[inline(always)]
    pub(super) fn push_ends(&mut self, base: usize, mut ends: u64) {
        // Writing whole groups, and counting afterwards, keeps the branches predictable.
        const GROUP: usize = 8;
        let count = ends.count_ones() as usize;
        let groups = self.bounds[self.pieces + 1..][..BLOCK].as_chunks_mut::<GROUP>().0;
        for (done, group) in groups.iter_mut().enumerate() {
            if done >= 2 && ends == 0 {
                break;
            }
            for bound in group {
                *bound = base as u16 + ends.trailing_zeros() as u16;
                ends &= ends.wrapping_sub(1);
            }
        }
        self.pieces += count;
    }
}
