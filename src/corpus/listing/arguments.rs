//! Goes through a job's arguments, and makes one list of their files, in a fixed order.
//!
//! A file is listed once, however many paths lead to it. The exception is an argument that is given
//! twice with the same spelling, which is read twice.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::filter::Filter;
use super::selection::Selector;
use super::walk::{Walk, is_bookkeeping, metadata};
use super::{expansion, versions};
use crate::corpus::inputs::{Identity, Input};
use crate::corpus::options::Options;
use crate::corpus::reports::{LeftOut, Warning};
use crate::error::naming::Naming;
use crate::error::{Error, Result};
use crate::sys::paths::refuse_url;

pub(crate) struct Listing {
    pub inputs: Vec<Input>,
    /// Whether any input is known to be a table or JSON.
    pub has_records: bool,
    pub left_out: LeftOut,
    pub warnings: Vec<Warning>,
}

struct Lister<'a> {
    inputs: Vec<Input>,
    warnings: Vec<Warning>,
    seen: HashSet<Identity>,
    /// The paths that led to a file or folder that was already listed.
    repeats: Vec<PathBuf>,
    filter: Filter,
    /// Whether the filter has left anything out.
    has_filtered: bool,
    selector: Selector<'a>,
}

/// Lists the files that `arguments` lead to. `-` stands for standard input.
pub(crate) fn list(
    arguments: &[impl AsRef<Path>],
    options: &Options,
    naming: Naming,
) -> Result<Listing> {
    let mut lister = Lister {
        inputs: Vec::new(),
        warnings: Vec::new(),
        seen: HashSet::new(),
        repeats: Vec::new(),
        filter: Filter::new(options, naming)?,
        has_filtered: false,
        selector: Selector::new(options, naming),
    };
    let mut given = HashMap::new();
    for argument in arguments.iter().map(AsRef::as_ref) {
        let first = lister.inputs.len();
        if argument == Path::new("-") {
            lister.inputs.push(Input::stdin());
        } else if let Some(earlier) = given.get(argument.as_os_str()).cloned() {
            lister.inputs.extend_from_within(earlier);
            lister.warn(argument, "this input is named twice, so it is read twice");
        } else {
            lister.add_argument(argument, arguments.len() == 1)?;
            given.insert(argument.as_os_str(), first..lister.inputs.len());
        }
    }
    if let [first, others @ ..] = &std::mem::take(&mut lister.repeats)[..] {
        let more =
            if others.is_empty() { "".into() } else { format!(", as are {} more", others.len()) };
        lister.warn(first, &format!("this is listed already, and is read only once{more}"));
    }
    for glob in lister.filter.unmatched() {
        lister.warn(&glob, "this glob matches nothing among the inputs");
    }
    let Lister { inputs, warnings, has_filtered, selector, .. } = lister;
    match arguments.first().map(AsRef::as_ref).filter(|_| inputs.is_empty()) {
        None => {
            let (has_records, left_out) = selector.finish(&inputs)?;
            Ok(Listing { inputs, has_records, left_out, warnings })
        }
        Some(first) if has_filtered => {
            let [include, exclude] = ["include", "exclude"].map(|name| naming.option(name));
            Err(not_found(
                first,
                format!("{include} and {exclude} leave no files here; check their globs"),
            ))
        }
        Some(first) => Err(no_files(first)),
    }
}

fn not_found(path: &Path, problem: String) -> Error {
    Error::Io(io::Error::new(io::ErrorKind::NotFound, problem)).in_file(path)
}

fn no_files(path: &Path) -> Error {
    not_found(path, "no files here; check the path".into())
}

impl Lister<'_> {
    fn add_argument(&mut self, argument: &Path, is_alone: bool) -> Result<()> {
        if !argument.exists() {
            refuse_url(argument)?;
            if expansion::is_glob(argument.as_os_str()) {
                let walk = Walk::of_glob(argument, &mut self.filter)?;
                return self.add_walk(argument, &expansion::base_of(argument), walk);
            }
        }
        let found = metadata(argument)?;
        // When a shell expands `data/*`, files such as `_SUCCESS` arrive as arguments too.
        if !is_alone && is_bookkeeping(argument, &found) {
            versions::refuse_log_among_files(argument)?;
            self.warn(argument, "this is a tool's bookkeeping, and is passed over");
            return Ok(());
        }
        self.filter.enter(argument.parent().unwrap_or(argument));
        if !(is_alone && found.is_dir()) && self.filter.leaves_out(argument) {
            self.warn(argument, "this is named as an input, so it is read whatever the globs say");
        }
        if found.is_dir() {
            let walk = Walk::of_folder(argument, &found, &mut self.filter)?;
            return self.add_walk(argument, argument, walk);
        }
        self.add_file(Input::new(argument.into(), &found, true));
        Ok(())
    }

    /// `root` is the folder in which the walk began.
    fn add_walk(&mut self, argument: &Path, root: &Path, walk: Walk) -> Result<()> {
        let Walk { files, repeats, has_filtered, .. } = walk;
        self.has_filtered |= has_filtered;
        self.repeats.extend(repeats);
        if files.is_empty() && !has_filtered {
            return Err(no_files(argument));
        }
        // Repeats go only now. In the Hub's cache, equal files of two splits are links to one.
        self.selector.select(root, files)?.into_iter().for_each(|file| self.add_file(file));
        Ok(())
    }

    fn add_file(&mut self, file: Input) {
        match file.identity.clone().is_none_or(|identity| self.seen.insert(identity)) {
            true => self.inputs.push(file),
            false => self.repeats.push(file.path),
        }
    }

    fn warn(&mut self, path: &Path, message: &str) {
        self.warnings.push(Warning { path: path.into(), message: message.into() });
    }
}
