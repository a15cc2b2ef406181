//! Allocating large buffers. Touching fresh memory one small page at a time costs about as much as
//! encoding the text that fills it, so large buffers ask for huge pages.

/// An empty vector with room for `capacity` items, or with none if that much cannot be reserved.
pub(crate) fn reserve<T>(capacity: usize) -> Vec<T> {
    let mut buffer = Vec::new();
    if buffer.try_reserve_exact(capacity).is_ok() {
        ask_for_huge_pages(&mut buffer);
    }
    buffer
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(buffer: &mut Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    const SMALL_PAGE: usize = 4096;
    let bytes = buffer.capacity() * size_of::<T>();
    if bytes >= 2 * HUGE_PAGE {
        // Covering whole pages at both ends keeps the allocator's mapping in one piece, which it
        // needs in order to resize the buffer without copying it.
        let start = buffer.as_mut_ptr().cast::<libc::c_void>();
        let lead = start.addr() % SMALL_PAGE;
        // SAFETY: this advice changes neither the contents nor the permissions of any memory. If
        // the kernel refuses it, the buffer keeps its small pages.
        unsafe { libc::madvise(start.wrapping_byte_sub(lead), bytes + lead, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_buffer: &mut Vec<T>) {}
