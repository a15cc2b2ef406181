//! The back end for any CPU. It uses plain comparisons, which the compiler vectorizes where it can.

use super::backend::{BLOCK, Quad, Simd};
use super::lanes::{LANES, each};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable;

impl Simd for Portable {
    type Block = [u8; BLOCK];
    type Lanes = [u32; LANES];

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block {
        *bytes
    }

    #[inline(always)]
    fn between(self, block: Self::Block, low: u8, high: u8) -> u64 {
        let flags = block.map(|byte| u8::from(byte.wrapping_sub(low) <= high - low));
        // The multiplication moves the low bit of each of eight bytes into the top byte.
        let gather = |word: u64| (word.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        u64::from_le_bytes(bytemuck::cast::<_, [u64; 8]>(flags).map(gather))
    }

    #[inline(always)]
    fn lanes(self, numbers: [u32; LANES]) -> Self::Lanes {
        numbers
    }

    #[inline(always)]
    fn numbers(self, lanes: Self::Lanes) -> [u32; LANES] {
        lanes
    }

    #[inline(always)]
    fn columns(self, row: impl Fn(usize) -> Quad) -> [Self::Lanes; 4] {
        let rows: [[u32; 4]; LANES] = each(|i| bytemuck::cast(row(i)));
        each(|column| each(|i| rows[i][column]))
    }
}
