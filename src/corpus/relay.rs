//! Runs a job's three stages on several threads: read, work and deliver. Reading and delivering
//! happen in order, on one thread at a time. The work between them runs on all threads at once.
//!
//! A thread reads a block and works on it, so the block stays in that core's cache. Whichever
//! thread holds the next block in order delivers it. So the stages overlap, and need no extra
//! threads. Blocks travel in a fixed number of reusable buffers, called parcels, which bounds
//! memory.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::thread;

use super::read::stream::POLL_INTERVAL;
use crate::error::Result;
use crate::sys::threads::mutex::lock;
use crate::sys::threads::reorder::Reorder;

/// Tells the other threads to stop when this one fails or panics. A thread that reaches the end of
/// the input forgets the guard instead.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Runs the stages until the input ends or a stage fails. `read` fills a parcel, or returns `false`
/// at the end of the input. It should stop waiting for input once `stopped` is set.
pub(super) fn run<Parcel: Default + Send>(
    threads: usize,
    stopped: &AtomicBool,
    read: impl FnMut(&mut Parcel) -> bool + Send,
    work: impl Fn(&mut Parcel) -> Result<()> + Sync,
    mut deliver: impl FnMut(&mut Parcel) -> Result<()> + Send,
) -> Result<()> {
    let (give_back, spare) = mpsc::channel();
    (0..threads + threads.div_ceil(2)).for_each(|_| drop(give_back.send(Parcel::default())));
    let source = Mutex::new((read, spare, 0..));
    let reorder = Reorder::new(move |mut parcel| {
        deliver(&mut parcel)?;
        drop(give_back.send(parcel));
        Ok(())
    });

    let next = || {
        let (read, spare, numbers) = &mut *lock(&source);
        while !stopped.load(Relaxed) {
            if let Ok(mut parcel) = spare.recv_timeout(POLL_INTERVAL) {
                return read(&mut parcel).then_some(parcel).zip(numbers.next());
            }
        }
        None
    };
    let take_blocks = || {
        let guard = StopOnDrop(stopped);
        while let Some((mut parcel, number)) = next() {
            reorder.hand_in(number, work(&mut parcel).map(|()| parcel))?;
        }
        std::mem::forget(guard);
        Ok(())
    };
    thread::scope(|scope| {
        // A thread that cannot be started just leaves more for the others.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, take_blocks).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let joined = |helper: thread::ScopedJoinHandle<'_, _>| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        helpers.into_iter().map(joined).fold(take_blocks(), Result::and)
    })
}
