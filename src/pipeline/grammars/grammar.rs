//! What a hand-compiled split pattern provides, and the loop that runs one over a text.
//!
//! No pattern looks behind, so a text can be split afresh from the start of any piece. Each block
//! therefore begins at the last start found in the one before, and no state passes between them.

use super::masks::{Bytes, Masks};
use crate::pipeline::window::{CAPACITY, MAX_PIECE, Window};
use crate::sys::simd::{BLOCK, Simd};
use crate::sys::slices::leading;

/// One block of text, in each form that a grammar may want.
pub(super) struct MaskedBlock<'a, S: Simd> {
    simd: S,
    loaded: S::Block,
    /// Past the end of the text, these are zero.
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
    /// The length of the first piece of `text`, which is not empty. This is the plain reading of
    /// the pattern: it settles what the masks cannot, and is their oracle in tests.
    fn first_piece(self, text: &str) -> usize;

    /// Where pieces start in `block`; the end of the text counts as a start. It may stop early,
    /// where it is in doubt, but up to the last start that it gives it must be exact.
    fn piece_starts<S: Simd>(self, block: &MaskedBlock<'_, S>) -> u64;
}

/// How far [`fill`] got, in bytes.
pub(crate) struct Filled {
    /// The length of the pieces that it added.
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
        // Copying a little ahead at a time brings the text into cache just before it is needed.
        if copied < text.len().min(at + MAX_PIECE) {
            let end = text.len().min(at + 2 * MAX_PIECE);
            window.bytes[base + copied..base + end].copy_from_slice(&text.as_bytes()[copied..end]);
            window.bytes[base + end..][..4].fill(0);
            copied = end;
        }
        let bytes: &Bytes = leading(&window.bytes[base + at..]);
        let loaded = simd.load(leading(bytes));
        let masks = Masks::new(simd, bytes, loaded, text.len() - at);
        let ends = grammar.piece_starts(&MaskedBlock { simd, loaded, bytes, masks }) & !1;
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
