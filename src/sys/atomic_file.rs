//! Atomic file writes. The data goes to a temporary file, which is then renamed, so a reader never
//! sees a partly written file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// The suffix of temporary files. It lets us recognize the ones that a killed process left behind.
pub(crate) const SUFFIX: &str = ".partial";

/// Creates a hidden temporary file in the same folder as `path`. The file is removed if it is
/// dropped before [`commit`].
pub(crate) fn create(path: &Path) -> io::Result<NamedTempFile> {
    let prefix = format!(".{}.", path.file_name().unwrap_or_default().display());
    // We open the file ourselves so that it gets the default permissions. `tempfile` would make it
    // readable only by its owner.
    tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(SUFFIX)
        .make_in(folder_of(path), |path| File::create_new(path))
}

/// Renames `file` to `path`, replacing any file there. When this returns, both the contents and the
/// new name have been synced to disk.
pub(crate) fn commit(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failed| failed.error)?;
    sync_name(path)
}

/// Syncs the folder that contains `path`, so that creating, renaming or removing `path` survives a
/// crash.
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

/// Creates or replaces the file at `path` atomically.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = create(path)?;
    file.as_file_mut().write_all(bytes)?;
    commit(file, path)
}
