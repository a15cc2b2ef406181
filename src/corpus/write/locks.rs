//! The locks of an output folder, which the system lets go of if a process dies.
//!
//! NFS turns each into a lock on a range of bytes. That needs the file to be open for both reading
//! and writing, and it keeps a file that is removed while it is open under another name.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use crate::corpus::inputs::Identity;

pub(super) struct Lock {
    file: File,
    /// Where the file system has no locks, every process believes this.
    pub is_exclusive: bool,
}

impl Lock {
    /// Takes the lock for this process alone. If another has it, this shares it or gives up.
    pub fn take(path: &Path, may_share: bool) -> io::Result<Option<Self>> {
        let mut failure = io::Error::other("its lock file keeps disappearing");
        // The last process of a finished job may be removing the file and its folder just now.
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

    /// Gives up any share first, so on failure nothing is held.
    pub fn try_exclusive(&mut self) -> bool {
        drop(self.file.unlock());
        self.is_exclusive = !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock));
        self.is_exclusive
    }

    /// Lets others in. For a moment nothing is held, so another process may get in alone first.
    pub fn share(&self) {
        if self.is_exclusive {
            // Where there are no locks, there is none to share.
            drop(self.file.unlock().and_then(|()| self.file.lock_shared()));
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}
