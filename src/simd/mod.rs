//! The few things that differ between CPUs. Kernels elsewhere are written once, in safe code, over
//! [`Simd`]; holding a value of a back end's type proves that the CPU supports it.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
pub(crate) mod memory;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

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

    /// Hints that `value` will be read soon.
    #[inline(always)]
    fn prefetch<T>(self, _value: &T) {}
}

/// A back end that this CPU supports.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cpu {
    Portable(portable::Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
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
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
        ]
        .into_iter()
        .flatten()
    }

    pub fn fastest() -> Self {
        Self::supported().last().unwrap_or(Self::Portable(portable::Portable))
    }
}

/// Evaluates `$body` with `$simd` bound to the back end inside `$cpu`, compiled for that back end.
macro_rules! vectorized {
    ($cpu:expr, |$simd:pat_param| $body:expr) => {
        match $cpu {
            $crate::simd::Cpu::Portable(simd) => vectorized!(@run simd, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Cpu::Avx2(simd) => vectorized!(@run simd, $simd, $body),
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
