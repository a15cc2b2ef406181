//! Tells a data set with a few scripts from a source tree with a few fixtures, by all of a folder's
//! files.

use std::collections::HashSet;
use std::path::Path;

use super::roles::FileRole;
use crate::corpus::inputs::Input;
use crate::corpus::inputs::extension::is_among;

/// A data set may come with this many scripts, however little data it has.
const FEW_SCRIPTS: usize = 8;

/// Code is a small part of a folder if the data is this many times its size.
const DATA_TO_CODE: u64 = 4;

const FOLDERS_OF_SCRIPTS: &str = "scripts script tools utils notebooks examples";

pub(super) struct Makeup<'a> {
    pub has_records: bool,
    pub is_source_tree: bool,
    has_few_scripts: bool,
    /// The folders with records in them, at any depth.
    above_records: HashSet<&'a Path>,
}

impl<'a> Makeup<'a> {
    pub fn of(root: &Path, files: &'a [Input], roles: &[FileRole]) -> Self {
        // An empty file tells nothing. It may be the one that the command's output is redirected to.
        let filled = files.iter().zip(roles).filter(|(file, _)| file.bytes != Some(0));
        let with = |wanted| filled.clone().filter(move |&(_, &role)| role == wanted);
        let bytes = |role| with(role).filter_map(|(file, _)| file.bytes).sum::<u64>();
        let (records, scripts) = (with(FileRole::Records).count(), with(FileRole::Code).count());
        let is_at_top = |(file, _): (&Input, _)| home_of(&file.path) == root;
        let is_source_tree = scripts > records
            && (scripts > FEW_SCRIPTS || !with(FileRole::Code).all(is_at_top))
            && DATA_TO_CODE * bytes(FileRole::Code)
                >= bytes(FileRole::Records) + bytes(FileRole::Text);
        let mut above_records = HashSet::new();
        for (file, _) in with(FileRole::Records) {
            file.path
                .ancestors()
                .skip(1)
                .take_while(|folder| above_records.insert(*folder))
                .for_each(drop);
        }
        let has_few_scripts = scripts <= FEW_SCRIPTS;
        Self { has_records: records > 0, is_source_tree, has_few_scripts, above_records }
    }

    /// A job that `needs_fields` can read no code, so to it even a source tree is a data set.
    pub fn is_data_set(&self, needs_fields: bool) -> bool {
        self.has_records && (needs_fields || !self.is_source_tree)
    }

    /// Whether this file of code serves a data set, and is not part of a corpus of code beside it.
    pub fn is_script(&self, code: &Path) -> bool {
        self.has_few_scripts || self.above_records.contains(home_of(code))
    }
}

/// The folder that a script belongs to: its own, or the one above a folder such as `scripts`.
fn home_of(script: &Path) -> &Path {
    let folder = script.parent().unwrap_or(script);
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    folder.parent().filter(|_| is_among(name, FOLDERS_OF_SCRIPTS)).unwrap_or(folder)
}
