//! Checks that a path is meant for the local file system.

use std::path::Path;

use crate::error::{Result, refused};

/// Fails if `path` is a URL, which the system would take for a folder with a name such as `s3:`.
pub(crate) fn refuse_url(path: &Path) -> Result<()> {
    let text = path.to_string_lossy();
    // Python's `Path` makes one slash of the two. A single letter is a drive on Windows.
    let is_scheme = |scheme: &str| {
        scheme.len() > 1
            && scheme.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
    };
    if !text.split_once(":/").is_some_and(|(scheme, _)| is_scheme(scheme)) {
        return Ok(());
    }
    let problem = "this is a URL, and only local paths are read and written; copy the files, or \
                   mount the store";
    Err(refused(problem).in_file(path))
}
