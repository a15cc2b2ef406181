//! Chooses the initial symbols of a piece. It uses a byte pair or a whole character where a table
//! proves that the result of merging stays the same. Elsewhere it uses single atoms.

use std::hint::select_unpredictable;

use crate::bpe::plain::{NO_MERGE, Symbol};
use crate::bpe::tables::{Characters, Crossing, Tables};
use crate::sys::simd::{BLOCK, Simd};
use crate::sys::slices::leading;

/// Writes the initial symbols of the piece `padded[..len]` to `out`, and returns their number.
///
/// The piece is UTF-8, but it may start or end in the middle of a character. Both slices must be at
/// least a block longer than the piece.
#[inline(always)]
pub(super) fn write_symbols(
    simd: impl Simd,
    tables: &Tables,
    padded: &[u8],
    len: usize,
    out: &mut [Symbol],
) -> usize {
    if !tables.atoms.are_bytes_in(&padded[..len]) {
        return from_atoms(tables, &padded[..len], out);
    }
    let block: &[u8; BLOCK] = leading(padded);
    let non_ascii = simd.non_ascii(simd.load(block)) & !u64::MAX.unbounded_shl(len as u32);
    if 2 * non_ascii.count_ones() as usize <= len.min(BLOCK) {
        from_byte_pairs(tables.byte_pairs.view(), &padded[..len], out)
    } else {
        from_characters(tables.characters.view(), padded, len, out)
    }
}

fn from_atoms(tables: &Tables, piece: &[u8], out: &mut [Symbol]) -> usize {
    let mut count = 0;
    tables.atoms.for_each_symbol(piece, |symbol| {
        out[count] = symbol;
        count += 1;
    });
    count
}

#[inline(always)]
fn from_byte_pairs(
    crossing: impl Fn(u8, u8) -> Crossing,
    piece: &[u8],
    out: &mut [Symbol],
) -> usize {
    let (mut count, mut is_taken) = (0, false);
    // To avoid a branch, the second byte of a pair is written too. It is not counted, so the next
    // symbol overwrites it.
    let mut write = |byte: u8, [before, here, after]: [Crossing; 3]| {
        let is_pair = here.is_sure_between(before, after);
        out[count] = select_unpredictable(is_pair, here.symbol(), byte.into());
        count += usize::from(!std::mem::replace(&mut is_taken, is_pair));
    };
    let (mut before, mut here) = (Crossing::LATE, Crossing::LATE);
    if let &[first, second, ..] = piece {
        here = crossing(first, second);
        for &[byte, next, later] in piece.array_windows() {
            let after = crossing(next, later);
            write(byte, [before, here, after]);
            (before, here) = (here, after);
        }
        write(piece[piece.len() - 2], [before, here, Crossing::LATE]);
    }
    write(piece[piece.len() - 1], [here, Crossing::LATE, Crossing::LATE]);
    count
}

#[inline(always)]
fn from_characters(
    characters: Characters<'_>,
    padded: &[u8],
    len: usize,
    out: &mut [Symbol],
) -> usize {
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
