//! The AVX-512 back end, for x86-64 CPUs since Ice Lake and Zen 4. Some earlier CPUs have part of
//! AVX-512, but they lower their clock speed to run it, so they use the AVX2 back end.

use std::arch::x86_64::*;

use super::avx2::Avx2;
use super::backend::{BLOCK, Simd};

/// A value of this type exists only if the CPU has AVX-512 F, BW, VL and VBMI2, as well as
/// everything that [`Avx2`] needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx512(pub(super) Avx2);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let supported = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi2");
        Avx2::detect().filter(|_| supported).map(Self)
    }
}

impl Simd for Avx512 {
    type Block = __m512i;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(
            enable = "avx2,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512vl,avx512vbmi2"
        )]
        #[inline(never)]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves each of these features.
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block {
        bytemuck::cast(*bytes)
    }

    #[inline(always)]
    fn between(self, block: Self::Block, low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe {
            let above_low = _mm512_sub_epi8(block, _mm512_set1_epi8(low as i8));
            _mm512_cmple_epu8_mask(above_low, _mm512_set1_epi8((high - low) as i8))
        }
    }

    #[inline(always)]
    fn write_positions(self, mask: u64, base: usize, out: &mut [u16]) -> usize {
        const ALL: [u8; BLOCK] = {
            let (mut all, mut i) = ([0; BLOCK], 0);
            while i < BLOCK {
                all[i] = i as u8;
                i += 1;
            }
            all
        };
        let count = mask.count_ones() as usize;
        // SAFETY: `self` proves AVX-512.
        let [first, second] = unsafe {
            let packed = _mm512_maskz_compress_epi8(mask, bytemuck::cast(ALL));
            let base = _mm512_set1_epi16(base as i16);
            [
                _mm512_add_epi16(base, _mm512_cvtepu8_epi16(_mm512_castsi512_si256(packed))),
                _mm512_add_epi16(
                    base,
                    _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64::<1>(packed)),
                ),
            ]
        };
        let out = out[..BLOCK].as_chunks_mut::<32>().0;
        out[0] = bytemuck::cast(first);
        if count > 32 {
            out[1] = bytemuck::cast(second);
        }
        count
    }

    #[inline(always)]
    fn prefetch<T>(self, value: &T) {
        self.0.prefetch(value);
    }
}
