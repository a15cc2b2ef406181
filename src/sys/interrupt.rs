//! Lets a caller stop long-running work on its own thread, for example on Ctrl-C.
//!
//! The caller's `should_stop` callback is kept in a thread-local variable. So a loop at any depth
//! can call [`poll`] without needing an extra parameter.
//!
//! Once the callback has returned `true`, every later poll fails, and so does the whole call. A
//! loop that cannot return an error may therefore just end early, because its result will be thrown
//! away.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// The minimum time between two calls to `should_stop`.
pub(crate) const INTERVAL: Duration = Duration::from_millis(20);

/// The clock is read once per this many bytes of work, roughly. That much work takes well under
/// [`INTERVAL`].
pub(crate) const STRETCH: usize = 64 << 10;

/// The state of one call to [`interruptible`].
struct Watch<'a> {
    should_stop: &'a dyn Fn() -> bool,
    /// Bytes of work done since the clock was last read.
    work: Cell<usize>,
    last_asked: Cell<Option<Instant>>,
    is_stopped: Cell<bool>,
}

thread_local! {
    static CURRENT: Cell<Option<NonNull<Watch<'static>>>> = const { Cell::new(None) };
}

/// Runs `work` with `watch` as this thread's current watch. Afterwards it restores the previous
/// watch, even if `work` panics.
fn with_current<T>(watch: Option<&Watch<'_>>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<NonNull<Watch<'static>>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(watch.map(|watch| NonNull::from(watch).cast())));
    work()
}

/// Runs `work`, and calls `should_stop` on this thread about every 20 ms while it runs. If
/// `should_stop` returns `true`, the result is [`Error::Interrupted`].
#[inline]
pub fn interruptible<T>(
    should_stop: &dyn Fn() -> bool,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (done, last_asked, is_stopped) = Default::default();
    let watch = Watch { should_stop, work: done, last_asked, is_stopped };
    let result = with_current(Some(&watch), work);
    if watch.is_stopped.get() { Err(Error::Interrupted) } else { result }
}

/// Records that about `bytes` bytes of work have been done. Fails if the caller has asked to stop.
#[inline]
pub(crate) fn poll(bytes: usize) -> Result<()> {
    let Some(watch) = CURRENT.get() else { return Ok(()) };
    // SAFETY: only `with_current` sets `CURRENT`. It makes the pointer from a borrowed `Watch`, and
    // removes it before that borrow ends.
    let watch = unsafe { watch.as_ref() };
    watch.work.set(watch.work.get().saturating_add(bytes));
    if watch.work.get() >= STRETCH {
        watch.ask_if_due();
    }
    if watch.is_stopped.get() { Err(Error::Interrupted) } else { Ok(()) }
}

/// A cheaper [`poll`] for a loop with very short iterations. `step` is the loop counter, and only
/// one step in 4096 really polls.
#[inline]
pub(crate) fn poll_at(step: usize) -> Result<()> {
    const STEPS: usize = 4096;
    if step % STEPS == STEPS - 1 { poll(STRETCH) } else { Ok(()) }
}

/// Divides `text` into slices of at most [`STRETCH`] bytes, and yields each with its offset. It
/// polls between slices, and ends early if the caller has asked to stop.
#[inline]
pub(crate) fn stretches(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = text.floor_char_boundary(start + STRETCH);
        (start < end && (start == 0 || poll(STRETCH).is_ok())).then(|| (start, &text[start..end]))
    })
}

impl Watch<'_> {
    #[cold]
    fn ask_if_due(&self) {
        self.work.set(0);
        let now = Instant::now();
        let last_asked = self.last_asked.get().unwrap_or(now);
        let is_due = now - last_asked >= INTERVAL && !self.is_stopped.get();
        self.last_asked.set(Some(if is_due { now } else { last_asked }));
        if is_due {
            // The callback may itself use a tokenizer, for example in a Python signal handler. So
            // it runs with no current watch.
            self.is_stopped.set(with_current(None, self.should_stop));
        }
    }
}
