//! Shared mutable state that is safe across `fork`.
//!
//! A child process inherits its parent's locks, but not the threads that hold them. Waiting for
//! such a lock could hang forever. So each process gets its own mutex and value, and never waits
//! for an inherited one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use once_cell::race::OnceBox;

/// A mutex-protected `T` for each process.
///
/// It is a linked list, with one link for each ancestor process that used it, oldest first. This
/// process appends its own link the first time it calls [`Self::lock`].
pub(crate) struct PerProcess<T>(OnceBox<Link<T>>);

struct Link<T> {
    process_id: u32,
    value: Mutex<T>,
    descendant: PerProcess<T>,
}

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let process_id = std::process::id();
        let fresh =
            || Box::new(Link { process_id, value: Mutex::default(), descendant: Self::new() });
        let mut link = self.0.get_or_init(fresh);
        while link.process_id != process_id || link.descendant.0.get().is_some() {
            link = link.descendant.0.get_or_init(fresh);
        }
        link.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `look` on each value inherited from an ancestor process, and returns the first `Some`.
    /// The nearest ancestor's value is seen only after this process has called [`Self::lock`].
    ///
    /// This never blocks. A value that was locked at the time of the fork may be half updated, so
    /// it is skipped.
    pub fn find_inherited<R>(&self, look: impl Fn(&T) -> Option<R>) -> Option<R> {
        let links = std::iter::successors(self.0.get(), |link| link.descendant.0.get());
        let mut inherited = links.filter(|link| link.descendant.0.get().is_some());
        inherited.find_map(|link| look(&*link.value.try_lock().ok()?))
    }
}
