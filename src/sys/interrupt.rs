//! Lets a caller stop long work on its own thread, as on Ctrl-C.
//!
//! The caller's check is kept for the thread, so that loops at any depth can [`poll`] it without a
//! parameter for that. Once it has said to stop, every poll fails, and so does the whole call. So a
//! loop that cannot return an error may just end early, since its result will be thrown away.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// The caller is asked at most this often.
pub(crate) const INTERVAL: Duration = Duration::from_millis(20);

/// The clock is read after about this many bytes of work, which take well under [`INTERVAL`].
pub(crate) const STRETCH: usize = 64 << 10;

struct Watch<'a> {
    should_stop: &'a dyn Fn() -> bool,
    work: Cell<usize>,
    last_asked: Cell<Option<Instant>>,
    is_stopped: Cell<bool>,
}

thread_local! {
    static CURRENT: Cell<Option<NonNull<Watch<'static>>>> = const { Cell::new(None) };
}

/// Runs `work` with `watch` as the current one, and then puts back the one before.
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

/// Runs `work`, and has this thread ask `should_stop` every 20 ms or so meanwhile. Once that
/// returns `true`, the result is [`Error::Interrupted`].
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

/// Notes that about `bytes` of work have been done, and fails if the caller wants it stopped.
#[inline]
pub(crate) fn poll(bytes: usize) -> Result<()> {
    let Some(watch) = CURRENT.get() else { return Ok(()) };
    // SAFETY: only `with_current` sets this, and it takes the pointer away before the borrow ends.
    let watch = unsafe { watch.as_ref() };
    watch.work.set(watch.work.get().saturating_add(bytes));
    if watch.work.get() >= STRETCH {
        watch.ask_if_due();
    }
    if watch.is_stopped.get() { Err(Error::Interrupted) } else { Ok(()) }
}

/// [`poll`] for a loop whose steps are very short, and are numbered by `step`.
#[inline]
pub(crate) fn poll_at(step: usize) -> Result<()> {
    const STEPS: usize = 4096;
    if step % STEPS == STEPS - 1 { poll(STRETCH) } else { Ok(()) }
}

/// `text` in stretches, each with its offset. They end early if the work is stopped.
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
            // The check may itself use a tokenizer, as a signal handler in Python can.
            self.is_stopped.set(with_current(None, self.should_stop));
        }
    }
}
