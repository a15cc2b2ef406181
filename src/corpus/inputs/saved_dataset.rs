//! The folders that `save_to_disk` writes, in Hugging Face's `datasets`.
//!
//! Such a folder lists its own files. It may also hold caches of later maps, which repeat its rows.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

const STATE: &str = "state.json";
const INFO: &str = "dataset_info.json";
const SPLITS: &str = "dataset_dict.json";

/// The names in a saved folder that hold its rows, in order.
pub(super) enum Saved {
    Files(Vec<String>),
    Splits(Vec<String>),
}

#[derive(Deserialize)]
struct State {
    _data_files: Vec<DataFile>,
    /// Old versions of `datasets` stored a selection of rows apart from the rows.
    _indices_data_files: Option<Vec<DataFile>>,
}

#[derive(Deserialize)]
struct DataFile {
    filename: String,
}

#[derive(Deserialize)]
struct Splits {
    splits: Vec<String>,
}

/// Returns `None` for any other kind of folder, which may well have a `state.json` of its own.
pub(super) fn read(folder: &Path) -> Result<Option<Saved>> {
    if let Some(Splits { splits }) = parsed(&folder.join(SPLITS)) {
        return Ok(Some(Saved::Splits(splits)));
    }
    let Some(state) = parsed::<State>(&folder.join(STATE)) else { return Ok(None) };
    if state._indices_data_files.is_some_and(|files| !files.is_empty()) {
        let problem = "this data set is a selection of its files' rows; load it and save it again";
        return Err(Error::Unsupported(problem.into()).in_file(folder));
    }
    Ok(Some(Saved::Files(state._data_files.into_iter().map(|file| file.filename).collect())))
}

/// Whether `file` is a description or a cache in a saved folder.
pub(super) fn is_bookkeeping(file: &Path) -> bool {
    let name = file.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let is_cache = name.starts_with("cache-") && name.ends_with(".arrow");
    (is_cache || [STATE, INFO, SPLITS].contains(&name))
        && matches!(read(&file.with_file_name("")), Ok(Some(_)))
}

/// The list of splits of each saved data set of which `files` hold more than one.
pub(super) fn with_mixed_splits<'a>(files: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let (mut first_splits, mut mixed) = (HashMap::new(), Vec::new());
    let tables = files.filter(|file| file.extension().is_some_and(|ending| ending == "arrow"));
    for (split, set) in tables.filter_map(|file| file.parent().zip(file.parent()?.parent())) {
        if *first_splits.entry(set).or_insert(split) != split && set.join(SPLITS).is_file() {
            mixed.push(set.join(SPLITS));
        }
    }
    mixed.dedup();
    mixed
}

fn parsed<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    serde_json::from_reader(BufReader::new(file)).ok()
}
