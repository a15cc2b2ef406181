//! The trait that every grammar implements, and the loop that runs a grammar over a text.
//!
//! No pattern looks behind, so splitting can restart at the start of any piece. Each 64-byte block
//! therefore begins at the last piece start that the previous block found. No other state passes
//! between blocks.

use super::masks::{Bytes, Masks, is_ascii};
use crate::pipeline::window::{CAPACITY, MAX_PIECE, Window};
use crate::sys::simd::{BLOCK, Simd};
use crate::sys::slices::{leading, leading_mut};

/// The text is prefetched this many bytes ahead.
const PREFETCH_DISTANCE: usize = 2 << 10;

/// One block of text, as a vector, as bytes and as class masks.
pub(super) struct MaskedBlock<'a, S: Simd> {
    simd: S,
    loaded: S::Block,
    /// Those after the end of the text are zero.
    pub bytes: &'a Bytes,
    pub masks: Masks,
}

impl<S: Simd> MaskedBlock<'_, S> {
    #[inline(always)]
    pub fn equal(&self, byte: u8) -> u64 {
        self.simd.equal(self.loaded, byte) & self.masks.text
    }

    #[inline(always)]
    pub fn between(&self, low: u8, high: u8) -> u64 {
        self.simd.between(self.loaded, low, high) & self.masks.text
    }

    /// The bytes that are `distance` before one in `low..=high`.
    #[inline(always)]
    pub fn ahead(&self, distance: u32, low: u8, high: u8) -> u64 {
        self.between(low, high) >> distance
    }
}

pub(super) trait Grammar: Copy {
    /// Returns the length in bytes of the first piece of `text`, which must not be empty.
    ///
    /// This is the scalar matcher, which follows the pattern one character at a time. It handles
    /// the cases that the masks cannot, and is their oracle in tests.
    fn first_piece(self, text: &str) -> usize;

    /// Returns a mask of the positions in `block` where a piece starts. The end of the text counts
    /// as a start.
    ///
    /// The mask may stop early, at a case that the grammar is not sure of. It must be exact up to
    /// its highest set bit.
    fn piece_starts<S: Simd>(self, block: &MaskedBlock<'_, S>) -> u64;
}

/// How far [`fill`] got, in bytes.
pub(crate) struct Filled {
    /// The total length of the pieces that were added to the window.
    pub len: usize,
    /// The length of the next piece if that is too long for a window, or else 0.
    pub long_len: usize,
}

/// Adds pieces from the start of `text` to `window`, until the text ends, the window is full, or a
/// piece is too long for a window.
#[inline(always)]
pub(super) fn fill<S: Simd>(
    simd: S,
    grammar: impl Grammar,
    text: &str,
    window: &mut Window,
) -> Filled {
    let base = window.len();
    let mut at = 0;
    while at < text.len().min(CAPACITY - base) {
        let rest = &text.as_bytes()[at..];
        simd.prefetch(rest.as_ptr().wrapping_add(PREFETCH_DISTANCE));
        // Each block is copied to the window as it is read. The last one is read from there, where it
        // can be padded.
        let copy: &mut Bytes = window.bytes.at_mut((base + at) as u16);
        let bytes = match rest.first_chunk() {
            Some(bytes) => {
                *leading_mut::<_, BLOCK>(copy) = *leading(bytes);
                bytes
            }
            None => {
                copy.fill(0);
                copy[..rest.len()].copy_from_slice(rest);
                &*copy
            }
        };
        let loaded = simd.load(leading(bytes));
        // The grammar is compiled twice. For ASCII, many masks are known to be empty.
        let ends = if is_ascii(simd, loaded, rest.len()) {
            let masks = Masks::new::<S, true>(simd, bytes, loaded, rest.len());
            grammar.piece_starts(&MaskedBlock { simd, loaded, bytes, masks }) & !1
        } else {
            let masks = Masks::new::<S, false>(simd, bytes, loaded, rest.len());
            grammar.piece_starts(&MaskedBlock { simd, loaded, bytes, masks }) & !1
        };
        if ends != 0 {
            window.push_ends(simd, base + at, ends);
            at += BLOCK - 1 - ends.leading_zeros() as usize;
            continue;
        }
        let len = grammar.first_piece(&text[at..]);
        if len > MAX_PIECE {
            return Filled { len: at, long_len: len };
        }
        window.push(&rest[..len]);
        at += len;
    }
    Filled { len: at, long_len: 0 }
}
