//! The rayon threads that help with large calls. Each process starts its own, when first needed.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use once_cell::race::OnceNonZeroUsize;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Result, refused};
use crate::sys::per_process::PerProcess;

/// Fewer bytes than this are not worth waking a thread for.
pub(crate) const PARALLEL_FROM: usize = 64 << 10;

/// More threads than this are never used, whatever is asked for.
const MAX_THREADS: usize = 256;

struct Helpers {
    pool: Arc<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
}

static HELPERS: PerProcess<Option<Helpers>> = PerProcess::new();

/// Finding this out reads several files, which takes as long as encoding 15 kB.
static CORES: OnceNonZeroUsize = OnceNonZeroUsize::new();

/// How many threads to use when `asked` were asked for, where 0 means no preference.
pub(crate) fn thread_count(asked: usize) -> Result<usize> {
    const VARIABLE: &str = "COREBPE_NUM_THREADS";
    let count = match (asked, std::env::var_os(VARIABLE).filter(|value| !value.is_empty())) {
        (1.., _) => asked,
        (0, None) => {
            CORES.get_or_init(|| thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)).get()
        }
        (0, Some(value)) => match value.to_string_lossy().trim().parse() {
            Ok(count @ 1..) => count,
            _ => Err(refused(format!(
                "{VARIABLE} is {value:?}; set it to a whole number of 1 or more, or unset it"
            )))?,
        },
    };
    Ok(count.min(MAX_THREADS))
}

/// A pool of at least `count` threads, unless threads cannot be started.
pub(crate) fn helpers(count: usize) -> Option<Arc<ThreadPool>> {
    let mut helpers = HELPERS.lock();
    if helpers.as_ref().is_none_or(|helpers| helpers.threads.len() < count) {
        let mut threads = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            let thread = thread::Builder::new().name(format!("corebpe-{}", worker.index()));
            threads.push(thread.spawn(|| worker.run())?);
            Ok(())
        });
        let pool = Arc::new(builder.build().ok()?);
        *helpers = Some(Helpers { pool, threads });
    }
    helpers.as_ref().map(|helpers| Arc::clone(&helpers.pool))
}

/// Ends the idle helper threads, and frees their caches. They start again when next needed.
///
/// Forking is safe without this. It is for hosts that warn about a fork while other threads exist,
/// as Python does.
pub fn stop_threads() {
    let idle = HELPERS.lock().take_if(|helpers| Arc::strong_count(&helpers.pool) == 1);
    if let Some(Helpers { pool, threads }) = idle {
        drop(pool);
        // A helper that panicked has already passed that on to the call that it was helping.
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

/// Rayon's queues share one global, which is made behind a lock on first use. Making it before
/// any thread is started means that a fork during a batch cannot inherit that lock held.
pub(crate) fn prepare_for_forks() {
    crossbeam_epoch::default_collector();
}
