//! Runs numbered tasks on several threads, and delivers their outputs in order.
//!
//! Each task fills a small, reused buffer that stays in the CPU's cache. So the large final result
//! is written only once, on delivery.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};

use super::mutex::lock;
use super::pool;
use super::reorder::Reorder;
use crate::error::Result;
use crate::sys::interrupt::{self, INTERVAL, STRETCH, interruptible};

/// Calls `work` for each task in `0..tasks`, and calls `deliver` on the outputs in task order.
///
/// `deliver` must leave the output empty, because the buffer is reused for another task. If several
/// tasks fail, the error of the lowest-numbered one is returned.
pub(crate) fn run<T: Default + Send>(
    tasks: usize,
    threads: usize,
    work: impl Fn(usize, &mut T) -> Result<()> + Sync,
    mut deliver: impl FnMut(&mut T) -> Result<()> + Send,
) -> Result<()> {
    let (spare, error) = (Mutex::new(Vec::new()), Mutex::new(None));
    let (next_task, stopped) = (AtomicUsize::new(0), AtomicBool::new(false));
    let reorder =
        Reorder::new(|mut output| deliver(&mut output).map(|()| lock(&spare).push(output)));
    let is_stopped = || stopped.load(Relaxed);
    let stop = |cause| {
        lock(&error).get_or_insert(cause);
        stopped.store(true, Relaxed);
    };
    let take_tasks = || {
        while !is_stopped() {
            let task = next_task.fetch_add(1, Relaxed);
            if task >= tasks {
                break;
            }
            let mut output = lock(&spare).pop().unwrap_or_default();
            let result = work(task, &mut output).map(|()| output);
            // Other errors are reported in task order, but an interruption is reported at once.
            interrupt::poll(0)?;
            reorder.hand_in(task, result)?;
        }
        Ok(())
    };

    let helpers = threads.min(tasks).saturating_sub(1);
    match (helpers > 0).then(|| pool::helpers(helpers)).flatten() {
        None => take_tasks()?,
        Some(pool) => pool.in_place_scope(|scope| {
            let (working, finished) = mpsc::channel::<()>();
            for working in vec![working; helpers] {
                scope.spawn(move |_| {
                    interruptible(&is_stopped, take_tasks).unwrap_or_else(stop);
                    drop(working);
                });
            }
            take_tasks().unwrap_or_else(stop);
            while finished.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                interrupt::poll(STRETCH).unwrap_or_else(stop);
            }
        }),
    }
    lock(&error).take().map_or(Ok(()), Err)
}
