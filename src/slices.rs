//! Fixed-size views of slices, which let hot loops use whole-vector moves.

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
