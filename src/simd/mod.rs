//! The few things that differ between CPUs. Kernels elsewhere are written once, in safe code, over
//! [`Simd`]; holding a value of a back end's type proves that the CPU supports it.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use once_cell::race::OnceBox;

/// The number of bytes that are classified at once: one for each bit of a mask.
pub(crate) const BLOCK: usize = 64;

pub(crate) trait Simd: Copy {
    type Block: Copy;

    /// Runs `kernel` compiled for this CPU. The closure and all that it calls on its hot path must
    /// be `#[inline(always)]`, or they are compiled for the baseline CPU instead.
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

    /// Writes `base` plus each of the [`positions`] of `mask` to `out`, which has room for a block
    /// of them, and returns their number. It takes no unpredictable branch.
    #[inline(always)]
    fn write_positions(self, mask: u64, base: usize, out: &mut [u16]) -> usize {
        // Each byte's positions overwrite the unused ones of the byte before.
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

/// The [`positions`] of each byte.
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

/// A back end that this CPU supports.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cpu {
    Portable(portable::Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

impl Cpu {
    /// Every supported back end, slowest first.
    pub fn supported() -> impl Iterator<Item = Self> {
        [
            Some(Self::Portable(portable::Portable)),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
        ]
        .into_iter()
        .flatten()
    }

    /// The back end for kernels that mostly wait for scattered loads. Given AVX-512, compilers turn
    /// those into gather instructions, which are slower.
    pub fn without_gathers(self) -> Self {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(avx512) => Self::Avx2(avx512.0),
            other => other,
        }
    }

    #[inline]
    pub fn fastest() -> Self {
        static FASTEST: OnceBox<Cpu> = OnceBox::new();
        let detect = || Self::supported().last().unwrap_or(Self::Portable(portable::Portable));
        *FASTEST.get_or_init(|| Box::new(detect()))
    }
}

/// Evaluates `$body` with `$simd` bound to the back end inside `$cpu`, compiled for that back end.
macro_rules! vectorized {
    ($cpu:expr, |$simd:pat_param| $body:expr) => {
        match $cpu {
            $crate::simd::Cpu::Portable(simd) => vectorized!(@run simd, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Cpu::Avx2(simd) => vectorized!(@run simd, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Cpu::Avx512(simd) => vectorized!(@run simd, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Cpu::Neon(simd) => vectorized!(@run simd, $simd, $body),
        }
    };
    (@run $value:ident, $simd:pat_param, $body:expr) => {
        $crate::simd::Simd::run($value, #[inline(always)] || {
            let $simd = $value;
            $body
        })
    };
}
pub(crate) use vectorized;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_back_end_agrees_with_comparing_bytes_one_by_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: [u8; BLOCK] = std::array::from_fn(|_| random.u8(..));
            let low = random.u8(..);
            let high = random.u8(low..);
            let mask = |low, high| {
                (0..BLOCK).map(|i| u64::from((low..=high).contains(&bytes[i])) << i).sum::<u64>()
            };
            for cpu in Cpu::supported() {
                let found = vectorized!(cpu, |simd| {
                    let block = simd.load(&bytes);
                    [simd.between(block, low, high), simd.equal(block, low), simd.non_ascii(block)]
                });
                assert_eq!(found, [mask(low, high), mask(low, low), mask(0x80, 0xff)], "{cpu:?}");
            }
        }
    }
}
