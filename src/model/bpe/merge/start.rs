//! Chooses the initial symbols of many pieces. It uses a byte pair or a whole character where a
//! table proves that the result of merging stays the same. Elsewhere it uses single bytes.
//!
//! The pieces are laid end to end first. So no loop ends with a piece, which the CPU could not
//! predict, and the steps that compute are vectorized.

use bytemuck::Zeroable;

use crate::model::bpe::plain::Symbol;
use crate::model::bpe::tables::{Characters, Crossing, WALL};
use crate::sys::simd::{BLOCK, LANES, Lanes, Simd, each, from_memory, positions};
use crate::sys::slices::{copy_in_steps, leading, leading_mut};

/// The most bytes that a [`Strip`] holds. It is a power of two, so `index % ROOM` is a cheap mask
/// that removes the bounds check.
pub(super) const ROOM: usize = 8 << 10;

/// An array with room to read and write whole vectors past any index.
pub(super) type Padded<T> = [T; ROOM + 2 * BLOCK];

/// It stands between pieces. UTF-8 never has this byte.
const SEPARATOR: u8 = 0xff;

/// What most of a piece is written in. It decides how merging starts, which affects only speed.
#[derive(Clone, Copy)]
pub(super) enum Script {
    /// Characters of one byte or four.
    Narrow,
    /// Characters of two bytes or three.
    Wide,
    /// Those from kana to Hangul, which have many seams between them.
    Cjk,
}

impl Script {
    pub const COUNT: usize = 3;

    /// The script of the piece `padded[..len]`, by its first block.
    #[inline(always)]
    pub fn of(simd: impl Simd, padded: &[u8], len: usize) -> Self {
        let (block, piece) = (simd.load(leading(padded)), !u64::MAX.unbounded_shl(len as u32));
        let is_most = |bytes: u64| 2 * (bytes & piece).count_ones() as usize > len.min(BLOCK);
        if !is_most(simd.non_ascii(block)) {
            Self::Narrow
        } else if is_most(simd.between(block, 0xe3, 0xed).wrapping_mul(0b111)) {
            Self::Cjk
        } else if is_most(simd.between(block, 0xf0, 0xff).wrapping_mul(0b1111)) {
            Self::Narrow
        } else {
            Self::Wide
        }
    }
}

/// Pieces laid end to end, with a separator before each. A piece is UTF-8, but it may start or end
/// in the middle of a character.
#[derive(Zeroable)]
pub(super) struct Strip {
    /// The strip starts at index 1, so that each of its bytes has one before it.
    bytes: Padded<u8>,
    len: usize,
}

/// Working memory for turning a [`Strip`] into symbols. It has one item for each byte, or for each
/// character.
#[derive(Zeroable)]
pub(super) struct Scratch {
    crossings: Padded<Crossing>,
    starts: Padded<u16>,
    first_bytes: Padded<u32>,
    symbols: Padded<Symbol>,
    /// The earliest theft across the start of each character.
    thefts: Padded<Symbol>,
}

impl Strip {
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// The number of its bytes, with the separators.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds the piece `padded[..len]`.
    #[inline(always)]
    pub fn push(&mut self, padded: &[u8], len: usize) {
        let before = (self.len + 1) % ROOM;
        copy_in_steps::<_, BLOCK>(padded, &mut self.bytes[before + 1..], len);
        self.len += 1 + len;
        (self.bytes[before], self.bytes[(self.len + 1) % ROOM]) = (SEPARATOR, SEPARATOR);
    }

    /// Writes the strip's symbols to `out` from index `count` on, and returns the new count. Each
    /// separator before a piece becomes a wall.
    #[inline(always)]
    pub fn write_byte_pairs(
        &self,
        simd: impl Simd,
        crossing: impl Fn([u8; 2]) -> Crossing,
        Scratch { crossings, .. }: &mut Scratch,
        out: &mut Padded<Symbol>,
        mut count: usize,
    ) -> usize {
        let end = (self.len + 1) % ROOM;
        for (slot, pair) in crossings[1..end].iter_mut().zip(self.bytes[1..].array_windows()) {
            *slot = crossing(*pair);
        }
        // A crossing beside a separator is late, so the garbage beyond either end cannot matter.
        let mut pairs = 0u16;
        for first in (1..end).step_by(LANES) {
            let near: &[_; LANES + 2] = leading(&crossings[first - 1..]);
            let symbols = Crossing::sure_symbols(each(|i| simd.widen(leading(&near[i..]))));
            let earlier = std::mem::replace(&mut pairs, !simd.top_bits(symbols));
            let second_bytes = pairs << 1 | earlier >> (LANES - 1);
            let bytes = with_walls(simd.widen(leading(&self.bytes[first..])));
            let kept = !second_bytes & first_lanes(end - first);
            let out = leading_mut(&mut out[count % ROOM..]);
            count += simd.write_kept(symbols.if_below(WALL, symbols, bytes), kept, out);
        }
        count
    }

    /// Like [`Self::write_byte_pairs`], but it starts from whole characters. Here a *character* is
    /// any byte that is not a continuation, with the continuations after it. So it has at most four
    /// bytes, even if it is a separator before the end of a real character.
    #[inline(always)]
    pub fn write_characters(
        &self,
        simd: impl Simd,
        table: Characters<'_>,
        Scratch { starts, first_bytes, symbols, thefts, .. }: &mut Scratch,
        out: &mut Padded<Symbol>,
        mut count: usize,
    ) -> usize {
        let (end, mut characters) = ((self.len + 1) % ROOM, 0);
        for base in (1..end).step_by(BLOCK) {
            let continuations = simd.between(simd.load(leading(&self.bytes[base..])), 0x80, 0xbf);
            let inside = !u64::MAX.unbounded_shl((end - base) as u32);
            characters +=
                simd.write_positions(!continuations & inside, base, &mut starts[characters..]);
        }
        starts[characters] = end as u16;

        // The theft at the last separator may be garbage. No real one crosses a piece's end, so any
        // value there is safe.
        for first in (0..characters).step_by(LANES) {
            let near: &[u16; LANES + 1] = leading(&starts[first..]);
            let widths = simd.widen(leading(&near[1..])).minus(simd.widen(leading(near)));
            let from_byte_before = |i| usize::from(from_memory(&near[i])).wrapping_sub(1) % ROOM;
            let bytes = each(|i| u32::from_le_bytes(*leading(&self.bytes[from_byte_before(i)..])));
            let bytes = simd.lanes(bytes);
            let found = table.symbols(simd, code_points(bytes.shr(8), widths));
            *leading_mut(&mut symbols[first..]) = simd.numbers(found);
            *leading_mut(&mut thefts[first..]) =
                simd.numbers(table.thefts(simd, bytes.and(0xffff)));
            *leading_mut(&mut first_bytes[first..]) = simd.numbers(bytes.shr(8).and(0xff));
        }

        for first in (0..characters).step_by(LANES) {
            let near: &[u16; LANES + 1] = leading(&starts[first..]);
            let widths = simd.widen(leading(&near[1..])).minus(simd.widen(leading(near)));
            let from = |numbers: &[u32]| simd.lanes(*leading(&numbers[first..]));
            let (symbols, theft) = (from(symbols), from(thefts).at_most(from(&thefts[1..])));
            let leads = symbols.if_below(theft, symbols, with_walls(from(first_bytes)));
            // The few characters that stay in several parts interrupt the run of leads.
            let broken = simd.top_bits(symbols.if_below(theft, 0, widths.if_below(2, 0, u32::MAX)));
            let mut left = first_lanes(characters - first);
            for lane in positions((broken & left).into()) {
                let run = left & first_lanes(lane + 1);
                count += simd.write_kept(leads, run, leading_mut(&mut out[count % ROOM..]));
                let (at, next) = (usize::from(near[lane]) % ROOM, usize::from(near[lane + 1]));
                *leading_mut(&mut out[count % ROOM..]) =
                    leading::<_, 3>(&self.bytes[at + 1..]).map(Symbol::from);
                (count, left) = (count + next - at - 1, left & !run);
            }
            count += simd.write_kept(leads, left, leading_mut(&mut out[count % ROOM..]));
        }
        count
    }
}

/// A mask of the first `count` lanes, or of all if there are fewer.
#[inline(always)]
pub(super) fn first_lanes(count: usize) -> u16 {
    !(u32::MAX << count.min(LANES)) as u16
}

/// Turns bytes into their symbols, and separators into walls.
#[inline(always)]
fn with_walls<L: Lanes>(bytes: L) -> L {
    bytes.if_below(u32::from(SEPARATOR), bytes, WALL)
}

/// Decodes the UTF-8 in the lowest `widths` bytes of each lane. It gives zero unless they are one
/// whole character of two or three bytes.
#[inline(always)]
fn code_points<L: Lanes>(bytes: L, widths: L) -> L {
    let first = bytes.and(0xff);
    let of_two = first.and(0x1f).shl(6).or(bytes.shr(8).and(0x3f));
    let of_three = of_two.shl(6).or(bytes.shr(16).and(0x3f));
    let due = first.if_below(0xc0, 0, first.if_below(0xe0, 2, first.if_below(0xf0, 3, 0)));
    widths.xor(due).if_below(1, first.if_below(0xe0, of_two, of_three), 0)
}
