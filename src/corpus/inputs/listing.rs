//! Expands the files, folders and globs that a user names into a list of files, in a fixed order.
//!
//! A file is listed once, however many paths lead to it. The exception is an argument that is given
//! twice with the same spelling, which is read twice.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::identity::Identity;
use super::input::Input;
use super::{bookkeeping, globs};
use crate::corpus::reports::Warning;
use crate::error::{Error, Result};
use crate::sys::interrupt::{self, STRETCH};

const DELTA_WARNING: &str = "this is a Delta table, and all its files are read, even those of \
    earlier versions; if rows were ever changed or deleted, run VACUUM on it first";

#[derive(Default)]
pub(crate) struct Listing {
    pub inputs: Vec<Input>,
    pub warnings: Vec<Warning>,
}

#[derive(Default)]
struct Lister {
    listing: Listing,
    seen: HashSet<Identity>,
    repeats: Option<Repeats>,
}

/// The paths that led to a file or folder that was already listed: the first one, and how many.
struct Repeats {
    first: PathBuf,
    count: usize,
}

/// Lists the files that `arguments` lead to. `-` stands for standard input.
pub(crate) fn list(arguments: &[impl AsRef<Path>]) -> Result<Listing> {
    let (mut lister, mut given) = (Lister::default(), HashMap::new());
    for argument in arguments.iter().map(AsRef::as_ref) {
        let inputs = &mut lister.listing.inputs;
        let first = inputs.len();
        if argument == Path::new("-") {
            inputs.push(Input::stdin());
        } else if let Some(earlier) = given.get(argument.as_os_str()).cloned() {
            inputs.extend_from_within(earlier);
            lister.warn(argument, "this input is named twice, so it is read twice");
        } else {
            lister.add_argument(argument, arguments.len() == 1)?;
            given.insert(argument.as_os_str(), first..lister.listing.inputs.len());
        }
    }
    if let Some(Repeats { first, count }) = lister.repeats.take() {
        let others = if count > 1 { format!(", as are {} more", count - 1) } else { String::new() };
        lister.warn(&first, &format!("this is listed already, and is read only once{others}"));
    }
    match arguments.first() {
        Some(first) if lister.listing.inputs.is_empty() => Err(no_files(first.as_ref())),
        _ => Ok(lister.listing),
    }
}

fn no_files(path: &Path) -> Error {
    let nothing = io::Error::new(io::ErrorKind::NotFound, "no files here; check the path");
    Error::Io(nothing).in_file(path)
}

fn metadata(path: &Path) -> Result<Metadata> {
    fs::metadata(path).map_err(|cause| Error::Io(cause).in_file(path))
}

fn is_bookkeeping(path: &Path, found: &Metadata) -> bool {
    let is_listed =
        if found.is_dir() { bookkeeping::claims_folder } else { bookkeeping::claims_file };
    path.file_name().is_some_and(is_listed)
}

impl Lister {
    fn add_argument(&mut self, argument: &Path, is_alone: bool) -> Result<()> {
        let before = self.paths_taken();
        if globs::is_glob(argument.as_os_str()) && !argument.exists() {
            // `data/**/*` matches a folder and also everything in it. Adding the folder adds its
            // contents, so the matches inside it are skipped.
            let mut last_folder: Option<PathBuf> = None;
            for path in globs::matches(argument)? {
                if !last_folder.as_ref().is_some_and(|folder| path.starts_with(folder)) {
                    let found = metadata(&path)?;
                    last_folder = found.is_dir().then(|| path.clone());
                    if !is_bookkeeping(&path, &found) {
                        self.add(path, &found, false)?;
                    }
                }
            }
        } else {
            let found = metadata(argument)?;
            // When a shell expands `data/*`, files such as `_SUCCESS` arrive as arguments too.
            if !is_alone && is_bookkeeping(argument, &found) {
                self.warn(argument, "this is a tool's bookkeeping, and is passed over");
                return Ok(());
            }
            self.add(argument.into(), &found, true)?;
        }
        if self.paths_taken() == before { Err(no_files(argument)) } else { Ok(()) }
    }

    fn paths_taken(&self) -> usize {
        self.listing.inputs.len() + self.repeats.as_ref().map_or(0, |repeats| repeats.count)
    }

    fn add(&mut self, path: PathBuf, found: &Metadata, is_named: bool) -> Result<()> {
        interrupt::poll(STRETCH)?;
        if Identity::of(&path, found).is_some_and(|identity| !self.seen.insert(identity)) {
            self.repeats.get_or_insert(Repeats { first: path, count: 0 }).count += 1;
        } else if found.is_dir() {
            let names = globs::names_in(&path).map_err(|cause| Error::Io(cause).in_file(&path))?;
            if names.iter().any(|name| name == bookkeeping::DELTA_LOG) {
                self.warn(&path, DELTA_WARNING);
            }
            for name in names.iter().filter(|name| !globs::is_hidden(name)) {
                let inner = path.join(name);
                let found = metadata(&inner)?;
                if (found.is_file() || found.is_dir()) && !is_bookkeeping(&inner, &found) {
                    self.add(inner, &found, false)?;
                }
            }
        } else {
            self.listing.inputs.push(Input::new(path, found, is_named));
        }
        Ok(())
    }

    fn warn(&mut self, path: &Path, message: &str) {
        self.listing.warnings.push(Warning { path: path.into(), message: message.into() });
    }
}
