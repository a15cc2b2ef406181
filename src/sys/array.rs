//! An immutable array that may live anywhere: on the heap, in the binary, or in a mapped file.

#![allow(unsafe_code)]

use std::ops::{Deref, Range};
use std::panic::RefUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

/// A slice, and a share in whatever owns it. Cloning copies no item.
#[derive(Clone)]
pub(crate) struct Array<T: Pod> {
    items: NonNull<[T]>,
    owner: Arc<dyn Send + Sync + RefUnwindSafe>,
}

// SAFETY: an array is a shared reference to plain data, and its owner is `Send` and `Sync`.
unsafe impl<T: Pod + Sync> Send for Array<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Pod + Sync> Sync for Array<T> {}

impl<T: Pod> Array<T> {
    pub fn new(owner: impl Deref<Target = [T]> + Send + Sync + RefUnwindSafe + 'static) -> Self {
        let owner = Arc::new(owner);
        Self { items: NonNull::from(&**owner), owner }
    }

    /// A range of the items, viewed as another type. The range must be aligned for that type.
    pub fn part<U: Pod>(&self, range: Range<usize>) -> Array<U> {
        let items = NonNull::from(bytemuck::cast_slice(&self[range]));
        Array { items, owner: Arc::clone(&self.owner) }
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the items were borrowed from the owner after it was put in its `Arc`. It is never
        // moved or borrowed mutably again, and `self` keeps it alive.
        unsafe { self.items.as_ref() }
    }
}

impl<T: Pod + Send + Sync + RefUnwindSafe> From<Vec<T>> for Array<T> {
    fn from(items: Vec<T>) -> Self {
        Self::new(items)
    }
}

impl<T: Pod + PartialEq> PartialEq for Array<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod + Eq> Eq for Array<T> {}
