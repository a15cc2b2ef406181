//! Runs numbered tasks on several threads, and delivers their outputs in order.
//!
//! A thread fills a small buffer that stays in its own cache, and whoever completes the next
//! output due delivers it. So no thread waits for another, and the result is written once.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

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

struct Queue<T, Deliver> {
    next_due: usize,
    waiting: BTreeMap<usize, Result<T>>,
    spare: Vec<T>,
    /// Taken out by the thread that is delivering.
    deliver: Option<Deliver>,
    error: Option<Error>,
}

struct Run<T, Work, Deliver> {
    tasks: usize,
    next_task: AtomicUsize,
    stopped: AtomicBool,
    work: Work,
    queue: Mutex<Queue<T, Deliver>>,
}

/// Calls `work` for each of `0..tasks`, and `deliver` on each output in that order. `deliver`
/// must leave the output empty, for it is used again. The earliest task's error is returned.
pub(crate) fn run<T: Default + Send>(
    (tasks, threads): (usize, usize),
    interrupt: Interrupt<'_>,
    work: impl Fn(usize, &mut T, Poll<'_>) -> Result<()> + Sync,
    deliver: impl FnMut(&mut T) -> Result<()> + Send,
) -> Result<()> {
    let (waiting, spare) = Default::default();
    let queue =
        Mutex::new(Queue { next_due: 0, waiting, spare, deliver: Some(deliver), error: None });
    let run = Run { tasks, next_task: 0.into(), stopped: false.into(), work, queue };

    let ask = throttled(interrupt);
    let poll = || ask().inspect_err(|_| run.stop(Error::Interrupted)).and_then(|()| run.check());
    let helpers = threads.min(tasks).saturating_sub(1);
    match (helpers > 0).then(|| pool::helpers(helpers)).flatten() {
        None => run.take_tasks(&poll),
        Some(pool) => pool.in_place_scope(|scope| {
            let (working, finished) = mpsc::channel::<()>();
            for working in vec![working; helpers] {
                let run = &run;
                scope.spawn(move |_| {
                    run.take_tasks(&|| run.check());
                    drop(working);
                });
            }
            run.take_tasks(&poll);
            while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if run.check().is_ok() && interrupt.is_some_and(|interrupt| interrupt()) {
                    run.stop(Error::Interrupted);
                }
            }
        }),
    }
    run.lock().error.take().map_or(Ok(()), Err)
}

impl<T, Work, Deliver> Run<T, Work, Deliver>
where
    T: Default,
    Work: Fn(usize, &mut T, Poll<'_>) -> Result<()>,
    Deliver: FnMut(&mut T) -> Result<()>,
{
    fn lock(&self) -> MutexGuard<'_, Queue<T, Deliver>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check(&self) -> Result<()> {
        if self.stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn stop(&self, error: Error) {
        self.lock().error.get_or_insert(error);
        self.stopped.store(true, Relaxed);
    }

    fn take_tasks(&self, poll: Poll<'_>) {
        while poll().is_ok() {
            let task = self.next_task.fetch_add(1, Relaxed);
            if task >= self.tasks {
                return;
            }
            let mut output = self.lock().spare.pop().unwrap_or_default();
            let result = (self.work)(task, &mut output, poll).map(|()| output);
            if let Err(error) = self.hand_in(task, result) {
                self.stop(error);
            }
        }
    }

    fn hand_in(&self, task: usize, result: Result<T>) -> Result<()> {
        let mut queue = self.lock();
        queue.waiting.insert(task, result);
        let Some(mut deliver) = queue.deliver.take() else { return Ok(()) };
        loop {
            let due = queue.next_due;
            let Some(result) = queue.waiting.remove(&due) else { break };
            drop(queue);
            let mut output = result?;
            deliver(&mut output)?;
            queue = self.lock();
            queue.spare.push(output);
            queue.next_due += 1;
        }
        queue.deliver = Some(deliver);
        Ok(())
    }
}
