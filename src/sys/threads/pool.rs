//! The rayon thread pool that helps with large calls. Each process starts its own pool when it
//! first needs one.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::share::{Company, default_threads};
use crate::error::Result;
use crate::sys::per_process::PerProcess;

/// Fewer bytes than this are not worth waking a thread for.
pub(crate) const PARALLEL_FROM: usize = 64 << 10;

/// The upper limit on threads, even if the caller asks for more.
const MAX_THREADS: usize = 256;

struct Helpers {
    pool: Arc<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
}

static HELPERS: PerProcess<Option<Helpers>> = PerProcess::new();

/// How many threads to use when the caller asked for `asked`. Zero means no preference.
pub(crate) fn thread_count(asked: usize) -> Result<usize> {
    let default = || default_threads(|name| std::env::var_os(name), Company::Alone);
    Ok(if asked == 0 { default()? } else { asked }.min(MAX_THREADS))
}

/// Returns a pool of at least `count` threads, or `None` if threads cannot be started.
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

/// Stops the helper threads and frees their caches, unless a call is using them. They start again
/// when they are next needed.
///
/// Forking is safe without this. It is for hosts such as Python, which warn about a fork while
/// other threads exist.
pub fn stop_threads() {
    let idle = HELPERS.lock().take_if(|helpers| Arc::strong_count(&helpers.pool) == 1);
    if let Some(Helpers { pool, threads }) = idle {
        drop(pool);
        // The result of `join` can be ignored. If a helper panicked, the panic has already reached
        // the call that it was working for.
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

/// Initializes crossbeam's global collector, which rayon's queues share.
///
/// The collector is normally created on first use, under a lock. A fork during a batch could then
/// leave the child with that lock held. Creating it before any thread starts prevents this.
pub(crate) fn prepare_for_forks() {
    crossbeam_epoch::default_collector();
}
