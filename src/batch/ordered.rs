//! Runs numbered tasks on several threads, and delivers their outputs in order.
//!
//! A thread fills a small buffer that stays in its own cache, and the result is written once.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::in_order::{InOrder, lock};
use super::pool;
use crate::error::{Error, Result};

/// Says whether the caller wants the work stopped. Only the calling thread asks it.
pub(crate) type Interrupt<'a> = Option<&'a dyn Fn() -> bool>;

/// A task calls this often, and stops if it returns an error.
pub(crate) type Poll<'a> = &'a dyn Fn() -> Result<()>;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Makes a [`Poll`] that is cheap to call, since it asks `interrupt` only now and then.
pub(crate) fn throttled(interrupt: Interrupt<'_>) -> impl Fn() -> Result<()> {
    let last_asked = Cell::new(None);
    let calls = Cell::new(0u32);
    move || {
        calls.set(calls.get().wrapping_add(1));
        let Some(interrupt) = interrupt.filter(|_| calls.get().is_multiple_of(16)) else {
            return Ok(());
        };
        let now = Instant::now();
        if last_asked.get().is_none_or(|then| now - then >= POLL_INTERVAL)
            && last_asked.replace(Some(now)).is_some()
            && interrupt()
        {
            return Err(Error::Interrupted);
        }
        Ok(())
    }
}

/// Calls `work` for each of `0..tasks`, and `deliver` on each output in that order. `deliver`
/// must leave the output empty, for it is used again. The earliest task's error is returned.
pub(crate) fn run<T: Default + Send>(
    (tasks, threads): (usize, usize),
    interrupt: Interrupt<'_>,
    work: impl Fn(usize, &mut T, Poll<'_>) -> Result<()> + Sync,
    mut deliver: impl FnMut(&mut T) -> Result<()> + Send,
) -> Result<()> {
    let (spare, error) = (Mutex::new(Vec::new()), Mutex::new(None));
    let (next_task, stopped) = (AtomicUsize::new(0), AtomicBool::new(false));
    let in_order =
        InOrder::new(|mut output| deliver(&mut output).map(|()| lock(&spare).push(output)));
    let check = || if stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) };
    let stop = |cause| {
        lock(&error).get_or_insert(cause);
        stopped.store(true, Relaxed);
    };
    let take_tasks = |poll: Poll<'_>| {
        while poll().is_ok() {
            let task = next_task.fetch_add(1, Relaxed);
            if task >= tasks {
                return;
            }
            let mut output = lock(&spare).pop().unwrap_or_default();
            let result = work(task, &mut output, poll).map(|()| output);
            in_order.hand_in(task, result).unwrap_or_else(stop);
        }
    };

    let ask = throttled(interrupt);
    let poll = || ask().inspect_err(|_| stop(Error::Interrupted)).and_then(|()| check());
    let helpers = threads.min(tasks).saturating_sub(1);
    match (helpers > 0).then(|| pool::helpers(helpers)).flatten() {
        None => take_tasks(&poll),
        Some(pool) => pool.in_place_scope(|scope| {
            let (working, finished) = mpsc::channel::<()>();
            for working in vec![working; helpers] {
                scope.spawn(move |_| {
                    take_tasks(&check);
                    drop(working);
                });
            }
            take_tasks(&poll);
            while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if check().is_ok() && interrupt.is_some_and(|interrupt| interrupt()) {
                    stop(Error::Interrupted);
                }
            }
        }),
    }
    lock(&error).take().map_or(Ok(()), Err)
}
