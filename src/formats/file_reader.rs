//! Recognizes the format of a tokenizer's file by its contents, and passes it to that format's reader.

use std::path::Path;

use super::configuration::FileKind;
use super::file::without_bom;
use super::json::{Object, with_settings};
use super::release::Release;
use super::sources::Sources;
use super::tokenizer_json::unigram::Numbers;
use super::{
    known_encodings, rank_file, sentencepiece, tekken, tiktoken_export, tokenizer_json,
    vocab_and_merges, vocab_txt,
};
use crate::definition::Definition;
use crate::error::{Result, invalid};

/// Reads the contents of one file.
pub(super) struct FileReader<'a> {
    /// It is used to find a companion file, such as the `merges.txt` beside a `vocab.json`. The names
    /// `tokenizer.json` and `merges.txt` also select their formats.
    pub path: &'a Path,
    /// Whether SentencePiece's control tokens decode to their text, as they do in transformers.
    pub shows_special: bool,
    pub release: Release,
    pub numbers: Numbers,
    pub sources: &'a Sources,
}

impl FileReader<'_> {
    pub fn read(&self, contents: &[u8]) -> Result<(Definition, FileKind)> {
        let &Self { path, shows_special, release, numbers, sources } = self;
        let text = without_bom(contents).trim_ascii_start();
        let definition = if sentencepiece::recognizes(contents) {
            sentencepiece::read(contents, shows_special, release)?
        } else if vocab_txt::recognizes(path, contents) {
            return Ok((vocab_txt::read(contents)?, FileKind::VocabTxt));
        } else if text.starts_with(b"{") || path.ends_with("tokenizer.json") {
            let root = Object::parse(contents)?;
            // A `vocab.json` may have tokens called "model" or "config". Their values are ids, so only
            // a value that is an object counts.
            let has = |key| root.get(key).is_some_and(|value| value.is_object());
            match root.get("!") {
                _ if has("model") => {
                    return Ok((tokenizer_json::read(&root, numbers)?, FileKind::TokenizerJson));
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
    let (rules, roles) = known_encodings::recognize(&ranks.tokens).ok_or_else(|| {
        invalid(format!(
            "this rank file ({} tokens) is not one that corebpe knows, and a split pattern is \
             never guessed; give its pattern, or check that the file is complete",
            ranks.tokens.iter().count()
        ))
    })?;
    let mut definition = Definition::of_ranks(ranks, rules)?;
    definition.description.roles = roles;
    definition.canonical()
}
