//! The names of files that tools leave beside data, and that are not documents.
//!
//! Hadoop ignores every name that starts with `_`. That rule would lose real documents, such as
//! `__init__.py` and `_index.md`, so the names are listed one by one.

use std::ffi::OsStr;

/// The log of a Delta table, which says which of the files beside it are current.
pub(super) const DELTA_LOG: &str = "_delta_log";

const FILES: [&str; 7] = [
    "_SUCCESS",
    "_SUCCESS.crc",
    "_FAILED",
    "_metadata",
    "_common_metadata",
    "Thumbs.db",
    "desktop.ini",
];

/// Databricks adds a transaction number to each of these, as in `_started_123`.
const NUMBERED_FILES: [&str; 3] = ["_started_", "_committed_", "_committed_vacuum"];

/// The suffix of the file that Hadoop writes to represent a folder in an object store.
const FOLDER_MARKER: &str = "_$folder$";

const FOLDERS: [&str; 7] = [
    "_temporary",
    "_spark_metadata",
    "_impala_insert_staging",
    DELTA_LOG,
    "_change_data",
    "_symlink_format_manifest",
    "__MACOSX",
];

pub(super) fn claims_file(name: &OsStr) -> bool {
    let name = name.to_str().unwrap_or_default();
    let is_number = |rest: &str| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit());
    FILES.contains(&name)
        || name.ends_with(FOLDER_MARKER)
        || NUMBERED_FILES.iter().any(|start| name.strip_prefix(start).is_some_and(is_number))
}

pub(super) fn claims_folder(name: &OsStr) -> bool {
    FOLDERS.iter().any(|folder| name == *folder)
}
