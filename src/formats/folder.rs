//! Finds the tokenizer's file in a model's folder.

use std::path::{Path, PathBuf};

use crate::error::{Result, invalid};

/// The files that may hold a model's tokenizer, in order of preference.
pub const FILES_OF_A_MODEL: &[&str] = &[
    "tokenizer.json",
    "tekken.json",
    "qwen.tiktoken",
    "vocab.json",
    "encoder.json",
    "tokenizer.model",
    "original/tokenizer.model",
];

/// If `path` is a model's folder, returns the tokenizer file in it. Otherwise returns `path`
/// itself.
pub(crate) fn locate(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    FILES_OF_A_MODEL.iter().map(|name| path.join(name)).find(|file| file.is_file()).ok_or_else(
        || {
            let names = FILES_OF_A_MODEL.join(", ");
            invalid(format!("this folder has none of {names}; name the tokenizer's file"))
                .in_file(path)
        },
    )
}
