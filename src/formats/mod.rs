//! Reads the tokenizer files of other libraries. Each format is recognized by the file's contents,
//! and has its own reader.

mod byte_level_vocab;
mod components;
pub mod file;
pub mod folder;
mod json;
pub mod known_encodings;
pub mod rank_file;
mod tekken;
mod tokenizer_json;
mod vocab_and_merges;

use std::path::Path;

use crate::definition::Definition;
use crate::definition::merges::Merges;
use crate::error::{Error, Result, invalid};
use file::without_bom;
use json::Object;

/// Detects the format of `contents`, and reads the tokenizer. `path` is used to find a companion
/// file, such as the `merges.txt` beside a `vocab.json`. The names `tokenizer.json` and
/// `merges.txt` also select their formats.
pub(crate) fn read(path: &Path, contents: &[u8]) -> Result<Definition> {
    let text = without_bom(contents).trim_ascii_start();
    if text.starts_with(b"{") || path.ends_with("tokenizer.json") {
        let root = Object::parse(contents)?;
        // A `vocab.json` may have tokens called "model" or "config". Their values are ids, so only
        // a value that is an object counts.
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
    let rules = known_encodings::recognize(&tokens).ok_or_else(|| {
        invalid(format!(
            "this rank file ({} tokens) is not one that corebpe knows, and a split pattern is \
             never guessed; give its pattern, or check that the file is complete",
            tokens.iter().count()
        ))
    })?;
    Definition::new(tokens, Merges::ByRank, rules)
}

/// A SentencePiece model is a protobuf that starts with its first piece. That piece is a control
/// token, such as `<unk>` or `[PAD]`.
fn is_sentencepiece(contents: &[u8]) -> bool {
    matches!(contents, [b'\n', _, b'\n', _, b'<' | b'[', ..])
}
