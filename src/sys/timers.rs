//! Timers for the stages of encoding, used only by the benchmark.
//!
//! With the `stage-timers` feature, each thread adds up the time that it spends in each stage.
//! Without the feature, the timers cost nothing.

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Split,
    Words,
    Cache,
    Merge,
    Output,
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
    use std::cell::RefCell;
    use std::time::{Duration, Instant};

    const NAMES: [&str; 5] = ["split", "words", "cache", "merge", "output"];

    thread_local! {
        static TIMES: RefCell<[Duration; NAMES.len()]> = RefCell::default();
    }

    pub(crate) fn timed<R>(stage: crate::sys::timers::Stage, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        TIMES.with_borrow_mut(|times| times[stage as usize] += start.elapsed());
        result
    }

    /// Returns each stage's name, and the time that this thread has spent in it since the last
    /// call.
    pub fn take_stage_times() -> Vec<(&'static str, Duration)> {
        NAMES.into_iter().zip(TIMES.take()).collect()
    }
}
