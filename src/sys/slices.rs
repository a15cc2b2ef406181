//! Views of slices that spare hot loops their checks.

#![allow(unsafe_code)]

/// The first `N` items. The caller has made sure that there are that many.
#[inline(always)]
pub(crate) fn leading<T, const N: usize>(items: &[T]) -> &[T; N] {
    items.first_chunk().expect("the buffer is padded")
}

/// As [`leading`].
#[inline(always)]
pub(crate) fn leading_mut<T, const N: usize>(items: &mut [T]) -> &mut [T; N] {
    items.first_chunk_mut().expect("the buffer is padded")
}

/// Maps a uniform 32-bit number onto `0..len` without a division.
#[inline(always)]
pub(crate) fn scale(uniform: u32, len: usize) -> usize {
    ((u64::from(uniform) * len as u64) >> 32) as usize
}

/// `items[scale(uniform, items.len())]`, with no check but one that loops can hoist.
#[inline(always)]
pub(crate) fn pick<T>(items: &[T], uniform: u32) -> &T {
    assert!(!items.is_empty());
    // SAFETY: `uniform / 2^32` is below one, so the index is below the length, which is not zero.
    unsafe { items.get_unchecked(scale(uniform, items.len())) }
}

/// The bytes as text, if they are all ASCII.
#[inline]
pub(crate) fn as_ascii(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    bytes.is_ascii().then(|| unsafe { std::str::from_utf8_unchecked(bytes) })
}
