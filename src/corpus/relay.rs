//! Runs a job's three stages on several threads: read, work and deliver. Every thread does whatever
//! the [`Schedule`] offers next, so no stage has threads of its own.
//!
//! A thread works on the block that it has just read, while that is in its core's cache.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use super::schedule::{Finished, Schedule};
use crate::error::{Error, Result};
use crate::sys::threads::chores::Chores;
use crate::sys::threads::mutex::lock;
use crate::sys::timers::{Stage, timed};

/// A parcel counts as at least this large, and one that is larger than the second is not reused.
const PARCEL_BYTES: [usize; 2] = [16 << 10, 2 << 20];

pub(super) trait Stages: Sync {
    type Reader: Send;
    type Writer: Send;
    /// A thread's own buffers, which hold a block from reading until the work on it is done.
    type Block: Default;
    /// The reusable buffers for the result of the work on one block.
    type Parcel: Default + Send;

    /// Reads the next block, and returns whether it is the reader's last.
    fn read(&self, reader: &mut Self::Reader, block: &mut Self::Block) -> bool;

    /// Returns about how much memory the parcel then holds.
    fn work(&self, block: &mut Self::Block, parcel: &mut Self::Parcel) -> Result<usize>;

    fn deliver(&self, writer: &mut Self::Writer, parcel: &mut Self::Parcel) -> Result<()>;

    /// Whether a part may be read before the earlier ones have been delivered.
    fn may_overlap(&self) -> bool;
}

/// Calls a function when it is dropped, even in a panic.
struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Runs the stages until `units` end or a stage fails. The threads also do any `chores`. `stopped`
/// is set at the end, and a reader that waits for input should then give up.
pub(super) fn run<S: Stages, Readers: ExactSizeIterator<Item = S::Reader> + Send>(
    stages: &S,
    units: impl ExactSizeIterator<Item = (Readers, S::Writer)> + Send,
    threads: usize,
    chores: &Chores,
    stopped: &AtomicBool,
) -> Result<()> {
    let (schedule, changed) = (Mutex::new(Schedule::new(threads, units)), Condvar::new());
    let spare = Mutex::new(Vec::new());
    let take_steps = || {
        // A thread leaves when the job is over, or if it panics. Either way the others must too.
        let _leave = OnDrop(|| {
            let _held = lock(&schedule);
            stopped.store(true, Relaxed);
            changed.notify_all();
        });
        let (mut block, mut held) = (S::Block::default(), lock(&schedule));
        // A thread that takes a step wakes one more, in case there is another step to take.
        let unlock = |held| (drop(held), changed.notify_one());
        loop {
            if let Some((turn, mut writer, parcel)) = timed(Stage::Serial, || held.next_delivery())
            {
                unlock(held);
                let result = parcel.and_then(|(mut parcel, bytes)| {
                    timed(Stage::Write, || stages.deliver(&mut writer, &mut parcel))?;
                    let mut spare = lock(&spare);
                    let is_kept = bytes <= PARCEL_BYTES[1] && spare.len() < 2 * threads;
                    spare.extend(is_kept.then_some(parcel));
                    Ok(())
                });
                held = lock(&schedule);
                timed(Stage::Serial, || held.delivered(turn, writer, result));
            } else if let Some(chore) = chores.next() {
                unlock(held);
                chore.run();
                held = lock(&schedule);
            } else if held.is_over() || stopped.load(Relaxed) {
                return;
            } else if let Some((turn, mut reader)) =
                timed(Stage::Serial, || held.next_read(stages.may_overlap()))
            {
                unlock(held);
                let ends_part = timed(Stage::Read, || stages.read(&mut reader, &mut block));
                if !ends_part {
                    lock(&schedule).read(turn, reader);
                    changed.notify_one();
                }
                let mut parcel = lock(&spare).pop().unwrap_or_default();
                let worked = stages.work(&mut block, &mut parcel);
                let bytes = *worked.as_ref().unwrap_or(&0).max(&PARCEL_BYTES[0]);
                held = lock(&schedule);
                match worked.map(|_| (parcel, bytes)) {
                    Err(Error::Interrupted) => held.give_up_from(0, Error::Interrupted),
                    parcel => held.finished(turn, Finished { parcel, bytes, ends_part }),
                }
            } else {
                held = changed.wait(held).unwrap_or_else(PoisonError::into_inner);
            }
        }
    };
    thread::scope(|scope| {
        // A thread that cannot be started just leaves more for the others.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, take_steps).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        take_steps();
        for helper in helpers {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
    lock(&schedule).failure.take().map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::sync::atomic::AtomicUsize;
    use std::time::{Duration, Instant};

    use super::*;
    use crate::error::invalid;

    /// A job whose blocks are numbers, and whose parts are ranges of them.
    #[derive(Default)]
    struct Numbers {
        bad: Vec<usize>,
        /// Reading block 0 goes on until this many other blocks have been read.
        first_waits_for: usize,
        read: AtomicUsize,
        delivered: Mutex<Vec<(usize, usize)>>,
        most_undelivered: AtomicUsize,
    }

    const BYTES: usize = 1 << 20;

    impl Stages for Numbers {
        type Reader = Range<usize>;
        type Writer = usize;
        type Block = usize;
        type Parcel = usize;

        fn read(&self, reader: &mut Range<usize>, block: &mut usize) -> bool {
            *block = reader.next().unwrap();
            let started = Instant::now();
            while *block == 0 && self.read.load(Relaxed) < self.first_waits_for {
                assert!(started.elapsed() < Duration::from_secs(30), "nothing overlaps");
                thread::yield_now();
            }
            let delivered = lock(&self.delivered);
            let read = self.read.fetch_add(1, Relaxed) + 1;
            self.most_undelivered.fetch_max(read - delivered.len(), Relaxed);
            Range::is_empty(reader)
        }

        fn work(&self, block: &mut usize, parcel: &mut usize) -> Result<usize> {
            (0..*block % 7).for_each(|_| thread::yield_now());
            *parcel = *block;
            if self.bad.contains(block) { Err(invalid(block.to_string())) } else { Ok(BYTES) }
        }

        fn deliver(&self, unit: &mut usize, parcel: &mut usize) -> Result<()> {
            lock(&self.delivered).push((*unit, *parcel));
            Ok(())
        }

        fn may_overlap(&self) -> bool {
            true
        }
    }

    fn run_on(job: &Numbers, units: &[Vec<Range<usize>>], threads: usize) -> Result<()> {
        let units = units.iter().enumerate().map(|(unit, parts)| (parts.iter().cloned(), unit));
        run(job, units, threads, &Chores::default(), &AtomicBool::new(false))
    }

    #[test]
    fn any_number_of_threads_delivers_what_one_would_and_reports_the_first_error() {
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..300 {
            let (mut units, mut end) = (vec![Vec::new(); random.usize(1..6)], 0);
            for parts in &mut units {
                for _ in 0..random.usize(1..5) {
                    parts.push(end..end + random.usize(1..30));
                    end = parts[parts.len() - 1].end;
                }
            }
            let bad: Vec<_> = (0..random.usize(..3)).map(|_| random.usize(..end)).collect();
            let (first_bad, threads) = (bad.iter().copied().min(), random.usize(1..6));
            let job = Numbers { bad, ..Numbers::default() };
            let error = run_on(&job, &units, threads).err().map(|error| error.to_string());
            assert_eq!(error, first_bad.map(|block| invalid(block.to_string()).to_string()));

            let mut delivered = job.delivered.into_inner().unwrap();
            delivered.sort_by_key(|&(unit, _)| unit);
            let blocks = delivered.iter().map(|&(_, block)| block).take(first_bad.unwrap_or(end));
            assert!(blocks.eq(0..first_bad.unwrap_or(end)));
            assert!(delivered.iter().all(|(unit, n)| units[*unit].iter().any(|p| p.contains(n))));
        }
    }

    #[test]
    fn a_slow_reader_holds_up_neither_other_units_nor_later_parts() {
        let job = Numbers { first_waits_for: 1000, ..Numbers::default() };
        run_on(&job, &[vec![0..2, 2..3], vec![3..500, 500..2000]], 2).unwrap();

        let job = Numbers { first_waits_for: 16, ..Numbers::default() };
        run_on(&job, &[vec![0..500, 500..2000]], 2).unwrap();
        assert!(job.most_undelivered.into_inner() * BYTES < 40 << 20);
    }
}
