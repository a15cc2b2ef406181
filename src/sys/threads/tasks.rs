//! Runs numbered tasks on several threads, and puts their outputs in order.
//!
//! Each task fills a small, reused buffer that stays in the CPU's cache. So the large final result
//! is written only once. Only finding an output's place in it must wait for the earlier tasks.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};

use super::mutex::lock;
use super::pool;
use super::reorder::Reorder;
use crate::error::Result;
use crate::sys::interrupt::{self, INTERVAL, STRETCH, interruptible};
use crate::sys::timers::{Stage, timed};

/// Calls `work` for each task in `0..tasks`, and `claim` on the outputs in task order. Then any
/// thread passes an output to `deliver`, with the place that was claimed for it.
///
/// `deliver` must leave the output empty, because the buffer is reused for another task. If several
/// tasks fail, the error of the lowest-numbered one is returned.
pub(crate) fn run<T: Default + Send, Claim: Send>(
    tasks: usize,
    threads: usize,
    work: impl Fn(usize, &mut T) -> Result<()> + Sync,
    mut claim: impl FnMut(&mut T) -> Result<Claim> + Send,
    deliver: impl Fn(&mut T, Claim) + Sync,
) -> Result<()> {
    let (spare, placed, error) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()), Mutex::new(None));
    let (next_task, stopped) = (AtomicUsize::new(0), AtomicBool::new(false));
    let reorder = Reorder::new(|mut output| {
        claim(&mut output).map(|place| lock(&placed).push((output, place)))
    });
    let next_placed = || lock(&placed).pop();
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
            timed(Stage::Serial, || reorder.hand_in(task, result))?;
            while let Some((mut output, place)) = next_placed() {
                timed(Stage::Output, || deliver(&mut output, place));
                lock(&spare).push(output);
            }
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
