//! Catches the panics of a library that meets a damaged file, without printing them.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Returns `None` if `work` panics. Every other panic still reaches the process's own hook.
pub(crate) fn catch_quietly<T>(work: impl FnOnce() -> T) -> Option<T> {
    // A `Once` would be a lock, which a fork could leave held.
    static HAS_HOOK: AtomicBool = AtomicBool::new(false);
    if !std::thread::panicking() && !HAS_HOOK.swap(true, Relaxed) {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |about| {
            if !IS_CATCHING.get() {
                earlier(about);
            }
        }));
    }
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    outcome.ok()
}
