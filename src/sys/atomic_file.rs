//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Temporary files end with this, so that those left by a killed process can be recognized.
pub(crate) const SUFFIX: &str = ".partial";

/// A hidden temporary file beside `path`. It is removed if it is dropped before [`commit`].
pub(crate) fn create(path: &Path) -> io::Result<NamedTempFile> {
    let prefix = format!(".{}.", path.file_name().unwrap_or_default().display());
    // Opening it here gives it the permissions of any new file, where tempfile's are private.
    tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(SUFFIX)
        .make_in(folder_of(path), |path| File::create_new(path))
}

/// Puts `file` in the place of `path`. Once this returns, both the bytes and the name are on the disk.
pub(crate) fn commit(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failed| failed.error)?;
    sync_name(path)
}

/// Waits until the disk knows that `path` was made, renamed or removed.
pub(crate) fn sync_name(path: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder_of(path)).and_then(|folder| folder.sync_all()) {
        // Windows cannot open a folder, and some file systems cannot sync one.
        Err(cause) if matches!(cause.kind(), PermissionDenied | InvalidInput | Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces the file at `path` in one step.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = create(path)?;
    file.as_file_mut().write_all(bytes)?;
    commit(file, path)
}
