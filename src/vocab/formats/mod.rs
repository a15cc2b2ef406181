//! Other people's files. Each is told by its contents, and has a reader of its own.

mod json;
mod lettered;
mod pipeline;
pub(crate) mod rank_file;
mod tekken;
mod tokenizer_json;
mod vocab_and_merges;

use std::fs;
use std::path::{Path, PathBuf};

use json::Object;

use super::{Definition, Merges, known};
use crate::error::{Error, Result, invalid};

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

/// Passes the contents of a file to `read`, and names the file in any error.
pub(crate) fn with_file<T>(path: &Path, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    fs::read(path).map_err(Error::Io).and_then(|bytes| read(&bytes)).map_err(|e| e.in_file(path))
}

/// The tokenizer that `contents` describe. `path` says where to look for a file that goes with it.
pub(crate) fn read(path: &Path, contents: &[u8]) -> Result<Definition> {
    let text = rank_file::without_bom(contents).trim_ascii_start();
    if text.starts_with(b"{") || path.ends_with("tokenizer.json") {
        let root = Object::parse(contents)?;
        // A plain vocabulary may well have these words among its tokens, but as numbers.
        let has = |key| root.get(key).is_some_and(|value| value.is_object());
        return match root.get("!") {
            _ if has("model") => tokenizer_json::read(&root),
            _ if has("config") => tekken::read(&root),
            Some(_) => vocab_and_merges::from_vocab(path, &root),
            None => Err(invalid(
                "this JSON has no `model` object, no `config` object and no byte-level tokens; \
                 name the model's tokenizer.json, or its folder",
            )),
        };
    }
    if text.starts_with(b"#version") || path.ends_with("merges.txt") {
        return vocab_and_merges::from_merges(path);
    }
    if is_sentencepiece(contents) {
        return Err(Error::Unsupported(
            "this is a SentencePiece model, not a byte-level BPE; use the sentencepiece library"
                .into(),
        ));
    }
    read_known_ranks(contents)
}

pub(crate) fn read_tokenizer_json(contents: &[u8]) -> Result<Definition> {
    tokenizer_json::read(&Object::parse(contents)?)
}

pub(crate) fn read_known_ranks(contents: &[u8]) -> Result<Definition> {
    let tokens = rank_file::read(contents)?;
    let rules = known::recognize(&tokens).ok_or_else(|| {
        invalid(format!(
            "this rank file ({} tokens) is not one that corebpe knows, and a split pattern is \
             never guessed; give its pattern, or check that the file is complete",
            tokens.iter().count()
        ))
    })?;
    Definition::new(tokens, Merges::ByRank, rules)
}

/// Such a file is a protobuf that opens with its first piece, which is a control token.
fn is_sentencepiece(contents: &[u8]) -> bool {
    matches!(contents, [b'\n', _, b'\n', _, b'<' | b'[', ..])
}
