//! Decides which files of a data set only describe it.

use super::data_set::{DataSet, DataSetLayout};
use super::makeup::Makeup;
use super::roles::FileRole;
use crate::corpus::inputs::extension::Extension;

impl DataSet<'_> {
    /// Removes the members that describe the data by their very names, and returns how many.
    pub fn remove_descriptions(&mut self, makeup: &Makeup<'_>, needs_fields: bool) -> u64 {
        let has_data =
            self.members.iter().any(|&member| self.roles[member] != FileRole::Description);
        let is_data_set = self.has_card() && has_data || makeup.is_data_set(needs_fields);
        let (before, roles) = (self.members.len(), self.roles);
        self.members.retain(|&member| !is_data_set || roles[member] != FileRole::Description);
        (before - self.members.len()) as u64
    }

    /// Those of `members` that would be documents elsewhere, but here only serve the others.
    pub fn companions_among(
        &self,
        members: &[usize],
        makeup: &Makeup<'_>,
        needs_fields: bool,
    ) -> Vec<usize> {
        let with = |role| members.iter().filter(move |&&member| self.roles[member] == role);
        let size = |role| {
            let bytes = with(role).filter_map(|&member| self.files[member].bytes);
            (with(role).count(), bytes.sum::<u64>())
        };
        let (records, texts) = (size(FileRole::Records), size(FileRole::Text));
        let is_published = self.has_card() && records.0 + texts.0 > 0 && !makeup.is_source_tree;
        let is_data_set = makeup.is_data_set(needs_fields) && records.0 > 0;
        // `datasets` too reads only the most common kind of file.
        let is_all_in_records = is_published && records.0 >= texts.0 && records.1 >= texts.1;
        let is_companion = |&member: &usize| {
            let path = &self.files[member].path;
            match self.roles[member] {
                FileRole::Code => {
                    is_published || is_data_set && (needs_fields || makeup.is_script(path))
                }
                FileRole::Page => is_published || is_data_set && needs_fields,
                // A compressed file is data or a failed download, and the job must tell which.
                FileRole::Text => is_all_in_records && !Extension::of(path).is_compressed(),
                FileRole::Records | FileRole::Description | FileRole::Shard => false,
            }
        };
        members.iter().copied().filter(is_companion).collect()
    }

    fn has_card(&self) -> bool {
        matches!(self.layout, DataSetLayout::Card(_))
    }
}
