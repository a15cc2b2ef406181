//! The back end for 64-bit ARM, as in Apple and Graviton machines.

use std::arch::aarch64::*;

use super::backend::{BLOCK, Simd};

/// A value of this type exists only if the CPU has NEON.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        // NEON is part of the baseline of every ARM target with an operating system.
        cfg!(target_feature = "neon").then_some(Self(()))
    }
}

impl Simd for Neon {
    /// Vector `k` holds bytes `k`, `k + 4`, `k + 8` and so on.
    type Block = uint8x16x4_t;

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block {
        // SAFETY: `self` proves NEON, and the load reads exactly the 64 bytes of `bytes`.
        unsafe { vld4q_u8(bytes.as_ptr()) }
    }

    #[inline(always)]
    fn between(self, block: Self::Block, low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves NEON.
        unsafe {
            let test = |bytes| vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(low)), vdupq_n_u8(high - low));
            // NEON has no instruction like x86's `movemask`. But lane `i` of the four vectors holds
            // four adjacent bytes. So we shift their four results into one nibble, and then pack
            // the 16 nibbles into a 64-bit mask.
            let first_two = vsriq_n_u8::<1>(test(block.1), test(block.0));
            let last_two = vsriq_n_u8::<1>(test(block.3), test(block.2));
            let high_nibbles = vsriq_n_u8::<2>(last_two, first_two);
            let both_nibbles = vsriq_n_u8::<4>(high_nibbles, high_nibbles);
            let packed = vshrn_n_u16::<4>(vreinterpretq_u16_u8(both_nibbles));
            vget_lane_u64::<0>(vreinterpret_u64_u8(packed))
        }
    }

    #[inline(always)]
    fn prefetch<T>(self, value: &T) {
        // SAFETY: the instruction is a hint; it changes no state and cannot fault.
        unsafe {
            std::arch::asm!(
                "prfm pldl1keep, [{}]",
                in(reg) std::ptr::from_ref(value),
                options(nostack, readonly, preserves_flags),
            );
        }
    }
}
