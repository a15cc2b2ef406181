//! Paging hints (`madvise`) for large buffers. A hint never changes a buffer's contents, and the
//! operating system is free to ignore it.
//!
//! By default, Linux maps one small page per page fault, and each page needs its own TLB entry. On
//! English text, those faults and TLB misses cost more than splitting does.
//!
//! The look-up tables get no hints, because huge pages do not make them faster.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;

/// The size of a huge page on x86-64, and on ARM with its usual small pages.
const HUGE: usize = 2 << 20;

/// A multiple of the small page size on every platform.
const ANY_PAGE: usize = 64 << 10;

/// Asks for huge pages wherever they fit in `memory`, which should not have been touched yet.
pub(crate) fn prefer_huge<T>(memory: &mut [MaybeUninit<T>]) {
    advise(memory, HUGE, Advice::Huge);
}

/// Call this before appending `more` ids. It faults in the spare capacity that they will use,
/// 256 KiB at a time, to avoid one fault per page. It does nothing while `ids` is smaller than
/// 256 KiB.
#[inline]
pub(crate) fn fault_in(ids: &mut Vec<u32>, more: usize) {
    const STEP: usize = 256 << 10;
    let end = ids.as_ptr_range().end.addr();
    let (from, to) = (end.next_multiple_of(STEP), (end + 4 * more).next_multiple_of(STEP));
    if from < to
        && size_of_val(ids.as_slice()) >= STEP
        && let Some(next) = ids.spare_capacity_mut().get_mut(..(to - end) / 4)
    {
        advise(next, STEP, Advice::FaultIn);
    }
}

/// Faults in `memory` at once, which is about to be written.
pub(crate) fn fault_in_all<T>(memory: &mut [MaybeUninit<T>]) {
    if size_of_val(memory) >= ANY_PAGE / 2 {
        advise(memory, 4 << 10, Advice::FaultIn);
    }
}

/// An owned slice, like `Box<[T]>`. A large one is aligned to a huge page, and asks the operating
/// system for huge pages.
pub(crate) struct Pages<T: Pod>(NonNull<[T]>);

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Self {
        Self::try_zeroed(len).unwrap_or_else(|| alloc::handle_alloc_error(Self::layout(len)))
    }

    /// Allocates `len` zeroed items. Returns `None` if there is not enough memory.
    pub fn try_zeroed(len: usize) -> Option<Self> {
        // SAFETY: the layout has a non-zero size, and has room for `len` items. All-zero bytes are
        // a valid `T`, because `T` is `Pod`.
        unsafe {
            let first = NonNull::new(alloc::alloc(Self::layout(len)))?.cast::<T>();
            let memory = std::slice::from_raw_parts_mut(first.cast().as_ptr(), len);
            prefer_huge::<T>(memory);
            advise(memory, ANY_PAGE, Advice::FaultIn);
            first.write_bytes(0, len);
            Some(Self(NonNull::slice_from_raw_parts(first, len)))
        }
    }

    fn layout(len: usize) -> Layout {
        let size = (len * size_of::<T>()).max(1);
        let align = if size >= HUGE { HUGE } else { align_of::<T>() };
        Layout::from_size_align(size, align).expect("it fits in memory")
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `self` owns these items, and `try_zeroed` has initialized them.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { self.0.as_mut() }
    }
}

impl<T: Pod> Drop for Pages<T> {
    fn drop(&mut self) {
        // SAFETY: `try_zeroed` allocated this pointer with the same layout.
        unsafe { alloc::dealloc(self.0.as_ptr().cast(), Self::layout(self.0.len())) }
    }
}

enum Advice {
    Huge,
    FaultIn,
}

/// Applies `advice` to the largest part of `memory` that starts and ends at a multiple of `unit`
/// bytes.
#[cfg(target_os = "linux")]
fn advise<T>(memory: &mut [MaybeUninit<T>], unit: usize, advice: Advice) {
    let advice = match advice {
        Advice::Huge => rustix::mm::Advice::LinuxHugepage,
        Advice::FaultIn => rustix::mm::Advice::LinuxPopulateWrite,
    };
    let start = memory.as_ptr().addr();
    let skipped = start.next_multiple_of(unit) - start;
    let len = size_of_val(memory).saturating_sub(skipped) / unit * unit;
    if len > 0 {
        // SAFETY: the range is within `memory`, and neither kind of advice changes its contents.
        // The result is ignored, because a refusal by the kernel only costs time.
        let _ = unsafe {
            rustix::mm::madvise(memory.as_mut_ptr().byte_add(skipped).cast(), len, advice)
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise<T>(_: &mut [MaybeUninit<T>], _: usize, _: Advice) {}
