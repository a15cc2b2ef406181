//! Narrows the files of each folder or glob to those that hold the job's documents.

use std::path::{Path, PathBuf};

use super::data_set::{self, DataSet, Layout};
use super::makeup::Makeup;
use super::roles::{Role, Roles};
use super::split_names::{self, TRAIN};
use super::splits::{ALL, Splits};
use super::versions;
use crate::corpus::inputs::Input;
use crate::corpus::options::Options;
use crate::corpus::reports::LeftOut;
use crate::error::naming::Naming;
use crate::error::{Result, refused};

pub(super) struct Selector<'a> {
    options: &'a Options,
    naming: Naming,
    roles: Roles<'a>,
    left_out: LeftOut,
    has_records: bool,
    has_configs: bool,
    /// The first data set that was read as one of the usual splits, and that split.
    first_split: Option<(PathBuf, &'static str)>,
}

impl<'a> Selector<'a> {
    pub fn new(options: &'a Options, naming: Naming) -> Self {
        Self {
            options,
            naming,
            roles: Roles::new(options),
            left_out: LeftOut::default(),
            has_records: false,
            has_configs: false,
            first_split: None,
        }
    }

    /// `files` are all those that were found in `root`. Their order is kept.
    pub fn select(&mut self, root: &Path, mut files: Vec<Input>) -> Result<Vec<Input>> {
        let (found, describing) = (files.len() as u64, self.left_out.describing);
        versions::keep_live(root, &mut files)?;
        let mut roles = Vec::from_iter(files.iter().map(|file| self.roles.of(file)));
        // Beside data, shards may be the job's own. They are dropped once the output is known, and
        // must decide nothing here, or a resumed job would have other inputs.
        if !roles.iter().any(|role| !matches!(role, Role::Shard | Role::Description)) {
            roles
                .iter_mut()
                .filter(|role| **role == Role::Shard)
                .for_each(|role| *role = Role::Records);
        }
        let mut is_read = Vec::from_iter(roles.iter().map(|role| *role == Role::Shard));
        let makeup = Makeup::of(root, &files, &roles);
        self.has_records |= makeup.has_records;
        for mut set in data_set::find_all(root, &files, &roles)? {
            set.members.retain(|&member| roles[member] != Role::Shard);
            self.leave_out_descriptions(&mut set, &makeup, &files, &roles);
            let chosen = self.choose(&set, &makeup, &files, &roles);
            let folder =
                if set.folder.as_os_str().is_empty() { Path::new(".") } else { &set.folder };
            chosen
                .map_err(|error| error.in_file(folder))?
                .into_iter()
                .for_each(|at| is_read[at] = true);
        }
        let mut is_read = is_read.into_iter();
        files.retain(|_| is_read.next() == Some(true));
        self.left_out.not_chosen +=
            found - files.len() as u64 - (self.left_out.describing - describing);
        Ok(files)
    }

    fn leave_out_descriptions(
        &mut self,
        set: &mut DataSet<'_>,
        makeup: &Makeup<'_>,
        files: &[Input],
        roles: &[Role],
    ) {
        let has = |wanted| set.members.iter().any(|&member| roles[member] == wanted);
        let has_card =
            matches!(set.layout, Layout::Card(_)) && (has(Role::Records) || has(Role::Text));
        let needs_fields = self.options.needs_fields();
        if !(has_card || makeup.has_records && (needs_fields || !makeup.is_source_tree)) {
            return;
        }
        let is_all_in_records = has_card && has(Role::Records);
        let before = set.members.len();
        set.members.retain(|&member| match roles[member] {
            Role::Description => false,
            Role::Code => !(has_card || needs_fields || makeup.is_script(&files[member].path)),
            Role::Page => !(has_card || needs_fields),
            Role::Text => !is_all_in_records,
            Role::Records | Role::Shard => true,
        });
        self.left_out.describing += (before - set.members.len()) as u64;
    }

    /// The members of `set` that are in the configuration and the split to read.
    fn choose(
        &mut self,
        set: &DataSet<'_>,
        makeup: &Makeup<'_>,
        files: &[Input],
        roles: &[Role],
    ) -> Result<Vec<usize>> {
        if set.members.is_empty() {
            return Ok(Vec::new());
        }
        let (config, wanted) = (self.options.config.as_deref(), self.options.split.as_deref());
        let of_config = set.splits_of_config(config, self.naming)?;
        self.has_configs |= of_config.is_some();
        let is_stated = wanted.is_some() || !matches!(set.layout, Layout::Unstated);
        let splits = of_config.unwrap_or_else(|| set.splits());
        if !is_stated && is_chance(&splits, makeup, files, roles) {
            return Ok(set.members.clone());
        }
        let (split, chosen) = splits.choose(wanted, files, self.naming)?;
        if let Some(split) = split.and_then(split_names::of_name) {
            self.check_same_split(&set.folder, split)?;
        }
        Ok(chosen)
    }

    /// A shell makes `set/test set/train` of `set/*`, and each of those has only one split.
    fn check_same_split(&mut self, folder: &Path, split: &'static str) -> Result<()> {
        let (first_folder, first) = self.first_split.get_or_insert_with(|| (folder.into(), split));
        if *first == split {
            return Ok(());
        }
        Err(refused(format!(
            "this is a {split} split, and {} is a {first} split; name one, or read both with {}",
            first_folder.display(),
            self.naming.value("split", ALL)
        )))
    }

    /// Checks that the options had something to choose from. Returns whether any of the job's `inputs`
    /// has records, and what was left out.
    pub fn finish(mut self, inputs: &[Input]) -> Result<(bool, LeftOut)> {
        if self.options.config.is_some() && !self.has_configs {
            let config = self.naming.option("config");
            return Err(refused(format!(
                "no input is a folder whose card has configs; name the folder with the README.md, \
                 or drop {config}"
            )));
        }
        let mut named = inputs.iter().filter(|input| input.is_named);
        if let Some(wanted) = self.options.split.as_deref().and_then(split_names::of_word) {
            let split_of = |input: &Input| split_names::of_name(input.path.file_name()?);
            let other = named.clone().find(|input| split_of(input).is_some_and(|it| it != wanted));
            let is_mixed = named.clone().any(|input| split_of(input) == Some(wanted));
            if let Some(other) = other.filter(|_| is_mixed) {
                let problem = format!(
                    "{} chooses among the files of a folder, and this file of another split is \
                     named by itself; name the folder, or put the glob in quotes",
                    self.naming.option("split")
                );
                return Err(refused(problem).in_file(&other.path));
            }
        }
        let has_records =
            self.has_records || named.any(|input| self.roles.of(input) == Role::Records);
        Ok((has_records, self.left_out))
    }
}

/// Whether the words for splits in a folder's names are there by chance, as in a source tree's `test`
/// or an essay on a night train. Among records, they never are.
fn is_chance(splits: &Splits, makeup: &Makeup<'_>, files: &[Input], roles: &[Role]) -> bool {
    let has_records = |members: &[usize]| members.iter().any(|&at| roles[at] == Role::Records);
    let of_records =
        Vec::from_iter(splits.named.iter().filter(|(_, members)| has_records(members)));
    if makeup.is_source_tree {
        return of_records.len() < 2 || of_records.iter().all(|(name, _)| *name != TRAIN);
    }
    let in_splits = Vec::from_iter(splits.named.values().flatten().copied());
    let bytes = |members: &[usize]| members.iter().filter_map(|&at| files[at].bytes).sum::<u64>();
    let others = Vec::from_iter(splits.loose.iter().copied().filter(|&at| roles[at].is_data()));
    let is_most = in_splits.len() >= others.len() || bytes(&in_splits) >= bytes(&others);
    of_records.is_empty() && !(splits.loose.is_empty() || splits.named.len() > 1 && is_most)
}
