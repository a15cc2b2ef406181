//! One input file as it was when it was listed, and the check that it has not changed since.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::identity::Identity;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct Input {
    pub path: PathBuf,
    /// The size on disk. It is `None` for standard input or a pipe, which can be read only once.
    pub bytes: Option<u64>,
    pub modified: Option<SystemTime>,
    pub identity: Option<Identity>,
    /// The nanoseconds part of the inode's change time (ctime).
    touched: i64,
    /// Whether the user named this file directly, and not through a folder or a glob.
    pub is_named: bool,
}

fn touched(_found: &Metadata) -> i64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ctime_nsec(_found);
    #[cfg(not(unix))]
    0
}

impl Input {
    pub fn new(path: PathBuf, found: &Metadata, is_named: bool) -> Self {
        let bytes = found.is_file().then_some(found.len());
        let (modified, identity) = (bytes.and(found.modified().ok()), Identity::of(&path, found));
        Self { path, bytes, modified, identity, touched: touched(found), is_named }
    }

    #[cfg(feature = "cli")]
    pub fn at(path: &Path) -> Result<Self> {
        let found = fs::metadata(path).map_err(|cause| Error::Io(cause).in_file(path))?;
        Ok(Self::new(path.into(), &found, true))
    }

    pub fn stdin() -> Self {
        let identity = Identity::of_path(Path::new("/dev/stdin"));
        Self { path: "-".into(), bytes: None, modified: None, identity, touched: 0, is_named: true }
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// The name to use for this input in a message.
    pub fn name(&self) -> &Path {
        if self.is_stdin() { Path::new("<stdin>") } else { &self.path }
    }

    /// Fails unless its path still leads to the file that was listed, unchanged.
    pub fn check_unchanged(&self) -> Result<()> {
        self.bytes.map_or(Ok(()), |_| self.compare(fs::metadata(&self.path)))
    }

    pub(super) fn compare(&self, now: io::Result<Metadata>) -> Result<()> {
        let now = now.map_err(|cause| self.cannot_read(cause))?;
        let (before, after) = (self.bytes.unwrap_or(0), now.len());
        // The file counts as replaced only if both its ctime and its identity differ. Either alone
        // is harmless: `chmod` changes the ctime, and some network file systems give a file a new
        // inode number once they have forgotten the old one.
        let is_another =
            || touched(&now) != self.touched && Identity::of(&self.path, &now) != self.identity;
        let change = if after != before {
            format!("went from {before} to {after} bytes")
        } else if now.modified().ok() != self.modified || is_another() {
            "was changed or replaced".to_owned()
        } else {
            return Ok(());
        };
        let problem = format!(
            "this input {change} during the job; wait until nothing writes to it, and start again"
        );
        Err(Error::Io(io::Error::other(problem)).in_file(&self.path))
    }

    /// The error for a failed system call. It does not mean that the file's contents are bad.
    pub fn cannot_read(&self, cause: io::Error) -> Error {
        let remedy = match cause.kind() {
            io::ErrorKind::OutOfMemory => {
                "give the job more memory or fewer threads, or save the file with smaller pages, \
                 batches or compression windows"
            }
            _ => "run the job again once it can, or leave it out",
        };
        Error::explained("the file cannot be read", cause, remedy.into()).in_file(self.name())
    }
}
