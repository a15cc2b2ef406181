//! The back end for x86-64 CPUs since about 2013.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;

use super::backend::{BLOCK, POSITIONS, Quad, Simd};
use super::lanes::{LANES, Lanes, Operand, intrinsics};

/// A value of this type exists only if the CPU has AVX2, BMI1, BMI2, LZCNT and POPCNT.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let supported = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        supported.then_some(Self(()))
    }

    /// The columns of the eight rows from `first` on.
    #[inline(always)]
    fn short_columns(self, first: usize, row: &impl Fn(usize) -> Quad) -> [Eight; 4] {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let a = _mm256_set_m128i(cast(row(first + 4)), cast(row(first)));
            let b = _mm256_set_m128i(cast(row(first + 5)), cast(row(first + 1)));
            let c = _mm256_set_m128i(cast(row(first + 6)), cast(row(first + 2)));
            let d = _mm256_set_m128i(cast(row(first + 7)), cast(row(first + 3)));
            let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
            [
                Eight(_mm256_unpacklo_epi64(ab_low, cd_low)),
                Eight(_mm256_unpackhi_epi64(ab_low, cd_low)),
                Eight(_mm256_unpacklo_epi64(ab_high, cd_high)),
                Eight(_mm256_unpackhi_epi64(ab_high, cd_high)),
            ]
        }
    }

    /// Packs the top bit of each of the 64 bytes into a mask.
    #[inline(always)]
    fn mask(self, [low, high]: [__m256i; 2]) -> u64 {
        // SAFETY: `self` proves AVX2.
        let (low, high) = unsafe { (_mm256_movemask_epi8(low), _mm256_movemask_epi8(high)) };
        let mut mask = u64::from(low as u32) | u64::from(high as u32) << 32;
        // The compiler would turn arithmetic on masks back into vectors, which it then moves one byte
        // at a time. It cannot see through this.
        // SAFETY: there is no instruction.
        unsafe {
            asm!("/* {} */", inout(reg) mask, options(pure, nomem, nostack, preserves_flags))
        };
        mask
    }
}

impl Simd for Avx2 {
    type Block = [__m256i; 2];
    type Lanes = [Eight; 2];

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        #[inline(never)]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves each of these features.
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block {
        cast(*bytes)
    }

    #[inline(always)]
    fn between(self, [first, second]: Self::Block, low: u8, high: u8) -> u64 {
        // AVX2 can order bytes only as signed numbers. So add a shift that moves `high` to 127, the
        // largest signed byte. A byte is then in range exactly when it is at least the shifted `low`.
        let shift = 0x7f_u8.wrapping_sub(high);
        let Some(below) = (low.wrapping_add(shift) as i8).checked_sub(1) else { return u64::MAX };
        // SAFETY: `self` proves AVX2.
        self.mask(unsafe {
            let (below, shift) = (_mm256_set1_epi8(below), _mm256_set1_epi8(shift as i8));
            [
                _mm256_cmpgt_epi8(_mm256_add_epi8(first, shift), below),
                _mm256_cmpgt_epi8(_mm256_add_epi8(second, shift), below),
            ]
        })
    }

    #[inline(always)]
    fn equal(self, [first, second]: Self::Block, byte: u8) -> u64 {
        // SAFETY: `self` proves AVX2.
        self.mask(unsafe {
            let byte = _mm256_set1_epi8(byte as i8);
            [_mm256_cmpeq_epi8(first, byte), _mm256_cmpeq_epi8(second, byte)]
        })
    }

    #[inline(always)]
    fn non_ascii(self, block: Self::Block) -> u64 {
        self.mask(block)
    }

    #[inline(always)]
    fn lanes(self, numbers: [u32; LANES]) -> Self::Lanes {
        let [low, high] = cast(numbers);
        [Eight(low), Eight(high)]
    }

    #[inline(always)]
    fn numbers(self, lanes: Self::Lanes) -> [u32; LANES] {
        cast([lanes[0].0, lanes[1].0])
    }

    #[inline(always)]
    fn columns(self, row: impl Fn(usize) -> Quad) -> [Self::Lanes; 4] {
        let (low, high) = (self.short_columns(0, &row), self.short_columns(8, &row));
        [[low[0], high[0]], [low[1], high[1]], [low[2], high[2]], [low[3], high[3]]]
    }

    #[inline(always)]
    fn top_bits(self, [low, high]: Self::Lanes) -> u16 {
        // SAFETY: `self` proves AVX2.
        unsafe { (_mm256_movemask_ps(cast(low.0)) | _mm256_movemask_ps(cast(high.0)) << 8) as u16 }
    }

    #[inline(always)]
    fn write_kept(self, lanes: Self::Lanes, kept: u16, out: &mut [u32; LANES]) -> usize {
        let [low, high] = kept.to_le_bytes();
        for (half, kept, to) in [(lanes[0], low, 0), (lanes[1], high, low.count_ones() as usize)] {
            let order = cast(POSITIONS[usize::from(kept)]);
            // SAFETY: `self` proves AVX2.
            let packed =
                unsafe { _mm256_permutevar8x32_epi32(half.0, _mm256_cvtepu16_epi32(order)) };
            out[to..to + 8].copy_from_slice(&cast::<_, [u32; 8]>(packed));
        }
        kept.count_ones() as usize
    }

    #[inline(always)]
    fn equal_bytes(self, a: &[u8; 32], b: &[u8; 32]) -> u32 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(cast(*a), cast(*b))) as u32 }
    }

    #[inline(always)]
    fn equal_numbers(self, a: &[u32; 8], b: &[u32; 8]) -> u8 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_movemask_ps(cast(_mm256_cmpeq_epi32(cast(*a), cast(*b)))) as u8 }
    }

    #[inline(always)]
    fn prefetch<T>(self, value: *const T) {
        // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(value.cast()) }
    }
}

/// Eight lanes. Only an [`Avx2`] makes them.
#[derive(Clone, Copy)]
pub(crate) struct Eight(__m256i);

impl Operand<Self> for Eight {
    #[inline(always)]
    fn like(self, _: Self) -> Self {
        self
    }
}

impl Lanes for Eight {
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        // SAFETY: `self` proves the features.
        Self(unsafe { _mm256_set1_epi32(value as i32) })
    }

    intrinsics! { |a, b|
        and => _mm256_and_si256(a, b),
        or => _mm256_or_si256(a, b),
        xor => _mm256_xor_si256(a, b),
        plus => _mm256_add_epi32(a, b),
        minus => _mm256_sub_epi32(a, b),
        at_most => _mm256_min_epu32(a, b),
        times => _mm256_mullo_epi32(a, b),
        times_high => {
            let even = _mm256_srli_epi64::<32>(_mm256_mul_epu32(a, b));
            let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            _mm256_blend_epi32::<0xaa>(even, odd)
        },
        shl => _mm256_sllv_epi32(a, b),
        shr => _mm256_srlv_epi32(a, b),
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
            let is_not_below = _mm256_cmpeq_epi32(self.at_most(limit).0, limit.0);
            _mm256_blendv_epi8(then.0, otherwise.0, is_not_below)
        })
    }
}
