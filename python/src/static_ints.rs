//! One static array that holds a Python `int` object for each id. Like CPython's own small `int`s,
//! these objects are never freed, whatever happens to their reference counts.
//!
//! Allocating and freeing an `int` for every token would cost more than encoding. So would the
//! cache misses of reusing `int`s that are scattered over the heap. With one array, an object's
//! address can be computed from its id, and the id from the address.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use once_cell::race::OnceBox;
use pyo3::ffi::{PyLong_CheckExact, PyObject};
use pyo3::prelude::*;

use crate::results;

/// The versions of CPython that `scripts/platforms` tests this on. Others get ordinary `int`s.
const TESTED_VERSIONS: RangeInclusive<(u8, u8)> = (3, 10)..=(3, 15);
const TESTED_WITHOUT_GIL: RangeInclusive<(u8, u8)> = (3, 14)..=(3, 14);

/// In the newest versions, this bit of `sign_and_size` marks Python's own small `int`s.
const IS_SMALL: usize = 4;

/// The length of the array. An id at or above this gets an ordinary `int`.
const COUNT: usize = 1 << 18;

/// Objects are initialized in groups of this many, on first use. Pages that are never written take
/// no memory.
const GROUP: usize = 128;

/// CPython has one shared object for each number from 0 to 256, and some programs rely on that. So
/// ids below this use CPython's objects.
const SMALL: usize = 257;

/// The layout of an `int` with one 30-bit digit, in every tested version. [`Ints::get`] checks it
/// against a sample.
#[repr(C)]
struct Int {
    object: PyObject,
    sign_and_size: usize,
    digit: u32,
}

const WORDS: usize = size_of::<Int>() / size_of::<usize>();
const HEADER_WORDS: usize = size_of::<PyObject>() / size_of::<usize>();

/// With the GIL, an object's header is two words: the reference count and the type. A free-threaded
/// build has a larger header.
const HAS_GIL: bool = HEADER_WORDS == 2;

#[repr(align(64))]
struct Objects([[AtomicUsize; WORDS]; COUNT]);

static OBJECTS: Objects = Objects([const { [const { AtomicUsize::new(0) }; WORDS] }; COUNT]);
static IS_WRITTEN: [AtomicBool; COUNT / GROUP] = [const { AtomicBool::new(false) }; COUNT / GROUP];
static GROUPS_WRITTEN: AtomicUsize = AtomicUsize::new(0);

/// Every object below this index has been written.
static WRITTEN_BELOW: AtomicUsize = AtomicUsize::new(0);

/// Once this many groups are in use, the array is moved to huge pages, and the groups between them are
/// written too. Such a process will soon use most of them anyway.
const BUSY_FROM: usize = 512;

pub struct Ints {
    /// The header of an `int` that is never freed.
    header: [usize; HEADER_WORDS],
    /// The `sign_and_size` of a positive `int` of one digit.
    one_digit: usize,
    /// A mask for the bits of `sign_and_size` that describe the number. It leaves out [`IS_SMALL`]
    /// in the versions that may set that flag.
    size_bits: usize,
    /// The addresses of CPython's own small `int`s, indexed by value.
    small: [usize; SMALL],
}

impl Ints {
    /// Returns `None` if this Python is untested, or if its `int`s are not laid out like [`Int`].
    pub fn get(py: Python<'_>) -> Option<&'static Self> {
        static INTS: OnceBox<Option<Ints>> = OnceBox::new();
        INTS.get_or_init(|| Box::new(Self::new(py))).as_ref()
    }

    fn new(py: Python<'_>) -> Option<Self> {
        const ENDLESS_COUNT: isize = 1 << (isize::BITS - 3);
        const SAMPLE: u32 = 0x2345_6789;
        let (version, sys) = (py.version_info(), py.import("sys").ok()?);
        let name: String =
            sys.getattr("implementation").ok()?.getattr("name").ok()?.extract().ok()?;
        let tested = if HAS_GIL { TESTED_VERSIONS } else { TESTED_WITHOUT_GIL };
        if name != "cpython" || !tested.contains(&(version.major, version.minor)) {
            return None;
        }
        let Ok(sample) = SAMPLE.into_pyobject(py);
        // SAFETY: `sample` is alive. Whatever its exact layout, it has a size field and the 30 bits
        // of `SAMPLE` after its header, so both reads are inside the object.
        let (one_digit, digit) = unsafe {
            let sample = sample.as_ptr().cast::<Int>();
            ((*sample).sign_and_size, (*sample).digit)
        };
        let own = |value: usize| ordinary(py, value as u32).unwrap_or_default();
        let small: [_; SMALL] = std::array::from_fn(own);
        let are_shared = (0..).zip(small).all(|(value, int)| !int.is_null() && own(value) == int);
        if digit != SAMPLE || !are_shared || usize::BITS < 64 {
            return None;
        }
        // From 3.12 on, the small `int`s are immortal. For older versions, raise their reference
        // counts so high that no process could bring them down to zero.
        if version < (3, 12) {
            // SAFETY: in these versions an object starts with its reference count. The GIL guards
            // that count, and this thread holds the GIL.
            small.into_iter().for_each(|int| unsafe { *int.cast::<isize>() += ENDLESS_COUNT });
        }
        // SAFETY: this object is alive, and no other thread changes its header.
        let header = unsafe { small[1].cast::<[usize; HEADER_WORDS]>().read() };
        let size_bits = if version < (3, 12) { usize::MAX } else { !IS_SMALL };
        Some(Self { header, one_digit, size_bits, small: small.map(|int| int.expose_provenance()) })
    }

    /// Writes a new reference to the `int` of each id.
    #[inline(always)]
    pub fn write_references(
        &self,
        py: Python<'_>,
        ids: &[u32],
        out: &mut [*mut PyObject],
    ) -> PyResult<()> {
        let ready = WRITTEN_BELOW.load(Acquire);
        for (&id, slot) in ids.iter().zip(out) {
            let index = id as usize;
            *slot = if index < ready { self.reference(index) } else { self.prepared(py, id)? };
        }
        Ok(())
    }

    #[inline(always)]
    fn prepared(&self, py: Python<'_>, id: u32) -> PyResult<*mut PyObject> {
        let index = id as usize;
        let Some(is_written) = IS_WRITTEN.get(index / GROUP) else { return ordinary(py, id) };
        if !is_written.load(Acquire) {
            self.prepare(index / GROUP);
        }
        Ok(self.reference(index))
    }

    /// The object must have been written.
    #[inline(always)]
    fn reference(&self, index: usize) -> *mut PyObject {
        let small = std::ptr::with_exposed_provenance_mut(self.small[index.min(SMALL - 1)]);
        let ours = OBJECTS.0.as_ptr().wrapping_add(index).cast_mut().cast();
        let int = select_unpredictable(index < SMALL, small, ours);
        // Python will touch this object's reference count, at the latest when it frees the list.
        prefetch(int);
        int
    }

    #[cold]
    fn prepare(&self, group: usize) {
        self.write_group(group);
        if GROUPS_WRITTEN.fetch_add(1, Relaxed) == BUSY_FROM {
            let end =
                IS_WRITTEN.iter().rposition(|is_written| is_written.load(Relaxed)).unwrap_or(0);
            move_to_huge_pages(&OBJECTS.0[..end * GROUP]);
            (0..end)
                .filter(|&group| !IS_WRITTEN[group].load(Acquire))
                .for_each(|group| self.write_group(group));
            WRITTEN_BELOW.store(end * GROUP, Release);
        }
    }

    /// Initializes one group of objects. Two threads can be here at once only in a free-threaded
    /// build. That is harmless: both write the same words, and Python never changes those words in
    /// an immortal object.
    fn write_group(&self, group: usize) {
        for id in group * GROUP..(group + 1) * GROUP {
            let words = self.header.into_iter().chain([self.one_digit, id]);
            OBJECTS.0[id].iter().zip(words).for_each(|(slot, word)| slot.store(word, Relaxed));
        }
        IS_WRITTEN[group].store(true, Release);
    }

    /// Appends the values of `items` to `ids`. Returns `false` unless every item is an `int`, not a
    /// subclass, in the range `0..2^30`. After `false`, the appended values are meaningless.
    ///
    /// # Safety
    ///
    /// Each item must be a live object.
    pub unsafe fn append_values(&self, items: &[*mut PyObject], ids: &mut Vec<u32>) -> bool {
        const AHEAD: usize = 128;
        let (first, zero) = (OBJECTS.0.as_ptr().addr(), self.small[0]);
        let (one, one_digit) =
            (std::ptr::with_exposed_provenance_mut(self.small[1]), self.one_digit);
        let before = ids.len();
        ids.resize(before + items.len(), 0);
        for (slot, id) in items.iter().zip(&mut ids[before..]) {
            prefetch(std::ptr::from_ref(slot).wrapping_add(AHEAD));
            let offset = slot.addr().wrapping_sub(first);
            let is_ours = offset < size_of::<Objects>();
            // Two kinds of item are known from their address alone. Reading one of our objects
            // would only cost a cache miss, and zero has no digit to read. For both, read the
            // object for 1 instead, and ignore its digit.
            let is_known = is_ours | (slot.addr() == zero);
            let int = select_unpredictable(is_known, one, *slot);
            // SAFETY: `int` is alive. Its size is read only if it is an exact `int`, and its digit
            // only if the size says that it has one.
            let digit = unsafe {
                if PyLong_CheckExact(int) == 0
                    || (*int.cast::<Int>()).sign_and_size & self.size_bits != one_digit
                {
                    return false;
                }
                (*int.cast::<Int>()).digit
            };
            let known = select_unpredictable(is_ours, offset / size_of::<Int>(), 0);
            *id = select_unpredictable(is_known, known as u32, digit);
        }
        true
    }
}

#[cold]
fn ordinary(py: Python<'_>, value: u32) -> PyResult<*mut PyObject> {
    results::int(py, value as usize).map(Bound::into_ptr)
}

/// Asks Linux to back the objects with huge pages. On small pages they would need more entries than
/// the CPU's TLB has.
fn move_to_huge_pages(_objects: &[[AtomicUsize; WORDS]]) {
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 4096;
        const MADV_COLLAPSE: libc::c_int = 25;
        let start = _objects.as_ptr();
        let skipped = start.addr().next_multiple_of(PAGE) - start.addr();
        let first = start.wrapping_byte_add(skipped).cast_mut().cast();
        let len = size_of_val(_objects).saturating_sub(skipped);
        // SAFETY: `MADV_COLLAPSE` does not change the contents of memory. If the kernel refuses it,
        // only speed is lost.
        unsafe { libc::madvise(first, len, MADV_COLLAPSE) };
    }
}

/// Hints that `address` will be read soon.
#[inline(always)]
fn prefetch<T>(_address: *const T) {
    // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
