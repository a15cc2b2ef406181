//! Tells a data set's splits from words that merely occur in the names of texts and source code.

use super::data_set::DataSet;
use super::makeup::Makeup;
use super::roles::FileRole;
use super::split_names::{self, TRAIN};
use super::splits::Splits;

/// Whether the words for splits in a folder's names are there by chance, as in a source tree's `test`
/// or an essay on a night train.
pub(super) fn is_chance(splits: &Splits, set: &DataSet<'_>, makeup: &Makeup<'_>) -> bool {
    let DataSet { files, roles, .. } = set;
    let splits_with = |is_meant: &dyn Fn(usize) -> bool| {
        let named =
            splits.named.iter().filter(|(_, members)| members.iter().any(|&at| is_meant(at)));
        Vec::from_iter(named.map(|(name, _)| name.as_str()))
    };
    let is_just_the_word = |at: usize| {
        let stem = files[at].path.file_prefix().and_then(|stem| stem.to_str());
        roles[at] == FileRole::Text && stem.and_then(split_names::of_word).is_some()
    };
    let sure = splits_with(&|at| roles[at] == FileRole::Records || is_just_the_word(at));
    if sure.len() > 1 && sure.contains(&TRAIN) {
        return false;
    } else if makeup.is_source_tree {
        return true;
    }
    let of_data = |members: &[usize]| {
        let data = members.iter().filter(|&&at| roles[at].is_data());
        (data.clone().count(), data.filter_map(|&at| files[at].bytes).sum::<u64>())
    };
    let in_splits = of_data(&Vec::from_iter(splits.named.values().flatten().copied()));
    let others = of_data(&splits.loose);
    let is_most = in_splits.0 > 0 && (in_splits.0 >= others.0 || in_splits.1 >= others.1);
    let has_records = !splits_with(&|at| roles[at] == FileRole::Records).is_empty();
    !(has_records || is_most && (splits.named.len() > 1 || splits.loose.is_empty()))
}
