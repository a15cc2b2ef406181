//! The back end for x86-64 CPUs since about 2013.

use std::arch::x86_64::*;

use super::backend::{BLOCK, Simd};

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

    /// Packs the top bit of each of the 64 bytes into a mask.
    #[inline(always)]
    fn mask(self, [low, high]: [__m256i; 2]) -> u64 {
        // SAFETY: `self` proves AVX2.
        let (low, high) = unsafe { (_mm256_movemask_epi8(low), _mm256_movemask_epi8(high)) };
        u64::from(low as u32) | u64::from(high as u32) << 32
    }
}

impl Simd for Avx2 {
    type Block = [__m256i; 2];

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
        bytemuck::cast(*bytes)
    }

    #[inline(always)]
    fn between(self, [first, second]: Self::Block, low: u8, high: u8) -> u64 {
        // AVX2 can order bytes only as signed numbers. So add a shift that moves `high` to 127, the
        // largest signed byte. A byte is then out of range exactly when it is less than the shifted
        // `low`.
        let shift = 0x7f_u8.wrapping_sub(high);
        // SAFETY: `self` proves AVX2.
        !self.mask(unsafe {
            let bottom = _mm256_set1_epi8(low.wrapping_add(shift) as i8);
            let shift = _mm256_set1_epi8(shift as i8);
            [
                _mm256_cmpgt_epi8(bottom, _mm256_add_epi8(first, shift)),
                _mm256_cmpgt_epi8(bottom, _mm256_add_epi8(second, shift)),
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
    fn prefetch<T>(self, value: &T) {
        // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()) }
    }
}
