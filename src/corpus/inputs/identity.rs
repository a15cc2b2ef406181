//! Tells whether two paths lead to one file.

use std::fs::{self, Metadata};
use std::path::Path;

/// Identifies a file or folder, whichever path leads to it. It is the device and inode numbers on
/// Unix, and the canonical path elsewhere.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity(#[cfg(unix)] [u64; 2], #[cfg(not(unix))] std::path::PathBuf);

impl Identity {
    /// Returns `None` if the file system has no inode numbers.
    #[cfg(unix)]
    pub fn of(_: &Path, found: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        (found.ino() != 0).then(|| Self([found.dev(), found.ino()]))
    }

    #[cfg(not(unix))]
    pub fn of(path: &Path, _: &Metadata) -> Option<Self> {
        path.canonicalize().ok().map(Self)
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of(path, &fs::metadata(path).ok()?)
    }
}
