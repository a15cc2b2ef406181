//! The `int` of each id, in one array that is never freed.
//!
//! Making and freeing an `int` for every token would cost more than encoding, and so would finding
//! kept ones all over the heap. Here an id gives its object's address, and an address its id. They
//! are static objects that no count can free, as CPython's own small `int`s are.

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

/// Ids from here on get an ordinary `int`.
const COUNT: usize = 1 << 18;

/// So many are written at a time, on first use. Those that are never used take no memory.
const GROUP: usize = 128;

/// Python has one object for each number below this, and some programs count on that.
const SMALL: usize = 257;

/// An `int` of one digit, in every tested version. [`Ints::get`] checks this against a sample.
#[repr(C)]
struct Int {
    object: PyObject,
    sign_and_size: usize,
    digit: u32,
}

const WORDS: usize = size_of::<Int>() / size_of::<usize>();
const HEADER_WORDS: usize = size_of::<PyObject>() / size_of::<usize>();

/// Without the GIL, an object's header holds more than its count and its type.
const HAS_GIL: bool = HEADER_WORDS == 2;

#[repr(align(64))]
struct Objects([[AtomicUsize; WORDS]; COUNT]);

static OBJECTS: Objects = Objects([const { [const { AtomicUsize::new(0) }; WORDS] }; COUNT]);
static IS_WRITTEN: [AtomicBool; COUNT / GROUP] = [const { AtomicBool::new(false) }; COUNT / GROUP];
static GROUPS_WRITTEN: AtomicUsize = AtomicUsize::new(0);

/// A process that has used this many groups will soon have used most of them.
const BUSY_FROM: usize = 512;

pub struct Ints {
    /// The header of an `int` that is never freed.
    header: [usize; HEADER_WORDS],
    /// The `sign_and_size` of a positive `int` of one digit.
    one_digit: usize,
    /// The bits of `sign_and_size` that are about the number.
    size_bits: usize,
    /// The addresses of Python's own small ones.
    small: [usize; SMALL],
}

impl Ints {
    /// `None` if this Python's `int`s are not as described here.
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
        // SAFETY: `sample` is alive, and whatever its layout, it has a size and these 30 bits.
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
        // From 3.12 on the small ones are immortal. Before, we take more references than any
        // process could give back.
        if version < (3, 12) {
            // SAFETY: these versions start each object with its count, which the GIL guards.
            small.into_iter().for_each(|int| unsafe { *int.cast::<isize>() += ENDLESS_COUNT });
        }
        // SAFETY: this object is alive, and no other thread changes its header.
        let header = unsafe { small[1].cast::<[usize; HEADER_WORDS]>().read() };
        let size_bits = if version < (3, 12) { usize::MAX } else { !IS_SMALL };
        Some(Self { header, one_digit, size_bits, small: small.map(|int| int.expose_provenance()) })
    }

    #[inline(always)]
    pub fn new_reference(&self, py: Python<'_>, id: u32) -> PyResult<*mut PyObject> {
        let index = id as usize;
        let Some(object) = OBJECTS.0.get(index) else { return ordinary(py, id) };
        if !IS_WRITTEN[index / GROUP].load(Acquire) {
            self.write_group(index / GROUP);
        }
        let small = std::ptr::with_exposed_provenance_mut(self.small[index.min(SMALL - 1)]);
        let int: *mut _ =
            select_unpredictable(index < SMALL, small, object.as_ptr().cast_mut().cast());
        // Freeing the list will touch it, if nothing does sooner.
        prefetch(int);
        Ok(int)
    }

    /// Only without a GIL can two threads be here at once. They then write the same words, which
    /// Python never changes in an immortal object.
    #[cold]
    fn write_group(&self, group: usize) {
        for id in group * GROUP..(group + 1) * GROUP {
            let words = self.header.into_iter().chain([self.one_digit, id]);
            OBJECTS.0[id].iter().zip(words).for_each(|(slot, word)| slot.store(word, Relaxed));
        }
        IS_WRITTEN[group].store(true, Release);
        if GROUPS_WRITTEN.fetch_add(1, Relaxed) == BUSY_FROM {
            let last = IS_WRITTEN.iter().rposition(|is_written| is_written.load(Relaxed));
            move_to_huge_pages(&OBJECTS.0[..last.unwrap_or(0) * GROUP]);
        }
    }

    /// Appends the values of `items`, and says whether each was exactly an `int`, from 0 to below
    /// 2^30.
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
            // Ours would only cost a cache miss, and zero has no digit, so one is read instead.
            let is_known = is_ours | (slot.addr() == zero);
            let int = select_unpredictable(is_known, one, *slot);
            // SAFETY: `int` is alive. A digit is read only from an `int` that says that it has one.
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

/// Scattered over small pages, the objects would not fit in the CPU's cache of addresses.
fn move_to_huge_pages(_objects: &[[AtomicUsize; WORDS]]) {
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 4096;
        const MADV_COLLAPSE: libc::c_int = 25;
        let start = _objects.as_ptr();
        let skipped = start.addr().next_multiple_of(PAGE) - start.addr();
        let first = start.wrapping_byte_add(skipped).cast_mut().cast();
        let len = size_of_val(_objects).saturating_sub(skipped);
        // SAFETY: this advice changes no byte. A kernel that refuses it only costs time.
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
