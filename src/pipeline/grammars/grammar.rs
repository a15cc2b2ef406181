//! The trait that every grammar implements, and the loop that runs a grammar over a text.
//!
//! No pattern looks behind, so splitting can restart at the start of any piece. Each 64-byte block
//! therefore begins at the last piece start that the previous block found. No other state passes
//! between blocks.

use super::masks::{Bytes, Masks, is_ascii};
use crate::pipeline::window::{CAPACITY, MAX_PIECE, Window};
use crate::sys::simd::{BLOCK, Simd};
use crate::sys::slices::leading;

/// One block of text, as a vector, as bytes and as class masks.
pub(super) struct MaskedBlock<'a, S: Simd> {
    simd: S,
    loaded: S::Block,
    /// The four bytes after the end of the text are zero. Any later bytes are garbage.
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
    let (mut at, mut copied) = (0, 0);
    while at < text.len().min(CAPACITY - base) {
        // Copy the text in small steps, so that each part enters the CPU cache just before it is
        // used.
        if copied < text.len().min(at + MAX_PIECE) {
            let end = text.len().min(at + 2 * MAX_PIECE);
            window.bytes[base + copied..base + end].copy_from_slice(&text.as_bytes()[copied..end]);
            window.bytes[base + end..][..4].fill(0);
            copied = end;
        }
        let bytes: &Bytes = leading(&window.bytes[base + at..]);
        let loaded = simd.load(leading(bytes));
        // The grammar is compiled twice. For ASCII, many masks are known to be empty.
        let ends = if is_ascii(simd, loaded, text.len() - at) {
            let masks = Masks::new::<S, true>(simd, bytes, loaded, text.len() - at);
            grammar.piece_starts(&MaskedBlock { simd, loaded, bytes, masks }) & !1
        } else {
            let masks = Masks::new::<S, false>(simd, bytes, loaded, text.len() - at);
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
        at += len;
        window.push_end(base + at);
    }
    Filled { len: at, long_len: 0 }
}
