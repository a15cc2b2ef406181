//! Expands the files, folders and globs that a user names into a list of files, in a fixed order.
//!
//! A file is listed once, however many paths lead to it. The exception is an argument that is given
//! twice with the same spelling, which is read twice.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::filter::Filter;
use super::identity::Identity;
use super::input::Input;
use super::saved_dataset::{self, Saved};
use super::{bookkeeping, globs};
use crate::corpus::options::Options;
use crate::corpus::reports::Warning;
use crate::error::naming::Naming;
use crate::error::{Error, Result, refused};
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
    filter: Filter,
    /// How many files and folders the filter has left out.
    filtered: usize,
}

/// The paths that led to a file or folder that was already listed: the first one, and how many.
struct Repeats {
    first: PathBuf,
    count: usize,
}

/// Lists the files that `arguments` lead to. `-` stands for standard input.
pub(crate) fn list(
    arguments: &[impl AsRef<Path>],
    options: &Options,
    naming: Naming,
) -> Result<Listing> {
    let mut lister = Lister { filter: Filter::new(options, naming)?, ..Lister::default() };
    let mut given = HashMap::new();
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
    for glob in lister.filter.unmatched() {
        lister.warn(&glob, "this glob matches nothing among the inputs");
    }
    for list in
        saved_dataset::with_mixed_splits(lister.listing.inputs.iter().map(|input| &*input.path))
    {
        lister.warn(
            &list,
            "several splits of this data set are read together; name the folder of one",
        );
    }
    match arguments.first().filter(|_| lister.listing.inputs.is_empty()) {
        None => Ok(lister.listing),
        Some(first) if lister.filtered == 0 => Err(no_files(first.as_ref())),
        Some(first) => {
            let [include, exclude] = ["include", "exclude"].map(|name| naming.option(name));
            let problem = format!("{include} and {exclude} leave no files here; check their globs");
            Err(Error::Io(io::Error::new(io::ErrorKind::NotFound, problem)).in_file(first.as_ref()))
        }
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
    path.file_name().is_some_and(is_listed) || saved_dataset::is_bookkeeping(path)
}

/// Reading every split would put the test set into the training data.
fn check_one_split(folder: &Path, splits: &[String]) -> Result<()> {
    let [first, _, ..] = splits else { return Ok(()) };
    let example = folder.join(splits.iter().find(|name| *name == "train").unwrap_or(first));
    let problem = format!(
        "this data set has the splits {splits:?}; name the folder of one, such as {}",
        example.display()
    );
    Err(refused(problem).in_file(folder))
}

impl Lister {
    fn add_argument(&mut self, argument: &Path, is_alone: bool) -> Result<()> {
        let before = self.paths_taken() + self.filtered;
        if globs::is_glob(argument.as_os_str()) && !argument.exists() {
            // `data/**/*` matches a folder and also everything in it. Adding the folder adds its
            // contents, so the matches inside it are skipped.
            let mut last_folder: Option<PathBuf> = None;
            self.filter.enter(&globs::base_of(argument));
            for path in globs::matches(argument)? {
                if !last_folder.as_ref().is_some_and(|folder| path.starts_with(folder))
                    && self.takes(&path)
                {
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
            self.filter.enter(argument.parent().unwrap_or(argument));
            if !(is_alone && found.is_dir()) && self.filter.leaves_out(argument) {
                self.warn(
                    argument,
                    "this is named as an input, so it is read whatever the globs say",
                );
            }
            self.filter.enter(argument);
            self.add(argument.into(), &found, true)?;
        }
        if self.paths_taken() + self.filtered == before { Err(no_files(argument)) } else { Ok(()) }
    }

    fn paths_taken(&self) -> usize {
        self.listing.inputs.len() + self.repeats.as_ref().map_or(0, |repeats| repeats.count)
    }

    fn takes(&mut self, path: &Path) -> bool {
        let is_left_out = self.filter.leaves_out(path);
        self.filtered += usize::from(is_left_out);
        !is_left_out
    }

    fn add(&mut self, path: PathBuf, found: &Metadata, is_named: bool) -> Result<()> {
        interrupt::poll(STRETCH)?;
        if Identity::of(&path, found).is_some_and(|identity| !self.seen.insert(identity)) {
            self.repeats.get_or_insert(Repeats { first: path, count: 0 }).count += 1;
        } else if found.is_dir() {
            match saved_dataset::read(&path)? {
                None => self.add_folder(&path)?,
                Some(Saved::Files(names)) => drop(self.add_listed(&path, names)?),
                Some(Saved::Splits(names)) => {
                    check_one_split(&path, &self.add_listed(&path, names)?)?
                }
            }
        } else {
            self.listing.inputs.push(Input::new(path, found, is_named));
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let names = globs::names_in(folder).map_err(|cause| Error::Io(cause).in_file(folder))?;
        if names.iter().any(|name| name == bookkeeping::DELTA_LOG) {
            self.warn(folder, DELTA_WARNING);
        }
        for name in names.iter().filter(|name| !globs::is_hidden(name)) {
            let inner = folder.join(name);
            if self.takes(&inner) {
                let found = metadata(&inner)?;
                if (found.is_file() || found.is_dir()) && !is_bookkeeping(&inner, &found) {
                    self.add(inner, &found, false)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the `names` that a folder lists itself. Returns those that led to a file.
    fn add_listed(&mut self, folder: &Path, names: Vec<String>) -> Result<Vec<String>> {
        let mut used = Vec::new();
        for name in names {
            let (inner, before) = (folder.join(&name), self.paths_taken());
            if self.takes(&inner) {
                self.add(inner.clone(), &metadata(&inner)?, false)?;
            }
            used.extend((self.paths_taken() > before).then_some(name));
        }
        Ok(used)
    }

    fn warn(&mut self, path: &Path, message: &str) {
        self.listing.warnings.push(Warning { path: path.into(), message: message.into() });
    }
}
