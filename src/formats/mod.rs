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
pub mod release;
mod sentencepiece;
pub mod sources;
mod tekken;
pub mod tiktoken_export;
mod tokenizer_json;
mod vocab;
mod vocab_and_merges;

use std::io::{BufReader, Read};
use std::path::{self, Path};

use sha2::{Digest, Sha256};

use crate::definition::{Definition, stored};
use crate::error::{Result, invalid};
use crate::sys::memory;
use configuration::FileKind;
use file::without_bom;
use folder::ModelFiles;
use json::{Object, with_settings};
use release::Release;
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
pub(crate) enum LoadRequest<'a> {
    Model(&'a ModelFiles),
    /// The contents of a `tokenizer.json`.
    Json(&'a [u8]),
    /// The contents of a tokenizer that transformers has loaded, and its settings in the form of a
    /// `tokenizer_config.json`.
    Live {
        tokenizer: &'a [u8],
        config: &'a [u8],
    },
}

impl LoadRequest<'_> {
    /// Bytes that tell this request from any other, wherever the process runs.
    pub fn name(self) -> Vec<u8> {
        match self {
            Self::Json(contents) => Sha256::digest(contents).to_vec(),
            Self::Live { tokenizer, config } => [tokenizer, config].map(Sha256::digest).concat(),
            Self::Model(files) => {
                format!("{:?} {files:?}", path::absolute(&files.tokenizer)).into()
            }
        }
    }

    /// Reads the tokenizer, and records in `sources` every file that had a say in it.
    pub fn read(self, sources: &Sources) -> Result<Contents> {
        let definition = match self {
            Self::Model(files) => return read_model(files, Release::Current, sources),
            Self::Json(contents) => tokenizer_json::read(&Object::parse(contents)?)?,
            Self::Live { tokenizer, config } => {
                let path = Path::new("");
                let reader =
                    FileReader { path, shows_special: true, release: Release::Current, sources };
                configuration::apply_live(&Object::parse(config)?, reader.read(tokenizer)?)?
            }
        };
        oniguruma::check(&definition)?;
        Ok(Contents::Definition(Box::new(definition)))
    }
}

pub(crate) fn read_model(
    files: &ModelFiles,
    release: Release,
    sources: &Sources,
) -> Result<Contents> {
    let path = &files.tokenizer;
    let shows_special = files.has_configuration() && !files.is_named;
    let reader = FileReader { path, shows_special, release, sources };
    let read = sources.with_stream(path, |file, len| {
        let mut contents = Vec::new();
        file.take(gguf::header::MAGIC.len() as u64).read_to_end(&mut contents)?;
        let (definition, format) = if contents == gguf::header::MAGIC {
            let file = BufReader::new(contents.chain(file));
            (gguf::read(file, len.unwrap_or(u64::MAX), release)?, FileKind::Gguf)
        } else {
            memory::reserve(&mut contents, len.unwrap_or(0) as usize)?;
            file.read_to_end(&mut contents)?;
            if contents.starts_with(stored::MAGIC) {
                return Ok(Contents::Stored(contents));
            }
            reader.read(&contents)?
        };
        // The first release accepted more regexes.
        if release == Release::Current {
            oniguruma::check(&definition)?;
        }
        Ok(Contents::Definition(Box::new(match format {
            FileKind::Gguf => definition,
            _ if files.is_alone() => definition,
            _ => configuration::apply(files, (definition, format), release, sources)?,
        })))
    });
    read.map_err(|error| error.in_file(path))
}

/// Reads the contents of one file.
struct FileReader<'a> {
    /// It is used to find a companion file, such as the `merges.txt` beside a `vocab.json`. The names
    /// `tokenizer.json` and `merges.txt` also select their formats.
    path: &'a Path,
    /// Whether SentencePiece's control tokens decode to their text, as they do in transformers.
    shows_special: bool,
    release: Release,
    sources: &'a Sources,
}

impl FileReader<'_> {
    fn read(&self, contents: &[u8]) -> Result<(Definition, FileKind)> {
        let &Self { path, shows_special, release, sources } = self;
        let text = without_bom(contents).trim_ascii_start();
        let definition = if sentencepiece::recognizes(contents) {
            sentencepiece::read(contents, shows_special, release)?
        } else if text.starts_with(b"{") || path.ends_with("tokenizer.json") {
            let root = Object::parse(contents)?;
            // A `vocab.json` may have tokens called "model" or "config". Their values are ids, so only
            // a value that is an object counts.
            let has = |key| root.get(key).is_some_and(|value| value.is_object());
            match root.get("!") {
                _ if has("model") => {
                    return Ok((tokenizer_json::read(&root)?, FileKind::TokenizerJson));
                }
                _ if has("config") => tekken::read(&root)?,
                _ if has("special_tokens") && root.get("pat_str").is_some() => {
                    let ranks = path.with_file_name(tiktoken_export::RANKS);
                    tiktoken_export::read(&root, sources.with_file(&ranks, rank_file::read)?)?
                }
                Some(_) => vocab_and_merges::from_vocab(path, &root, sources)?,
                None => {
                    return Err(invalid(
                        "this JSON has no `model` object, no `config` object and no byte-level \
                         tokens; name the model's tokenizer.json, or its folder",
                    ));
                }
            }
        } else if text.starts_with(b"#version") || path.ends_with("merges.txt") {
            vocab_and_merges::from_merges(path, sources)?
        } else {
            let settings = path.with_file_name(tiktoken_export::SETTINGS);
            let is_exported = release == Release::Current && path.ends_with(tiktoken_export::RANKS);
            if is_exported && sources.is_file(&settings) {
                let ranks = rank_file::read(contents)?;
                with_settings(sources, &settings, |root| tiktoken_export::read(root, ranks))?
            } else {
                read_known_ranks(contents)?
            }
        };
        Ok((definition, FileKind::Other))
    }
}

pub(crate) fn read_known_ranks(contents: &[u8]) -> Result<Definition> {
    let ranks = rank_file::read(contents)?;
    let rules = known_encodings::recognize(&ranks.tokens).ok_or_else(|| {
        invalid(format!(
            "this rank file ({} tokens) is not one that corebpe knows, and a split pattern is \
             never guessed; give its pattern, or check that the file is complete",
            ranks.tokens.iter().count()
        ))
    })?;
    Definition::of_ranks(ranks, rules)
}
