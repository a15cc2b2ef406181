//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Temporary files end with this, so that those left by a killed process can be recognized.
pub(crate) const SUFFIX: &str = ".partial";

/// A hidden temporary file beside `path`. It is removed if it is dropped before [`commit`].
pub(crate) fn create(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let prefix = format!(".{}.", path.file_name().unwrap_or_default().display());
    // Opening it here gives it the permissions of any new file, where tempfile's are private.
    tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(SUFFIX)
        .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))
}

/// Puts `file` on the disk, and then in the place of `path`.
pub(crate) fn commit(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = create(path)?;
    file.as_file_mut().write_all(bytes)?;
    commit(file, path)
}
