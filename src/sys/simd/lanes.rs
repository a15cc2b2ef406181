//! Arithmetic on many 32-bit numbers at once. A single `u32` has the same methods. So a hash
//! function is written once, and serves both a vector loop and the plain code that builds a table.

use std::hint::select_unpredictable;

/// The number of lanes in a back end's vector.
pub(crate) const LANES: usize = 16;

/// Each method works on every lane separately. Arithmetic wraps, and comparisons are unsigned.
pub(crate) trait Lanes: Operand<Self> {
    /// `value` in every lane. `self` only proves that the CPU has this kind of vector.
    fn splat(self, value: u32) -> Self;

    fn and(self, other: impl Operand<Self>) -> Self;
    fn or(self, other: impl Operand<Self>) -> Self;
    fn xor(self, other: impl Operand<Self>) -> Self;
    fn plus(self, other: impl Operand<Self>) -> Self;
    fn minus(self, other: impl Operand<Self>) -> Self;
    fn at_most(self, other: impl Operand<Self>) -> Self;

    /// The low half of the 64-bit product.
    fn times(self, other: impl Operand<Self>) -> Self;

    /// The high half of the 64-bit product.
    fn times_high(self, other: impl Operand<Self>) -> Self;

    /// A shift by 32 to 128 bits gives zero. A larger one must not be asked for.
    fn shl(self, bits: impl Operand<Self>) -> Self;

    /// See [`Self::shl`].
    fn shr(self, bits: impl Operand<Self>) -> Self;

    /// `then` where `self` is less than `limit`, and `otherwise` elsewhere.
    fn if_below(
        self,
        limit: impl Operand<Self>,
        then: impl Operand<Self>,
        otherwise: impl Operand<Self>,
    ) -> Self;
}

/// Either lanes, or one number for all of them.
pub(crate) trait Operand<L>: Copy {
    fn like(self, lanes: L) -> L;
}

impl<L: Lanes> Operand<L> for u32 {
    #[inline(always)]
    fn like(self, lanes: L) -> L {
        lanes.splat(self)
    }
}

/// Defines methods of [`Lanes`] that take one operand. Each body sees both sides as `Self`.
macro_rules! operations {
    (|$left:ident, $right:ident| $($name:ident => $body:expr,)*) => {$(
        #[inline(always)]
        fn $name(self, other: impl Operand<Self>) -> Self {
            let ($left, $right) = (self, other.like(self));
            $body
        }
    )*};
}

/// Like [`operations`], for a wrapper around a register. Each body sees the two registers.
#[allow(unused_macros, reason = "some targets have only the portable back end")]
macro_rules! intrinsics {
    (|$left:ident, $right:ident| $($name:ident => $body:expr,)*) => {$(
        #[inline(always)]
        fn $name(self, other: impl Operand<Self>) -> Self {
            let ($left, $right) = (self.0, other.like(self).0);
            // SAFETY: only its back end can make the wrapper, so `self` proves that back end's
            // features.
            Self(unsafe { $body })
        }
    )*};
}
#[allow(unused_imports, reason = "as for the macro")]
pub(super) use intrinsics;

impl Lanes for u32 {
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        value
    }

    operations! { |a, b|
        and => a & b,
        or => a | b,
        xor => a ^ b,
        plus => a.wrapping_add(b),
        minus => a.wrapping_sub(b),
        at_most => a.min(b),
        times => a.wrapping_mul(b),
        times_high => ((u64::from(a) * u64::from(b)) >> 32) as u32,
        shl => a.unbounded_shl(b),
        shr => a.unbounded_shr(b),
    }

    #[inline(always)]
    fn if_below(
        self,
        limit: impl Operand<Self>,
        then: impl Operand<Self>,
        otherwise: impl Operand<Self>,
    ) -> Self {
        select_unpredictable(self < limit.like(self), then.like(self), otherwise.like(self))
    }
}

/// Like [`std::array::from_fn`], but sure to be inlined, and so compiled for the caller's CPU.
#[inline(always)]
pub(crate) fn each<T: Copy, const N: usize>(mut item: impl FnMut(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    for (i, slot) in items.iter_mut().enumerate().skip(1) {
        *slot = item(i);
    }
    items
}

impl<L: Lanes, const N: usize> Operand<Self> for [L; N] {
    #[inline(always)]
    fn like(self, _: Self) -> Self {
        self
    }
}

/// Several narrow vectors make a wide one.
impl<L: Lanes, const N: usize> Lanes for [L; N] {
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        [self[0].splat(value); N]
    }

    operations! { |a, b|
        and => each(#[inline(always)] |i| a[i].and(b[i])),
        or => each(#[inline(always)] |i| a[i].or(b[i])),
        xor => each(#[inline(always)] |i| a[i].xor(b[i])),
        plus => each(#[inline(always)] |i| a[i].plus(b[i])),
        minus => each(#[inline(always)] |i| a[i].minus(b[i])),
        at_most => each(#[inline(always)] |i| a[i].at_most(b[i])),
        times => each(#[inline(always)] |i| a[i].times(b[i])),
        times_high => each(#[inline(always)] |i| a[i].times_high(b[i])),
        shl => each(#[inline(always)] |i| a[i].shl(b[i])),
        shr => each(#[inline(always)] |i| a[i].shr(b[i])),
    }

    #[inline(always)]
    fn if_below(
        self,
        limit: impl Operand<Self>,
        then: impl Operand<Self>,
        otherwise: impl Operand<Self>,
    ) -> Self {
        let (limit, then, otherwise) = (limit.like(self), then.like(self), otherwise.like(self));
        each(
            #[inline(always)]
            |i| self[i].if_below(limit[i], then[i], otherwise[i]),
        )
    }
}
