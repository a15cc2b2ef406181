//! Shared mutable state that is safe across `fork`.
//!
//! A child inherits its parent's locks but not the threads that hold them. So each process gets a
//! value of its own, and never waits for one that it inherited.

use std::sync::{Mutex, MutexGuard, PoisonError};

use once_cell::race::OnceBox;

/// A chain with one link for each ancestor that used it, of which the last may be this process.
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

    /// The first answer of `look` for the values that ancestors had when they forked. It never
    /// waits: a value that was locked at that moment may be half changed, and is passed over.
    pub fn find_inherited<R>(&self, look: impl Fn(&T) -> Option<R>) -> Option<R> {
        let links = std::iter::successors(self.0.get(), |link| link.descendant.0.get());
        let mut inherited = links.filter(|link| link.descendant.0.get().is_some());
        inherited.find_map(|link| look(&*link.value.try_lock().ok()?))
    }
}
