//! Grows buffers whose size depends on the input, and returns an error if memory runs out.
//!
//! Rust aborts the process when an ordinary allocation fails. So the crate uses ordinary
//! allocations only for small things. The functions here fail early, while there is still room for
//! those.

use std::cell::Cell;
use std::hint::black_box;

use crate::error::{Error, Result};

/// How much memory must still be available after a buffer grows. This is tested by allocating that
/// much and freeing it. The size is above the largest that glibc's allocator keeps for reuse, so
/// the test has no effect on later allocations.
const HEADROOM: usize = 33 << 20;

/// The headroom is tested each time a thread's buffers have grown by this many bytes in total.
const CHECKED_EVERY: usize = 4 << 20;

thread_local! {
    static UNCHECKED: Cell<usize> = const { Cell::new(0) };
}

/// Makes room for `more` items.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    if items.capacity() - items.len() >= more { Ok(()) } else { grow(items, more) }
}

/// An empty vector with room for `len` items.
pub fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, len).map(|()| items)
}

/// Appends one item.
#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1).map(|()| items.push(item))
}

/// Appends copies of `more`.
#[inline]
pub fn extend<T: Copy>(items: &mut Vec<T>, more: &[T]) -> Result<()> {
    reserve(items, more.len()).map(|()| items.extend_from_slice(more))
}

pub(crate) fn push_str(text: &mut String, more: &str) -> Result<()> {
    reserve_text(text, more.len()).map(|()| text.push_str(more))
}

/// Makes room for `more` bytes.
#[inline]
pub(crate) fn reserve_text(text: &mut String, more: usize) -> Result<()> {
    let before = text.capacity();
    if before - text.len() >= more {
        return Ok(());
    }
    text.try_reserve(more).map_err(|_| Error::OutOfMemory)?;
    note_growth(text.capacity() - before)
}

/// Collects `items` into a vector.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = with_capacity(items.len())?;
    all.extend(items);
    Ok(all)
}

/// Fails unless ordinary allocations of `bytes` in all can be expected to succeed. It is for memory
/// that another library allocates, or that comes in many small pieces.
#[inline]
pub fn expect(bytes: usize) -> Result<()> {
    check_room(bytes, HEADROOM.saturating_add(bytes))
}

#[inline(never)]
fn grow<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let before = items.capacity();
    items.try_reserve(more).map_err(|_| Error::OutOfMemory)?;
    note_growth((items.capacity() - before) * size_of::<T>())
        .inspect_err(|_| items.shrink_to(before))
}

/// Records that a buffer has grown by `bytes`. Fails if a test of the headroom is due and less than
/// [`HEADROOM`] is left.
fn note_growth(bytes: usize) -> Result<()> {
    check_room(bytes, HEADROOM)
}

#[inline]
fn check_room(bytes: usize, room: usize) -> Result<()> {
    let unchecked = UNCHECKED.get().saturating_add(bytes);
    UNCHECKED.set(if unchecked < CHECKED_EVERY { unchecked } else { 0 });
    if unchecked >= CHECKED_EVERY {
        let mut trial = Vec::<u8>::new();
        trial.try_reserve_exact(room).map_err(|_| Error::OutOfMemory)?;
        black_box(trial);
    }
    Ok(())
}
