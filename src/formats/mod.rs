//! Other people's files. Each is told by its contents, and has a reader of its own.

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

/// The tokenizer that `contents` describe. `path` says where to look for a file that goes with it.
pub(crate) fn read(path: &Path, contents: &[u8]) -> Result<Definition> {
    let text = without_bom(contents).trim_ascii_start();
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
    let rules = known_encodings::recognize(&tokens).ok_or_else(|| {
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
