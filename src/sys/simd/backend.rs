//! The trait that every back end implements, with default methods that most of them share.

/// The number of bytes that are classified at once: one for each bit of a mask.
pub(crate) const BLOCK: usize = 64;

pub(crate) trait Simd: Copy {
    type Block: Copy;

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
        // Each byte of the mask writes eight entries, but `count` advances only by its number of
        // set bits. The next byte overwrites the unused entries.
        let (out, mut count) = (&mut out[..BLOCK], 0);
        let mut bases = [base as u16; 8];
        for byte in mask.to_le_bytes() {
            let mut positions = POSITIONS[usize::from(byte)];
            for (position, base) in positions.iter_mut().zip(&mut bases) {
                *position += *base;
                *base += 8;
            }
            out[count..count + 8].copy_from_slice(&positions);
            count += byte.count_ones() as usize;
        }
        count
    }

    /// Hints that `value` will be read soon.
    #[inline(always)]
    fn prefetch<T>(self, _value: &T) {}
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
static POSITIONS: [[u16; 8]; 256] = {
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
