//! The back end for 64-bit ARM, as in Apple and Graviton machines.

use std::arch::aarch64::*;

use super::backend::{BLOCK, Quad, Simd};
use super::lanes::{LANES, Lanes, Operand, each, intrinsics};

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
    type Lanes = [Four; 4];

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
    fn lanes(self, numbers: [u32; LANES]) -> Self::Lanes {
        let quarters: [uint32x4_t; 4] = bytemuck::cast(numbers);
        each(|i| Four(quarters[i]))
    }

    #[inline(always)]
    fn numbers(self, lanes: Self::Lanes) -> [u32; LANES] {
        bytemuck::cast::<[uint32x4_t; 4], _>(each(|i| lanes[i].0))
    }

    #[inline(always)]
    fn columns(self, row: impl Fn(usize) -> Quad) -> [Self::Lanes; 4] {
        // SAFETY: `self` proves NEON.
        let quarters: [_; 4] = each(|quarter| unsafe {
            let [a, b, c, d] = each(|i| bytemuck::cast(row(4 * quarter + i)));
            let (ac, bd) = (vzipq_u32(a, c), vzipq_u32(b, d));
            let (low, high) = (vzipq_u32(ac.0, bd.0), vzipq_u32(ac.1, bd.1));
            [low.0, low.1, high.0, high.1]
        });
        each(|column| each(|quarter| Four(quarters[quarter][column])))
    }

    #[inline(always)]
    fn top_bits(self, lanes: Self::Lanes) -> u16 {
        let [a, b, c, d] = lanes.shr(31).shl(self.lanes(each(|i| i as u32)));
        // SAFETY: `self` proves NEON.
        unsafe { vaddvq_u32(a.or(b).or(c.or(d)).0) as u16 }
    }

    #[inline(always)]
    fn prefetch<T>(self, value: *const T) {
        // SAFETY: the instruction is a hint; it changes no state and cannot fault.
        unsafe {
            std::arch::asm!(
                "prfm pldl1keep, [{}]",
                in(reg) value,
                options(nostack, readonly, preserves_flags),
            );
        }
    }
}

/// Four lanes. Only a [`Neon`] makes them.
#[derive(Clone, Copy)]
pub(crate) struct Four(uint32x4_t);

impl Operand<Self> for Four {
    #[inline(always)]
    fn like(self, _: Self) -> Self {
        self
    }
}

impl Lanes for Four {
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        // SAFETY: `self` proves the features.
        Self(unsafe { vdupq_n_u32(value) })
    }

    intrinsics! { |a, b|
        and => vandq_u32(a, b),
        or => vorrq_u32(a, b),
        xor => veorq_u32(a, b),
        plus => vaddq_u32(a, b),
        minus => vsubq_u32(a, b),
        at_most => vminq_u32(a, b),
        times => vmulq_u32(a, b),
        times_high => {
            let (low, high) = (vmull_u32(vget_low_u32(a), vget_low_u32(b)), vmull_high_u32(a, b));
            vuzp2q_u32(vreinterpretq_u32_u64(low), vreinterpretq_u32_u64(high))
        },
        shl => vshlq_u32(a, vreinterpretq_s32_u32(b)),
        shr => vshlq_u32(a, vnegq_s32(vreinterpretq_s32_u32(b))),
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
        Self(unsafe { vbslq_u32(vcltq_u32(self.0, limit.0), then.0, otherwise.0) })
    }
}
