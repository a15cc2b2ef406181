//! From the files, folders and globs that a user names, to a list of files in a fixed order.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::refused;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct Input {
    pub path: PathBuf,
    /// `None` for standard input or a pipe, which can be read only once.
    pub bytes: Option<u64>,
    pub modified: Option<SystemTime>,
}

impl Input {
    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let bytes = metadata.is_file().then_some(metadata.len());
        Self { path, bytes, modified: bytes.and(metadata.modified().ok()) }
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// What to call it in a message.
    pub fn name(&self) -> &Path {
        if self.is_stdin() { Path::new("<stdin>") } else { &self.path }
    }
}

/// The files of `paths`, where `-` is standard input. Folders and globs pass over hidden names.
pub(super) fn expand(paths: &[impl AsRef<Path>]) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let known = inputs.len();
        match path.to_str() {
            Some("-") => inputs.push(Input { path: path.into(), bytes: None, modified: None }),
            Some(pattern) if pattern.contains(['*', '?', '[']) && !path.exists() => {
                add_matches(pattern, &mut inputs)?;
            }
            _ => add(path, &mut inputs)?,
        }
        if inputs.len() == known {
            let nothing = io::Error::new(io::ErrorKind::NotFound, "no files here; check the path");
            return Err(Error::Io(nothing).in_file(path));
        }
    }
    Ok(inputs)
}

fn add_matches(pattern: &str, inputs: &mut Vec<Input>) -> Result<()> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(pattern, options).map_err(|cause| {
        refused(format!("{pattern:?} is neither a file nor a valid glob: {cause}"))
    })?;
    // `data/**/*` matches a folder and then each thing in it, which must not be read twice.
    let mut last_folder: Option<PathBuf> = None;
    for found in matches {
        let found = found
            .map_err(|failed| Error::Io(failed.error().kind().into()).in_file(failed.path()))?;
        if !last_folder.as_ref().is_some_and(|folder| found.starts_with(folder)) {
            add(&found, inputs)?;
            last_folder = found.is_dir().then_some(found).or(last_folder);
        }
    }
    Ok(())
}

fn add(path: &Path, inputs: &mut Vec<Input>) -> Result<()> {
    let metadata = |path| fs::metadata(path).map_err(|cause| Error::Io(cause).in_file(path));
    let named = metadata(path)?;
    if !named.is_dir() {
        inputs.push(Input::new(path.into(), &named));
        return Ok(());
    }
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let is_shown = |name: &std::ffi::OsStr| !name.as_encoded_bytes().starts_with(b".");
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || is_shown(entry.file_name())) {
        let entry = entry.map_err(|cause| Error::Io(io::Error::other(cause.to_string())))?;
        if entry.file_type().is_file() {
            let metadata = fs::metadata(entry.path());
            let metadata = metadata.map_err(|cause| Error::Io(cause).in_file(entry.path()))?;
            inputs.push(Input::new(entry.into_path(), &metadata));
        }
    }
    Ok(())
}
