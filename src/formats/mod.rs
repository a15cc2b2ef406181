//! Reads the tokenizer files of other libraries. Each format is recognized by the file's contents,
//! and has its own reader.

pub mod configuration;
pub mod file;
pub mod folder;
mod gguf;
pub mod hub_cache;
pub mod json;
pub mod known_encodings;
pub mod oniguruma;
pub mod openai_models;
mod protobuf;
pub mod rank_file;
mod sentencepiece;
pub mod sources;
mod tekken;
mod tokenizer_json;
mod vocab;
mod vocab_and_merges;

use std::io::{BufReader, Read};
use std::path::{self, Path};

use sha2::{Digest, Sha256};

use crate::definition::merges::Merges;
use crate::definition::{Definition, stored};
use crate::error::{Result, invalid};
use crate::sys::memory;
use file::without_bom;
use folder::ModelFiles;
use json::Object;
use sources::Sources;

pub(crate) use tokenizer_json::punctuation;

/// What a tokenizer's file holds.
pub(crate) enum Contents {
    /// corebpe's own stored form. The process may have compiled it already, so it is not parsed.
    Stored(Vec<u8>),
    Definition(Box<Definition>),
}

/// Something to read a tokenizer from.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    /// A tokenizer's file by itself.
    File(&'a Path),
    Model(&'a ModelFiles),
    /// The contents of a `tokenizer.json`.
    Json(&'a [u8]),
}

impl Request<'_> {
    /// Bytes that tell this request from any other, wherever the process runs.
    pub fn name(self) -> Vec<u8> {
        match self {
            Self::Json(contents) => Sha256::digest(contents).to_vec(),
            Self::File(path) => format!("{:?}", path::absolute(path)).into(),
            Self::Model(files) => {
                let paths = files.all().map(|file| file.map(path::absolute));
                format!("{:?}", Vec::from_iter(paths)).into()
            }
        }
    }

    /// Reads the tokenizer, and records in `sources` every file that had a say in it.
    pub fn read(self, sources: &Sources) -> Result<Contents> {
        match self {
            Self::File(path) => read_file(path, false, sources).and_then(checked),
            Self::Model(files) => read_model(files, sources),
            Self::Json(contents) => {
                let definition = tokenizer_json::read(&Object::parse(contents)?)?;
                checked(Contents::Definition(Box::new(definition)))
            }
        }
    }
}

fn read_model(files: &ModelFiles, sources: &Sources) -> Result<Contents> {
    let contents = read_file(&files.tokenizer, files.has_configuration(), sources);
    let configured = contents.and_then(checked).and_then(|contents| match contents {
        Contents::Definition(definition) => {
            Ok(Contents::Definition(Box::new(configuration::apply(files, *definition, sources)?)))
        }
        stored => Ok(stored),
    });
    configured.map_err(|error| error.in_file(&files.tokenizer))
}

/// Reads one file, and does not check its regexes. `is_configured` says whether the model has
/// transformers' configuration files too.
pub(crate) fn read_file(path: &Path, is_configured: bool, sources: &Sources) -> Result<Contents> {
    sources.with_stream(path, |file, len| {
        let mut contents = Vec::new();
        file.take(gguf::header::MAGIC.len() as u64).read_to_end(&mut contents)?;
        let definition = if contents == gguf::header::MAGIC {
            gguf::read(BufReader::new(contents.chain(file)), len.unwrap_or(u64::MAX))?
        } else {
            memory::reserve(&mut contents, len.unwrap_or(0) as usize)?;
            file.read_to_end(&mut contents)?;
            if contents.starts_with(stored::MAGIC) {
                return Ok(Contents::Stored(contents));
            }
            read(path, &contents, is_configured, sources)?
        };
        Ok(Contents::Definition(Box::new(definition)))
    })
}

fn checked(contents: Contents) -> Result<Contents> {
    if let Contents::Definition(definition) = &contents {
        oniguruma::check(definition)?;
    }
    Ok(contents)
}

/// Detects the format of `contents`, and reads the tokenizer. `path` is used to find a companion
/// file, such as the `merges.txt` beside a `vocab.json`. The names `tokenizer.json` and
/// `merges.txt` also select their formats.
fn read(
    path: &Path,
    contents: &[u8],
    is_configured: bool,
    sources: &Sources,
) -> Result<Definition> {
    if sentencepiece::recognizes(contents) {
        return sentencepiece::read(contents, is_configured);
    }
    let text = without_bom(contents).trim_ascii_start();
    if text.starts_with(b"{") || path.ends_with("tokenizer.json") {
        let root = Object::parse(contents)?;
        // A `vocab.json` may have tokens called "model" or "config". Their values are ids, so only
        // a value that is an object counts.
        let has = |key| root.get(key).is_some_and(|value| value.is_object());
        return match root.get("!") {
            _ if has("model") => tokenizer_json::read(&root),
            _ if has("config") => tekken::read(&root),
            Some(_) => vocab_and_merges::from_vocab(path, &root, sources),
            None => Err(invalid(
                "this JSON has no `model` object, no `config` object and no byte-level tokens; \
                 name the model's tokenizer.json, or its folder",
            )),
        };
    }
    if text.starts_with(b"#version") || path.ends_with("merges.txt") {
        return vocab_and_merges::from_merges(path, sources);
    }
    read_known_ranks(contents)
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
