//! Timers for the stages of encoding, used only by the benchmark.
//!
//! With the `stage-timers` feature, the time that all threads spend in each stage is added up.
//! Without the feature, the timers cost nothing.

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "corpus"), allow(dead_code))]
pub(crate) enum Stage {
    Split,
    LookUp,
    Misses,
    Merge,
    Output,
    /// Work that only one thread of a batch or a job can do at a time.
    Serial,
    /// Work that only one thread can do for each input file.
    Read,
    /// Work that only one thread can do for each unit.
    Write,
}

#[cfg(not(feature = "stage-timers"))]
#[inline(always)]
pub(crate) fn timed<R>(_stage: Stage, work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(feature = "stage-timers")]
pub use counting::take_stage_times;
#[cfg(feature = "stage-timers")]
pub(crate) use counting::timed;

#[cfg(feature = "stage-timers")]
mod counting {
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::{Duration, Instant};

    const NAMES: [&str; 8] =
        ["split", "look-up", "misses", "merge", "output", "serial", "read", "write"];

    static NANOSECONDS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];

    pub(crate) fn timed<R>(stage: crate::sys::timers::Stage, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        NANOSECONDS[stage as usize].fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        result
    }

    /// Returns each stage's name, and the time spent in it since the last call.
    pub fn take_stage_times() -> Vec<(&'static str, Duration)> {
        let times = NANOSECONDS.iter().map(|time| Duration::from_nanos(time.swap(0, Relaxed)));
        NAMES.into_iter().zip(times).collect()
    }
}
