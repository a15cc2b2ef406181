//! The output that an earlier run has left in a folder: finding it, and removing nothing else.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::card;
use super::manifest::Manifest;
use crate::corpus::names::{self, MANIFEST, VALIDATION};
use crate::error::{Error, Result};
use crate::sys::atomic_file;

/// Reads the manifest of `folder`, if it has one. Fails if `manifest.json` is some other kind of file,
/// because such a file must never be replaced.
pub(super) fn manifest_in(folder: &Path) -> Result<Option<Manifest>> {
    let path = folder.join(MANIFEST);
    if path.symlink_metadata().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
        return Ok(None);
    }
    Manifest::read(folder).map(Some).map_err(|error| match error.root_cause() {
        Error::Io(_) => error,
        _ => {
            let problem = "this is not a manifest that this corebpe can read, so it will not be \
                           replaced; choose another folder, or remove it";
            Error::Conflict(problem.into()).in_file(&path)
        }
    })
}

/// Whether the subfolder `validation` holds a split of the job in `folder`, and not a job of its own.
/// Returns `None` if it has no manifest to say so.
pub(super) fn has_validation_split(folder: &Path) -> Option<bool> {
    Manifest::read(&folder.join(VALIDATION)).ok().map(|manifest| manifest.job.is_validation)
}

/// The manifests and shards in `folders`, with the manifests first.
pub(super) fn files_in(folders: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let manifests = folders.iter().map(|folder| folder.join(MANIFEST));
    let mut files = Vec::from_iter(manifests.filter(|path| path.symlink_metadata().is_ok()));
    for folder in folders {
        files.extend(names::shards_in(folder)?);
    }
    Ok(files)
}

/// Fails if `folder` has a file that [`remove`] would take, but that its manifest does not list.
pub(super) fn check_all_is_listed(folder: &Path) -> Result<()> {
    let Some(manifest) = manifest_in(folder)? else { return Ok(()) };
    let listed: HashSet<_> = manifest.files().map(|file| file.path.as_ref()).collect();
    let is_listed = |path: &&PathBuf| path.file_name().is_some_and(|name| listed.contains(name));
    names::shards_in(folder)?.iter().find(|path| !is_listed(path)).map_or(Ok(()), |stray| {
        let problem =
            "this is named as a shard is, but the manifest does not list it; move it away";
        Err(Error::Conflict(problem.into()).in_file(stray))
    })
}

/// Removes the output in `folders`. The manifests go first, so that a crash partway through leaves
/// nothing that looks like a finished job.
pub(super) fn remove(folders: &[PathBuf]) -> io::Result<()> {
    for path in files_in(folders)? {
        fs::remove_file(&path)?;
        if path.ends_with(MANIFEST) {
            atomic_file::sync_name(&path)?;
        }
    }
    card::remove(&folders[0])?;
    // This fails, as it should, for a subfolder that holds other files too.
    folders[1..].iter().for_each(|subfolder| drop(fs::remove_dir(subfolder)));
    Ok(())
}
