//! The [`CoreBPE`] type and its two settings, the thread count and the cache size. Neither setting
//! changes the ids.

use std::fmt;
use std::sync::Arc;

use crate::engine::registry::Caching;
use crate::engine::{Engine, Runner};
#[cfg(feature = "corpus")]
use crate::error::Result;
use crate::sys::threads::pool;

/// The default size limit of a cache. Each thread has one cache for each tokenizer.
/// `docs/performance.md` has the measurements behind this value.
const DEFAULT_CACHE_BYTES: usize = 128 << 20;

/// A BPE tokenizer.
///
/// It is an immutable handle: cloning it is cheap, and any number of threads can share one.
/// Two are equal if they have the same [fingerprint](Self::fingerprint).
///
/// ```
/// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
/// let ids = bpe.encode_ordinary("hello world")?;
/// assert_eq!(ids, [15339, 1917]);
/// assert_eq!(bpe.decode(&ids)?, "hello world");
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone)]
pub struct CoreBPE {
    pub(super) engine: Arc<Engine>,
    pub(super) threads: usize,
    pub(super) cache_bytes: usize,
    /// How it was loaded, which also holds for a tokenizer that is made from it.
    pub(super) caching: Caching,
}

impl CoreBPE {
    pub(super) fn from_engine(engine: Arc<Engine>, caching: Caching) -> Self {
        pool::prepare_for_forks();
        Self { engine, threads: 0, cache_bytes: DEFAULT_CACHE_BYTES, caching }
    }

    /// The same tokenizer, using at most `threads` threads for batches and huge texts.
    ///
    /// The default, 0, means the `COREBPE_NUM_THREADS` environment variable if it is set, and
    /// otherwise every available core. Ids never depend on it.
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self { threads, ..self.clone() }
    }

    /// The same tokenizer, with each thread's cache of words limited to `bytes`.
    ///
    /// A cache starts at 24 KiB and grows with use. Beyond 6 MiB, it grows only as the thread encodes
    /// tens of megabytes, and all of a process's caches share 1 GiB for that. The default limit is
    /// 128 MiB, and 0 turns the cache off. Ids never depend on it.
    #[must_use]
    pub fn with_cache_bytes(&self, bytes: usize) -> Self {
        Self { cache_bytes: bytes, ..self.clone() }
    }

    #[inline]
    pub(crate) fn runner(&self) -> Runner<'_> {
        Runner { engine: &self.engine, cache_bytes: self.cache_bytes }
    }

    /// How many threads a large call uses.
    #[cfg(feature = "corpus")]
    pub(crate) fn thread_count(&self) -> Result<usize> {
        pool::thread_count(self.threads)
    }
}

impl PartialEq for CoreBPE {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.engine, &other.engine) || self.fingerprint() == other.fingerprint()
    }
}

impl Eq for CoreBPE {}

impl fmt::Debug for CoreBPE {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.fmt(f)
    }
}
