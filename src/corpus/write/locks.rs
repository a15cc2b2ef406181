//! The file locks of an output folder. The operating system releases them if a process dies.
//!
//! NFS needs care in two ways. It implements these locks as byte-range locks, so the file must be
//! open for both reading and writing. And if an open file is removed, NFS keeps it under another
//! name until it is closed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use crate::corpus::inputs::Identity;

pub(super) struct Lock {
    file: File,
    /// Whether this process got the lock exclusively. On a file system without locks, this is true
    /// in every process.
    pub is_exclusive: bool,
}

impl Lock {
    /// Tries to take the lock exclusively. If another process holds it, this waits for a shared
    /// lock if `may_share` is true, and otherwise returns `None`.
    pub fn take(path: &Path, may_share: bool) -> io::Result<Option<Self>> {
        let mut failure = io::Error::other("its lock file keeps disappearing");
        // Retry, because the last process of a finished job may be removing the lock file and its
        // folder right now.
        for _ in 0..100 {
            let mut lock = match open(path) {
                Ok(file) => Self { file, is_exclusive: false },
                Err(cause) => {
                    failure = cause;
                    continue;
                }
            };
            if !lock.try_exclusive() {
                if !may_share {
                    return Ok(None);
                }
                lock.file.lock_shared()?;
            }
            if lock.is_at(path) {
                return Ok(Some(lock));
            }
        }
        Err(failure)
    }

    fn is_at(&self, path: &Path) -> bool {
        let identity = |found: io::Result<_>| found.ok().map(|found| Identity::of(path, &found));
        let named = identity(fs::metadata(path));
        named.is_some() && named == identity(self.file.metadata())
    }

    /// Tries to take the lock exclusively. Any shared lock is released first, so after a failure
    /// this process holds no lock.
    pub fn try_exclusive(&mut self) -> bool {
        drop(self.file.unlock());
        self.is_exclusive = !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock));
        self.is_exclusive
    }

    /// Downgrades an exclusive lock to a shared one. This is not atomic: another process may take
    /// the lock exclusively in between.
    pub fn share(&self) {
        if self.is_exclusive {
            // Errors are ignored, because the file system may have no locks.
            drop(self.file.unlock().and_then(|()| self.file.lock_shared()));
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}
