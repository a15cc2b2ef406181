//! The AVX-512 back end, for x86-64 CPUs since Ice Lake and Zen 4. Some earlier CPUs have part of
//! AVX-512, but they lower their clock speed to run it, so they use the AVX2 back end.

use std::arch::x86_64::*;

use super::avx2::Avx2;
use super::backend::{BLOCK, Quad, Simd};
use super::lanes::{LANES, Lanes, Operand, intrinsics};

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

    /// Row `first` and every fourth row after it, in one register.
    #[inline(always)]
    fn every_fourth(self, first: usize, row: &impl Fn(usize) -> Quad) -> __m512i {
        // SAFETY: `self` proves AVX-512.
        unsafe {
            let rows = _mm512_castsi128_si512(bytemuck::cast(row(first)));
            let rows = _mm512_inserti32x4::<1>(rows, bytemuck::cast(row(first + 4)));
            let rows = _mm512_inserti32x4::<2>(rows, bytemuck::cast(row(first + 8)));
            _mm512_inserti32x4::<3>(rows, bytemuck::cast(row(first + 12)))
        }
    }
}

impl Simd for Avx512 {
    type Block = __m512i;
    type Lanes = Sixteen;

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
    fn lanes(self, numbers: [u32; LANES]) -> Self::Lanes {
        Sixteen(bytemuck::cast(numbers))
    }

    #[inline(always)]
    fn numbers(self, lanes: Self::Lanes) -> [u32; LANES] {
        bytemuck::cast(lanes.0)
    }

    #[inline(always)]
    fn columns(self, row: impl Fn(usize) -> Quad) -> [Self::Lanes; 4] {
        // SAFETY: `self` proves AVX-512.
        unsafe {
            let (a, b) = (self.every_fourth(0, &row), self.every_fourth(1, &row));
            let (c, d) = (self.every_fourth(2, &row), self.every_fourth(3, &row));
            let (ab_low, ab_high) = (_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
            [
                Sixteen(_mm512_unpacklo_epi64(ab_low, cd_low)),
                Sixteen(_mm512_unpackhi_epi64(ab_low, cd_low)),
                Sixteen(_mm512_unpacklo_epi64(ab_high, cd_high)),
                Sixteen(_mm512_unpackhi_epi64(ab_high, cd_high)),
            ]
        }
    }

    #[inline(always)]
    fn top_bits(self, lanes: Self::Lanes) -> u16 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_cmplt_epi32_mask(lanes.0, _mm512_setzero_si512()) }
    }

    #[inline(always)]
    fn write_kept(self, lanes: Self::Lanes, kept: u16, out: &mut [u32; LANES]) -> usize {
        // SAFETY: `self` proves AVX-512.
        *out = bytemuck::cast(unsafe { _mm512_maskz_compress_epi32(kept, lanes.0) });
        kept.count_ones() as usize
    }

    #[inline(always)]
    fn write_bytes(self, Sixteen(bytes): Self::Lanes, out: &mut [u8; BLOCK]) -> usize {
        const FIRST_BYTES: u64 = 0x1111_1111_1111_1111;
        // SAFETY: `self` proves AVX-512.
        unsafe {
            let kept = _mm512_test_epi8_mask(bytes, bytes) | FIRST_BYTES;
            *out = bytemuck::cast(_mm512_maskz_compress_epi8(kept, bytes));
            kept.count_ones() as usize
        }
    }

    #[inline(always)]
    fn equal_bytes(self, a: &[u8; 32], b: &[u8; 32]) -> u32 {
        self.0.equal_bytes(a, b)
    }

    #[inline(always)]
    fn equal_numbers(self, a: &[u32; 8], b: &[u32; 8]) -> u8 {
        self.0.equal_numbers(a, b)
    }

    #[inline(always)]
    fn prefetch<T>(self, value: *const T) {
        self.0.prefetch(value);
    }
}

/// Sixteen lanes. Only an [`Avx512`] makes them.
#[derive(Clone, Copy)]
pub(crate) struct Sixteen(__m512i);

impl Operand<Self> for Sixteen {
    #[inline(always)]
    fn like(self, _: Self) -> Self {
        self
    }
}

impl Lanes for Sixteen {
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        // SAFETY: `self` proves the features.
        Self(unsafe { _mm512_set1_epi32(value as i32) })
    }

    intrinsics! { |a, b|
        and => _mm512_and_si512(a, b),
        or => _mm512_or_si512(a, b),
        xor => _mm512_xor_si512(a, b),
        plus => _mm512_add_epi32(a, b),
        minus => _mm512_sub_epi32(a, b),
        at_most => _mm512_min_epu32(a, b),
        times => _mm512_mullo_epi32(a, b),
        times_high => {
            let even = _mm512_srli_epi64::<32>(_mm512_mul_epu32(a, b));
            let odd = _mm512_mul_epu32(_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(b));
            _mm512_mask_blend_epi32(0xaaaa, even, odd)
        },
        shl => _mm512_sllv_epi32(a, b),
        shr => _mm512_srlv_epi32(a, b),
    }

    #[inline(always)]
    fn if_below(
        self,
        limit: impl Operand<Self>,
        then: impl Operand<Self>,
        otherwise: impl Operand<Self>,
    ) -> Self {
        let (limit, then, otherwise) = (limit.like(self), then.like(self), otherwise.like(self));
        // SAFETY: `self` proves the features.
        Self(unsafe {
            _mm512_mask_blend_epi32(_mm512_cmplt_epu32_mask(self.0, limit.0), otherwise.0, then.0)
        })
    }
}
