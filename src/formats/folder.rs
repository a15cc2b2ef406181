//! Finds the tokenizer's file in a model's folder.

use std::path::{Path, PathBuf};

use crate::error::{Result, invalid};

/// The files that a model's tokenizer may be in, in the order in which they are looked for.
pub const FILES_OF_A_MODEL: &[&str] = &[
    "tokenizer.json",
    "tekken.json",
    "qwen.tiktoken",
    "vocab.json",
    "encoder.json",
    "tokenizer.model",
    "original/tokenizer.model",
];

/// `path` itself, or if it is a model's folder, the file in it to read.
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
