//! Steps that all readers share before parsing: loading a file, removing its byte order mark, and
//! detecting a bad download.

use std::fs;
use std::path::Path;

use crate::error::{Error, Result};

/// Passes the contents of a file to `read`, and names the file in any error.
pub(crate) fn with_file<T>(path: &Path, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    fs::read(path).map_err(Error::Io).and_then(|bytes| read(&bytes)).map_err(|e| e.in_file(path))
}

pub(crate) fn without_bom(file: &[u8]) -> &[u8] {
    file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file)
}

/// Detects the usual results of a bad download, such as an HTML page or a Git LFS pointer. Returns
/// the error message to show.
pub(crate) fn mistaken_file(file: &[u8]) -> Option<&'static str> {
    match file.trim_ascii_start() {
        [] => Some("the file is empty; download it again"),
        [b'<', ..] => Some("this is an HTML page, not a vocabulary; download the raw file"),
        [0x1f, 0x8b, ..] => Some("this file is compressed with gzip; unpack it first"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("this file is UTF-16; save it as UTF-8"),
        start if start.starts_with(b"version https://git-lfs") => {
            Some("this is a Git LFS pointer, not the file itself; run `git lfs pull`")
        }
        _ => None,
    }
}
