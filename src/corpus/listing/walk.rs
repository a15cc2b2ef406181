//! Finds every file that one folder or glob leads to, apart from tools' bookkeeping.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::filter::Filter;
use super::{bookkeeping, expansion, saved_dataset};
use crate::corpus::inputs::{Identity, Input};
use crate::error::{Error, Result};
use crate::sys::interrupt::{self, STRETCH};

#[derive(Default)]
pub(super) struct Walk {
    pub files: Vec<Input>,
    /// The paths that led to a folder that was already walked.
    pub repeats: Vec<PathBuf>,
    /// Whether the filter has left anything out.
    pub has_filtered: bool,
    folders: HashSet<Identity>,
}

pub(super) fn metadata(path: &Path) -> Result<Metadata> {
    fs::metadata(path).map_err(|cause| Error::Io(cause).in_file(path))
}

pub(super) fn is_bookkeeping(path: &Path, found: &Metadata) -> bool {
    let is_listed =
        if found.is_dir() { bookkeeping::claims_folder } else { bookkeeping::claims_file };
    path.file_name().is_some_and(is_listed) || saved_dataset::is_bookkeeping(path)
}

impl Walk {
    pub fn of_folder(folder: &Path, found: &Metadata, filter: &mut Filter) -> Result<Self> {
        let mut walk = Self::default();
        filter.enter(folder);
        walk.add(folder.into(), found, filter).map(|()| walk)
    }

    pub fn of_glob(glob: &Path, filter: &mut Filter) -> Result<Self> {
        let mut walk = Self::default();
        filter.enter(&expansion::base_of(glob));
        // `data/**/*` matches a folder and also everything in it. Adding the folder adds its
        // contents, so the matches inside it are skipped.
        let mut last_folder: Option<PathBuf> = None;
        for path in expansion::matches(glob)? {
            if !last_folder.as_ref().is_some_and(|folder| path.starts_with(folder))
                && walk.takes(&path, filter)
            {
                let found = metadata(&path)?;
                last_folder = found.is_dir().then(|| path.clone());
                if !is_bookkeeping(&path, &found) {
                    walk.add(path, &found, filter)?;
                }
            }
        }
        Ok(walk)
    }

    fn takes(&mut self, path: &Path, filter: &mut Filter) -> bool {
        let is_left_out = filter.leaves_out(path);
        self.has_filtered |= is_left_out;
        !is_left_out
    }

    fn add(&mut self, path: PathBuf, found: &Metadata, filter: &mut Filter) -> Result<()> {
        interrupt::poll(STRETCH)?;
        if !found.is_dir() {
            self.files.push(Input::new(path, found, false));
        } else if Identity::of(&path, found).is_some_and(|folder| !self.folders.insert(folder)) {
            self.repeats.push(path);
        } else if let Some(names) = saved_dataset::contents(&path)? {
            for inner in names.iter().map(|name| path.join(name)) {
                if self.takes(&inner, filter) {
                    self.add(inner.clone(), &metadata(&inner)?, filter)?;
                }
            }
        } else {
            self.add_contents(&path, filter)?;
        }
        Ok(())
    }

    fn add_contents(&mut self, folder: &Path, filter: &mut Filter) -> Result<()> {
        let names =
            expansion::names_in(folder).map_err(|cause| Error::Io(cause).in_file(folder))?;
        for name in names.iter().filter(|name| !expansion::is_hidden(name)) {
            let inner = folder.join(name);
            if self.takes(&inner, filter) {
                let found = metadata(&inner)?;
                if (found.is_file() || found.is_dir()) && !is_bookkeeping(&inner, &found) {
                    self.add(inner, &found, filter)?;
                }
            }
        }
        Ok(())
    }
}
