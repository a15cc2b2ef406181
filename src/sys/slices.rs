//! Slice helpers that keep bounds checks and other checks out of hot loops.

#![allow(unsafe_code)]

/// The first `N` items, as an array. The caller must make sure that there are that many, or this
/// panics.
#[inline(always)]
pub(crate) fn leading<T, const N: usize>(items: &[T]) -> &[T; N] {
    items.first_chunk().expect("the buffer is padded")
}

/// The mutable version of [`leading`].
#[inline(always)]
pub(crate) fn leading_mut<T, const N: usize>(items: &mut [T]) -> &mut [T; N] {
    items.first_chunk_mut().expect("the buffer is padded")
}

/// Copies `count` items and returns `count`. It copies at least one whole step, so it may read and
/// write up to `STEP` items past them. That saves the unpredictable branches of a general copy.
#[inline(always)]
pub(crate) fn copy_in_steps<T: Copy, const STEP: usize>(
    from: &[T],
    to: &mut [T],
    count: usize,
) -> usize {
    *leading_mut::<_, STEP>(to) = *leading(from);
    let mut done = STEP;
    while done < count {
        *leading_mut::<_, STEP>(&mut to[done..]) = *leading(&from[done..]);
        done += STEP;
    }
    count
}

/// Maps a uniform 32-bit number onto `0..len` without a division.
#[inline(always)]
pub(crate) fn scale(uniform: u32, len: usize) -> usize {
    ((u64::from(uniform) * len as u64) >> 32) as usize
}

/// Returns `&items[scale(uniform, items.len())]` without a bounds check. It checks only that
/// `items` is not empty, and the compiler can hoist that check out of a loop.
#[inline(always)]
pub(crate) fn pick<T>(items: &[T], uniform: u32) -> &T {
    assert!(!items.is_empty());
    // SAFETY: the index is at most `len * uniform / 2^32`. Since `uniform / 2^32` is less than one
    // and `len` is not zero, the index is less than `len`.
    unsafe { items.get_unchecked(scale(uniform, items.len())) }
}

/// The bytes as text, if they are all ASCII.
#[inline]
pub(crate) fn as_ascii(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    bytes.is_ascii().then(|| unsafe { std::str::from_utf8_unchecked(bytes) })
}
