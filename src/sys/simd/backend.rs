//! The trait that every back end implements, with default methods that most of them share.

use super::lanes::{LANES, Lanes, each};
use crate::sys::slices::leading_mut;

/// The number of bytes that are classified at once: one for each bit of a mask.
pub(crate) const BLOCK: usize = 64;

pub(crate) trait Simd: Copy {
    type Block: Copy;

    /// A vector of [`LANES`] numbers.
    type Lanes: Lanes;

    /// Runs `kernel` with this back end's CPU features enabled.
    ///
    /// The closure, and every function on its hot path, must be `#[inline(always)]`. Code that is
    /// not inlined is compiled for the baseline CPU instead.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block;

    /// A mask whose bit `i` says whether byte `i` is in `low..=high`.
    fn between(self, block: Self::Block, low: u8, high: u8) -> u64;

    #[inline(always)]
    fn equal(self, block: Self::Block, byte: u8) -> u64 {
        self.between(block, byte, byte)
    }

    #[inline(always)]
    fn non_ascii(self, block: Self::Block) -> u64 {
        self.between(block, 0x80, 0xff)
    }

    /// For each set bit of `mask`, writes `base` plus the bit's position to `out`. Returns the
    /// number of set bits. For example, mask `0b101` with base 10 writes 10 and 12, and returns 2.
    ///
    /// `out` must have room for [`BLOCK`] entries, and those past the count may be overwritten. The
    /// code has no unpredictable branches.
    #[inline(always)]
    fn write_positions(self, mask: u64, base: usize, out: &mut [u16]) -> usize {
        // Each byte of the mask writes eight entries. The next byte overwrites those that are unused.
        let (out, mut bases) = (&mut out[..BLOCK], [base as u16; 8]);
        for (i, byte) in mask.to_le_bytes().into_iter().enumerate() {
            let mut positions = POSITIONS[usize::from(byte)];
            for (position, base) in positions.iter_mut().zip(&mut bases) {
                *position += *base;
                *base += 8;
            }
            let earlier = mask.unbounded_shl((BLOCK - 8 * i) as u32).count_ones() as usize;
            out[earlier..earlier + 8].copy_from_slice(&positions);
        }
        mask.count_ones() as usize
    }

    fn lanes(self, numbers: [u32; LANES]) -> Self::Lanes;

    fn numbers(self, lanes: Self::Lanes) -> [u32; LANES];

    /// Puts each of `units` in a lane.
    #[inline(always)]
    fn widen<T: Copy + Into<u32>>(self, units: &[T; LANES]) -> Self::Lanes {
        self.lanes(each(|i| units[i].into()))
    }

    /// Transposes a table. Lane `i` of column `j` is number `j` of `row(i)`.
    fn columns(self, row: impl Fn(usize) -> Quad) -> [Self::Lanes; 4];

    /// A mask whose bit `i` is the top bit of lane `i`.
    #[inline(always)]
    fn top_bits(self, lanes: Self::Lanes) -> u16 {
        let numbers = self.numbers(lanes);
        (0..LANES).fold(0, |bits, i| bits | ((numbers[i] >> 31) as u16) << i)
    }

    /// Writes the lanes whose bits are set in `kept` to the start of `out`, and returns their number.
    /// The rest of `out` may be overwritten.
    #[inline(always)]
    fn write_kept(self, lanes: Self::Lanes, kept: u16, out: &mut [u32; LANES]) -> usize {
        let mut count = 0;
        for (lane, number) in self.numbers(lanes).iter().enumerate() {
            out[count % LANES] = from_memory(number);
            count += usize::from(kept >> lane & 1);
        }
        count
    }

    /// Lists the indexes below `len` that are marked, and returns their number. `marks(first)` has a
    /// lane for each index from `first` on, whose top bit is the mark. `out` needs a spare vector.
    #[inline(always)]
    fn write_indexes(
        self,
        len: usize,
        marks: impl Fn(usize) -> Self::Lanes,
        out: &mut [u32],
    ) -> usize {
        let (mut indexes, mut count) = (self.lanes(each(|lane| lane as u32)), 0);
        for first in (0..len).step_by(LANES) {
            let marked = self.top_bits(marks(first).and(indexes.minus(len as u32)));
            count += self.write_kept(indexes, marked, leading_mut(&mut out[count..]));
            indexes = indexes.plus(LANES as u32);
        }
        count
    }

    /// Writes the bytes of each lane to `out`, lowest first, and returns their number. A lane's
    /// first byte always counts, and the others count until one is zero. None may follow a zero.
    /// The rest of `out` may be overwritten.
    #[inline(always)]
    fn write_bytes(self, lanes: Self::Lanes, out: &mut [u8; BLOCK]) -> usize {
        let longer = lanes.if_below(1 << 24, 3, 4);
        let lens = lanes.if_below(1 << 8, 1, lanes.if_below(1 << 16, 2, longer));
        let (bytes, lens, mut len) = (self.numbers(lanes), self.numbers(lens), 0);
        for i in 0..LANES {
            out[len..len + 4].copy_from_slice(&from_memory(&bytes[i]).to_le_bytes());
            len += from_memory(&lens[i]) as usize;
        }
        len
    }

    /// A mask whose bit `i` says whether byte `i` of the two is the same.
    #[inline(always)]
    fn equal_bytes(self, a: &[u8; 32], b: &[u8; 32]) -> u32 {
        let difference = each(|i| if i < a.len() { a[i] ^ b[i] } else { 0 });
        self.equal(self.load(&difference), 0) as u32
    }

    /// A mask whose bit `i` says whether number `i` of the two is the same.
    #[inline(always)]
    fn equal_numbers(self, a: &[u32; 8], b: &[u32; 8]) -> u8 {
        (0..a.len()).fold(0, |bits, i| bits | u8::from(a[i] == b[i]) << i)
    }

    /// Finds the item for each lane of `indexes`. An index that is too large gives the last item, so
    /// that one vector instruction replaces every bounds check.
    ///
    /// The items are loaded one by one, because a gather instruction is slower on many CPUs.
    #[inline(always)]
    fn gather<'a, T>(self, items: &'a [T], indexes: Self::Lanes) -> Gathered<'a, T> {
        assert!(!items.is_empty());
        let size = size_of::<T>() as u32;
        let last = (items.len() - 1).min((u32::MAX / size) as usize) as u32;
        Gathered { items, offsets: self.numbers(indexes.at_most(last).times(size)) }
    }

    /// The number in `table` for each lane of `indexes`, as [`Self::gather`] finds it.
    #[inline(always)]
    fn look_up<T: Copy + Into<u32>>(self, table: &[T], indexes: Self::Lanes) -> Self::Lanes {
        let found = self.gather(table, indexes);
        self.widen(&each(|lane| *found.get(lane)))
    }

    /// Hints that `value` will be read soon. It need not point to anything.
    #[inline(always)]
    fn prefetch<T>(self, _value: *const T) {}

    /// Hints that `items` will soon be read at `indexes`.
    #[inline(always)]
    fn prefetch_each<T>(self, items: &[T], indexes: Self::Lanes) {
        for offset in &self.numbers(indexes.times(size_of::<T>() as u32)) {
            self.prefetch(items.as_ptr().wrapping_byte_add(from_memory(offset) as usize));
        }
    }
}

/// Four little-endian numbers.
pub(crate) type Quad = [u8; 16];

/// One item of a table for each lane. Each offset is where an item starts, in bytes.
#[repr(C, align(64))]
pub(crate) struct Gathered<'a, T> {
    offsets: [u32; LANES],
    items: &'a [T],
}

impl<'a, T> Gathered<'a, T> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> &'a T {
        // SAFETY: `Simd::gather` has made each offset from an index within `items`, without overflow.
        unsafe { &*self.items.as_ptr().byte_add(from_memory(&self.offsets[lane]) as usize) }
    }
}

/// Reads one number of a vector with a load. The compiler would extract it from a register, which
/// takes several slower instructions.
#[inline(always)]
pub(crate) fn from_memory<T: Copy>(number: &T) -> T {
    // SAFETY: a reference is valid for reading.
    unsafe { std::ptr::read_volatile(number) }
}

/// The position of each set bit of `mask`, lowest first.
#[inline(always)]
pub(crate) fn positions(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize % BLOCK)?;
        mask &= mask - 1;
        Some(position)
    })
}

/// For each byte value, the [`positions`] of its set bits, padded with zeros.
pub(super) static POSITIONS: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut count) = (byte, 0);
        while rest != 0 {
            table[byte][count] = rest.trailing_zeros() as u16;
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        byte += 1;
    }
    table
};
