//! Large buffers, page by page: memory straight from the operating system, and paging hints
//! (`madvise`). A hint never changes a buffer's contents, and the system is free to ignore it.
//!
//! By default, Linux maps one small page per page fault, and each page needs its own TLB entry. On
//! English text, those faults and TLB misses cost more than splitting does.
//!
//! The look-up tables get no hints, because huge pages do not make them faster.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::mem::{MaybeUninit, needs_drop};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;

/// The size of a huge page on x86-64, and on ARM with its usual small pages.
const HUGE: usize = 2 << 20;

/// A multiple of the small page size on every platform.
const ANY_PAGE: usize = 64 << 10;

const SMALLEST_PAGE: usize = 4 << 10;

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
        advise(memory, SMALLEST_PAGE, Advice::FaultIn);
    }
}

/// An owned value that starts as zeros, like a `Box` with pages of its own. A page costs nothing
/// until it is touched, and goes back to the system when the value is dropped. The allocator promises
/// neither.
pub(crate) struct Pages<T: ?Sized> {
    value: NonNull<T>,
    _owner: MmapMut,
}

// SAFETY: it is the only owner of its value, as a `Box` is, and any thread may free the memory.
unsafe impl<T: ?Sized + Send> Send for Pages<T> {}

impl<T: Zeroable> Default for Pages<T> {
    fn default() -> Self {
        const { assert!(align_of::<T>() <= SMALLEST_PAGE && !needs_drop::<T>()) };
        let mut map = MmapMut::map_anon(size_of::<T>())
            .unwrap_or_else(|_| alloc::handle_alloc_error(Layout::new::<T>()));
        Self { value: NonNull::from(&mut *map).cast(), _owner: map }
    }
}

impl<T: Pod> Pages<[T]> {
    pub fn zeroed(len: usize) -> Self {
        let layout = Layout::array::<T>(len).expect("it fits in memory");
        Self::try_zeroed(len).unwrap_or_else(|| alloc::handle_alloc_error(layout))
    }

    /// `len` items that will all be used soon, so they are faulted in at once, and in huge pages
    /// where those fit. Returns `None` if there is not enough memory.
    pub fn try_zeroed(len: usize) -> Option<Self> {
        let size = len * size_of::<T>();
        let (align, slack) = if size >= HUGE { (HUGE, HUGE) } else { (SMALLEST_PAGE, 0) };
        let mut map = MmapMut::map_anon(size + slack).ok()?;
        let skipped = map.as_ptr().addr().wrapping_neg() % align;
        let items: &mut [T] = bytemuck::cast_slice_mut(&mut map[skipped..][..size]);
        advise(items, HUGE, Advice::Huge);
        advise(items, ANY_PAGE, Advice::FaultIn);
        Some(Self { value: items.into(), _owner: map })
    }
}

impl<T: ?Sized> Deref for Pages<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the value lies aligned in a mapping that `self` owns, and that never moves. A new
        // mapping holds zeros, and each constructor takes only types for which those are valid.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { self.value.as_mut() }
    }
}

enum Advice {
    Huge,
    FaultIn,
}

/// Applies `advice` to the largest part of `memory` that starts and ends at a multiple of `unit`
/// bytes.
#[cfg(target_os = "linux")]
fn advise<T>(memory: &mut [T], unit: usize, advice: Advice) {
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
fn advise<T>(_: &mut [T], _: usize, _: Advice) {}
