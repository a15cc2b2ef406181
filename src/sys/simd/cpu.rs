//! Chooses a back end at run time, from the features that the CPU has.

use once_cell::race::OnceBox;

#[cfg(target_arch = "x86_64")]
use super::avx2::Avx2;
#[cfg(target_arch = "x86_64")]
use super::avx512::Avx512;
#[cfg(target_arch = "aarch64")]
use super::neon::Neon;
use super::portable::Portable;

/// A back end that this CPU supports.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cpu {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
}

impl Cpu {
    /// Every supported back end, slowest first.
    pub fn supported() -> impl Iterator<Item = Self> + Clone {
        [
            Some(Self::Portable(Portable)),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            Neon::detect().map(Self::Neon),
        ]
        .into_iter()
        .flatten()
    }

    /// The back end to use for kernels that mostly wait for scattered loads. It replaces AVX-512
    /// with AVX2. With AVX-512 enabled, the compiler turns such loads into gather instructions,
    /// which are slower.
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
        *FASTEST.get_or_init(|| {
            let cpu = Self::supported().last().unwrap_or(Self::Portable(Portable));
            // With this, a benchmark shows on a newer CPU what an older one does.
            let is_limited = std::env::var_os("COREBPE_BENCH_AVX2").is_some();
            Box::new(if is_limited { cpu.without_gathers() } else { cpu })
        })
    }
}

/// Evaluates `$body` with `$simd` bound to the back end that `$cpu` holds. The body is compiled
/// once for each back end, with that back end's CPU features enabled.
macro_rules! vectorized {
    ($cpu:expr, |$simd:pat_param| $body:expr) => {
        match $cpu {
            $crate::sys::simd::Cpu::Portable(simd) => vectorized!(@run simd, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::sys::simd::Cpu::Avx2(simd) => vectorized!(@run simd, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::sys::simd::Cpu::Avx512(simd) => vectorized!(@run simd, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::sys::simd::Cpu::Neon(simd) => vectorized!(@run simd, $simd, $body),
        }
    };
    (@run $value:ident, $simd:pat_param, $body:expr) => {
        $crate::sys::simd::Simd::run($value, #[inline(always)] || {
            let $simd = $value;
            $body
        })
    };
}
pub(crate) use vectorized;
