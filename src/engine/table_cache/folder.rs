//! The cache's folder: where it is, and how it stays within its limit.
//!
//! Processes take no lock. Each file appears whole by a rename, and any file may vanish at any time.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use etcetera::BaseStrategy;

use super::entry::{self, EntryKey, HEADER};
use crate::sys::array::Array;
use crate::sys::private_file;

/// Each file counts as at least this large, which bounds the number of files.
const SMALLEST_FILE: u64 = 256 << 10;

/// A file's modification time says when it was last used, to within this much.
const STALE_AFTER: Duration = Duration::from_secs(600);

static IS_DISABLED: AtomicBool = AtomicBool::new(false);

/// Turns the table cache off for the rest of this process, as `COREBPE_CACHE_DIR=off` does.
///
/// [`CoreBPE::from_file`](crate::CoreBPE::from_file) keeps compiled tables in the user's cache folder, so
/// that a later process starts faster. After this call, no loader reads or writes that folder.
///
/// ```
/// corebpe::disable_table_cache();
/// ```
pub fn disable_table_cache() {
    IS_DISABLED.store(true, Ordering::Relaxed);
}

/// The folder in which compiled tokenizers are kept.
pub struct CacheFolder {
    path: PathBuf,
}

/// What a [`CacheFolder`] holds.
#[cfg(feature = "cli")]
pub struct Usage {
    /// The number of compiled tokenizers.
    pub tokenizers: usize,
    /// The size of all its files.
    pub bytes: u64,
}

/// The fields are in the order of eviction.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    last_used: SystemTime,
    bytes: u64,
    name: OsString,
}

impl CacheFolder {
    /// The environment variable that moves the folder, or turns it off.
    pub const VARIABLE: &str = "COREBPE_CACHE_DIR";

    /// The most bytes that the folder holds.
    pub const LIMIT: u64 = 512 << 20;

    /// The folder, or `None` if the cache is off.
    pub fn current() -> Option<Self> {
        let path = match env::var_os(Self::VARIABLE) {
            _ if IS_DISABLED.load(Ordering::Relaxed) => return None,
            Some(value) if value.is_empty() || value.eq_ignore_ascii_case("off") => return None,
            Some(value) => value.into(),
            None => etcetera::choose_base_strategy().ok()?.cache_dir().join("corebpe"),
        };
        Some(Self { path })
    }

    /// Where the folder is. It may not exist yet.
    #[cfg(feature = "cli")]
    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// What the folder holds.
    #[cfg(feature = "cli")]
    pub fn usage(&self) -> io::Result<Usage> {
        let files = self.files()?;
        let tokenizers = files.iter().filter(|file| entry::holds_tables(&file.name)).count();
        Ok(Usage { tokenizers, bytes: files.iter().map(|file| file.bytes).sum() })
    }

    /// Removes the cache's files, and no others. Processes that use them are not disturbed.
    #[cfg(feature = "cli")]
    pub fn clear(&self) -> io::Result<()> {
        self.make_room(Self::LIMIT)
    }

    /// The body of the entry for `key`, if it is there and intact.
    pub(super) fn get(&self, key: &EntryKey) -> Option<Array<u8>> {
        let file = private_file::open(&self.path.join(key.file_name())).ok()?;
        let about = file.metadata().ok()?;
        let len = Some(about.len()).filter(|len| (HEADER as u64..=Self::LIMIT).contains(len))?;
        let whole = private_file::map(&file, len as usize).ok()?;
        if about.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_AFTER)) {
            drop(file.set_modified(SystemTime::now()));
        }
        let (header, body) = whole.split_at(HEADER);
        (header == key.header(body)).then(|| whole.part(HEADER..whole.len()))
    }

    pub(super) fn put(&self, key: &EntryKey, body: &[u8]) -> io::Result<()> {
        let bytes = (HEADER + body.len()) as u64;
        if bytes > Self::LIMIT / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.make_room(bytes.max(SMALLEST_FILE))?;
        private_file::write(&self.path.join(key.file_name()), &[&key.header(body), body])
    }

    /// Removes the least recently used files until `bytes` more would fit.
    fn make_room(&self, bytes: u64) -> io::Result<()> {
        let (mut files, mut total) = (self.files()?, bytes);
        files.sort_unstable();
        for file in files.iter().rev() {
            total = total.saturating_add(file.bytes.max(SMALLEST_FILE));
            if total > Self::LIMIT {
                unless_gone(fs::remove_file(self.path.join(&file.name)))?;
            }
        }
        Ok(())
    }

    fn files(&self) -> io::Result<Vec<Listed>> {
        let mut files = Vec::new();
        for file in unless_gone(self.path.read_dir())?.into_iter().flatten() {
            let file = file?;
            if entry::is_own(&file.file_name())
                && let Some(about) = unless_gone(file.metadata())?.filter(|about| !about.is_dir())
            {
                let name = file.file_name();
                files.push(Listed { last_used: about.modified()?, bytes: about.len(), name });
            }
        }
        Ok(files)
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
