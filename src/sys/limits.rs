//! Limits that the system sets for this process, as `ulimit` shows them.

/// The size of the largest file that it may write. Writing past that kills it with a signal.
pub(crate) fn file_bytes() -> u64 {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Fsize).current {
        return limit;
    }
    u64::MAX
}

/// How many files it may have open at once.
#[cfg(feature = "corpus")]
pub(crate) fn open_files() -> u64 {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return limit;
    }
    u64::MAX
}
