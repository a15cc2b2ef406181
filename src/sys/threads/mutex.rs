//! Locks a mutex even if it is poisoned. A panic on one thread is propagated when that thread is
//! joined, so the other threads need not panic too.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
