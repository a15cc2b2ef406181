//! The symbols that a piece starts from: whole characters where the character table proves that
//! safe, and bytes elsewhere.

use std::hint::select_unpredictable;

use crate::bpe::{NO_MERGE, Symbol};
use crate::simd::{BLOCK, Simd};
use crate::slices::leading;
use crate::tables::Characters;

/// Writes the first symbols of the piece `padded[..len]` to `out`, and returns their number.
/// The piece is UTF-8, perhaps cut at its ends. Both slices have a block to spare after it.
#[inline(always)]
pub(super) fn write_symbols(
    simd: impl Simd,
    characters: Characters<'_>,
    padded: &[u8],
    len: usize,
    out: &mut [Symbol],
) -> usize {
    let block: &[u8; BLOCK] = leading(padded);
    let non_ascii = simd.non_ascii(simd.load(block)) & !u64::MAX.unbounded_shl(len as u32);
    // A word with an accent or two saves less by starting from characters than finding them costs.
    if 2 * non_ascii.count_ones() as usize <= len.min(BLOCK) {
        for (bytes, symbols) in
            padded.as_chunks::<16>().0.iter().zip(out.as_chunks_mut().0).take(len.div_ceil(16))
        {
            *symbols = bytes.map(Symbol::from);
        }
        return len;
    }

    let (mut at, mut count) = (0, 0);
    let mut theft_before = NO_MERGE;
    while at < len {
        let [first, second, third, fourth] = *leading(&padded[at..]);
        let low_bits = |byte: u8| u16::from(byte & 0x3f);
        let (width, symbol, theft_after) = match first {
            0xe0..=0xef if at + 3 <= len => {
                let code_point = u16::from(first) << 12 | low_bits(second) << 6 | low_bits(third);
                (3, characters.symbol(code_point), characters.theft([third, fourth]))
            }
            0xc0..=0xdf if at + 2 <= len => {
                let code_point = low_bits(first) << 6 | low_bits(second);
                (2, characters.symbol(code_point), characters.theft([second, third]))
            }
            _ => (1, NO_MERGE, characters.theft([first, second])),
        };
        let is_whole = symbol < theft_before.min(theft_after);
        let leading = select_unpredictable(is_whole, symbol, first.into());
        out[count..count + 3].copy_from_slice(&[leading, second.into(), third.into()]);
        count += select_unpredictable(is_whole, 1, width);
        at += width;
        theft_before = theft_after;
    }
    count
}
