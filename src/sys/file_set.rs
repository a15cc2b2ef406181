//! Replaces several files of a folder as one. At any moment, their names show all the old files or
//! all the new ones, to any program.
//!
//! No file system renames several files at once, but it does replace one link atomically. So:
//!
//! 1. A hidden folder gets the new files, copies of the old ones, and a link `current` to the copies.
//! 2. Each name becomes a link through `current`. That changes nothing that can be read.
//! 3. `current` is turned to the new files.
//! 4. Each name becomes a plain file again, or is removed.
//!
//! Where there are no links, as on Windows, the old files are removed in place of steps 2 and 3. A
//! reader may then find no set for a moment, but never a mixed one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::atomic_file::sync_name;

/// Starts the name of the hidden folder.
const STAGE: &str = ".corebpe-replacing-";

/// Whether `path` counts as a file. A link that leads nowhere does, since it is most likely a download
/// that failed. But a link of this module leads nowhere if its file is not in the current set.
pub(crate) fn exists(path: &Path) -> bool {
    let is_ours = |target: PathBuf| target.to_string_lossy().contains(STAGE);
    path.is_file() || fs::read_link(path).is_ok_and(|target| !is_ours(target))
}

/// Keeps other calls of this function waiting until the result is dropped, if the file system can.
pub(crate) fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

/// Replaces the files named `old` with `new`. The first of `old` and the last of `new` must be the
/// file without which a reader sees no set. The caller must hold the [`lock`].
pub(crate) fn replace(folder: &Path, old: &[String], new: &[(&str, String)]) -> io::Result<()> {
    let made = tempfile::Builder::new().prefix(STAGE).make_in(folder, |path| fs::create_dir(path));
    let stage = made?.into_temp_path().keep()?;
    if let Err(cause) = fill(&stage, folder, old, new) {
        drop(fs::remove_dir_all(&stage));
        return Err(cause);
    }
    let is_new = |name: &str| new.iter().any(|file| file.0 == name);
    let only_new = new.iter().map(|file| file.0).filter(|name| !old.iter().any(|old| old == name));
    let mut to_remove = Vec::from_iter(old.iter().map(String::as_str));
    if link(&stage, Path::new("old"), &stage.join("current")).is_ok() {
        for name in old.iter().map(String::as_str).chain(only_new) {
            let mut target = PathBuf::from_iter(name.matches('/').map(|_| ".."));
            target.extend([
                stage.file_name().unwrap_or_default(),
                "current".as_ref(),
                name.as_ref(),
            ]);
            link(&stage, &target, &folder.join(name))?;
        }
        link(&stage, Path::new("new"), &stage.join("current"))?;
        to_remove.retain(|name| !is_new(name));
    }
    to_remove.iter().try_for_each(|name| fs::remove_file(folder.join(name)))?;
    for (name, _) in new {
        let path = folder.join(name);
        fs::rename(stage.join("new").join(name), &path).and_then(|()| sync_name(&path))?;
    }
    remove_stages(folder)
}

fn fill(stage: &Path, folder: &Path, old: &[String], new: &[(&str, String)]) -> io::Result<()> {
    let write = |side: &str, name: &str, contents: &[u8]| {
        let path = stage.join(side).join(name);
        fs::create_dir_all(path.parent().unwrap_or(stage))?;
        let mut file = File::create_new(&path)?;
        file.write_all(contents).and_then(|()| file.sync_all()).and_then(|()| sync_name(&path))
    };
    for name in old.iter().filter(|name| folder.join(name).is_file()) {
        write("old", name, &fs::read(folder.join(name))?)?;
    }
    new.iter().try_for_each(|(name, contents)| write("new", name, contents.as_bytes()))
}

/// Makes `path` a link to `target` atomically, whatever is there.
#[cfg(unix)]
fn link(stage: &Path, target: &Path, path: &Path) -> io::Result<()> {
    let made = stage.join("link");
    std::os::unix::fs::symlink(target, &made)?;
    fs::rename(made, path).and_then(|()| sync_name(path))
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Removes the hidden folder, and those of calls that were killed, with the links that they left. A
/// folder stays while a link still leads into it.
fn remove_stages(folder: &Path) -> io::Result<()> {
    let list =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path());
    let paths = Vec::from_iter(list(folder));
    let nested = Vec::from_iter(paths.iter().flat_map(|path| list(path)));
    for path in paths.iter().chain(&nested).filter(|path| path.is_symlink() && !exists(path)) {
        fs::remove_file(path)?;
    }
    let targets = Vec::from_iter(paths.iter().flat_map(fs::read_link));
    for path in &paths {
        let name = path.file_name().unwrap_or_default();
        let is_used = targets.iter().any(|target| target.starts_with(name));
        if name.to_string_lossy().starts_with(STAGE) && !is_used {
            fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}
