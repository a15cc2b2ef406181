//! Asks the system for a growing buffer's memory some pages at a time. Left alone, it hands over one
//! page for each fault, and on English those faults cost more than splitting does.

#![allow(unsafe_code)]

/// Call this before appending `more` ids. It does nothing for a buffer of less than one step.
#[cfg(target_os = "linux")]
#[inline]
pub(super) fn prepare(ids: &mut Vec<u32>, more: usize) {
    const STEP: usize = 256 << 10;
    let (start, len) = (ids.as_ptr() as usize, size_of_val(ids.as_slice()));
    let from = (start + len).next_multiple_of(STEP);
    let to = (start + len + 4 * more).next_multiple_of(STEP);
    if from < to && len >= STEP && to <= start + 4 * ids.capacity() {
        // SAFETY: the range is within the vector's memory, and this advice changes no byte of it.
        // An old kernel refuses it, which only costs the faults.
        let _ = unsafe {
            let first = ids.as_mut_ptr().byte_add(from - start).cast();
            rustix::mm::madvise(first, to - from, rustix::mm::Advice::LinuxPopulateWrite)
        };
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn prepare(_: &mut Vec<u32>, _: usize) {}
