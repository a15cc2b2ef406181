//! Runs a job's three stages on several threads: reading and delivering in order, one thread at a
//! time, and the work between them on all at once.
//!
//! Each thread takes its block through every stage, so the stages overlap, the block stays in one
//! cache, and no more cores are used than were given. A few parcels go round, which bounds memory.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::thread;

use super::read::stream::PATIENCE;
use crate::error::Result;
use crate::sys::threads::mutex::lock;
use crate::sys::threads::reorder::Reorder;

/// Stops the other threads when one ends, unless it ends because everything has been read.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// `read` fills a parcel, or returns `false` at the end. It should give up once `stopped` is set.
pub(super) fn run<Slot: Default + Send>(
    threads: usize,
    stopped: &AtomicBool,
    read: impl FnMut(&mut Slot) -> bool + Send,
    work: impl Fn(&mut Slot) -> Result<()> + Sync,
    mut deliver: impl FnMut(&mut Slot) -> Result<()> + Send,
) -> Result<()> {
    let (give_back, spare) = mpsc::channel();
    (0..threads + threads.div_ceil(2)).for_each(|_| drop(give_back.send(Slot::default())));
    let source = Mutex::new((read, spare, 0..));
    let reorder = Reorder::new(move |mut parcel| {
        deliver(&mut parcel)?;
        drop(give_back.send(parcel));
        Ok(())
    });

    let next = || {
        let (read, spare, numbers) = &mut *lock(&source);
        while !stopped.load(Relaxed) {
            if let Ok(mut parcel) = spare.recv_timeout(PATIENCE) {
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
