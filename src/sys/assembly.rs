//! A vector that several threads fill at once. Places in it are claimed in order, which is quick,
//! and filled in any order. So copying, and touching new memory, are shared among the threads.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, RwLock};

use bytemuck::Pod;

use super::{memory, pages};
use crate::error::Result;

/// It has the layout of a `T`.
type Slot<T> = UnsafeCell<MaybeUninit<T>>;

pub(crate) struct Assembly<T> {
    /// Its length is its capacity. Filling takes the lock shared, and only growing takes it alone.
    slots: RwLock<Vec<Slot<T>>>,
    claimed: AtomicUsize,
    filled: AtomicUsize,
}

// SAFETY: a slot is written only through the one `Claim` that covers it, and is read only once the
// assembly is no longer shared.
unsafe impl<T: Send> Sync for Assembly<T> {}

/// The sole right to fill some consecutive slots.
pub(crate) struct Claim<'a, T> {
    assembly: &'a Assembly<T>,
    start: usize,
    len: usize,
}

impl<T: Pod> Assembly<T> {
    /// Goes on from `items`. It grows only if their spare capacity runs out.
    pub fn new(items: Vec<T>) -> Self {
        let mut items = ManuallyDrop::new(items);
        let (len, capacity) = (items.len(), items.capacity());
        // SAFETY: this takes over the allocation. A slot has an item's layout, and needs no value.
        let slots = unsafe { Vec::from_raw_parts(items.as_mut_ptr().cast(), capacity, capacity) };
        Self { slots: RwLock::new(slots), claimed: len.into(), filled: len.into() }
    }

    /// Claims the next `len` slots.
    pub fn claim(&self, len: usize) -> Result<Claim<'_, T>> {
        let start = self.claimed.fetch_add(len, Relaxed);
        if self.slots.read().unwrap_or_else(PoisonError::into_inner).len() < start + len {
            let mut slots = self.slots.write().unwrap_or_else(PoisonError::into_inner);
            let more = (start + len).saturating_sub(slots.len());
            memory::reserve(&mut slots, more)?;
            let capacity = slots.capacity();
            // SAFETY: a slot needs no value.
            unsafe { slots.set_len(capacity) };
        }
        Ok(Claim { assembly: self, start, len })
    }

    /// The items. Every place must have been filled.
    pub fn finish(self) -> Vec<T> {
        let len = self.claimed.into_inner();
        assert_eq!(self.filled.into_inner(), len, "every place is filled");
        let slots = self.slots.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut slots = ManuallyDrop::new(slots);
        // SAFETY: places never overlap, and each is filled at most once. So the two counts are equal
        // only if the first `len` slots all hold items.
        unsafe { Vec::from_raw_parts(slots.as_mut_ptr().cast(), len, slots.capacity()) }
    }
}

impl<T: Pod> Claim<'_, T> {
    /// Copies in `items`, which must be as many as were claimed.
    pub fn fill(self, items: &[T]) {
        let slots = self.assembly.slots.read().unwrap_or_else(PoisonError::into_inner);
        let own = &slots[self.start..][..self.len];
        // SAFETY: no other place covers these slots, and the lock keeps them from moving.
        let own: &mut [MaybeUninit<T>] =
            unsafe { std::slice::from_raw_parts_mut(UnsafeCell::raw_get(own.as_ptr()), own.len()) };
        pages::fault_in_all(own);
        own.write_copy_of_slice(items);
        self.assembly.filled.fetch_add(self.len, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_may_be_filled_in_any_order_while_it_grows() {
        let assembly = Assembly::new(vec![0]);
        std::thread::scope(|scope| {
            let (mut next, mut late) = (1, Vec::new());
            for len in 0..200 {
                let (place, items) =
                    (assembly.claim(len).unwrap(), Vec::from_iter(next..next + len));
                next += len;
                match len % 3 {
                    0 => late.push((place, items)),
                    _ => drop(scope.spawn(move || place.fill(&items))),
                }
            }
            late.into_iter().rev().for_each(|(place, items)| place.fill(&items));
        });
        assert_eq!(assembly.finish(), Vec::from_iter(0..=199 * 100));
    }
}
