//! Reads Hugging Face's `tokenizer.json`: format 1.0, and the format 2.0 that tokenizers 1.0 writes.
//! If the file uses an unsupported feature that could change the ids, it is refused.

mod added;
mod bpe;
mod components;
mod decoder;
pub mod normalizer;
pub mod post_processor;
pub mod pre_tokenizer;
pub mod unigram;
mod word_piece;

use super::json::Object;
use crate::definition::{Alphabet, Definition, Dialect, Rules};
use crate::error::Result;
use post_processor::PostProcessor;
use unigram::Numbers;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Bpe,
    WordPiece,
    Unigram,
}

pub(super) fn read(root: &Object<'_>, numbers: Numbers) -> Result<Definition> {
    let model = root.require("model")?.object()?;
    let kind = kind_of(&model)?;
    let versions = [("1.0", Dialect::Tokenizers), ("2.0", Dialect::Tokenizers1)];
    let dialect = root.get("version").map_or(Ok(Dialect::Tokenizers), |v| v.one_of(&versions))?;
    let is_byte_level = match (dialect, kind) {
        (Dialect::Tokenizers1, Kind::Bpe) => model.require("byte_level")?.read("true or false")?,
        _ => pre_tokenizer::has_byte_level(root)?,
    };
    if is_byte_level && kind != Kind::Bpe {
        return Err(root
            .require("pre_tokenizer")?
            .unsupported("byte-level, for a model that is no BPE"));
    }
    let alphabet =
        if is_byte_level { Alphabet::Bytes } else { Alphabet::Characters { mark: None } };
    let mut rules = Rules { dialect, alphabet, ..Rules::default() };
    normalizer::read(root, &mut rules)?;
    pre_tokenizer::read(root, &mut rules)?;
    let PostProcessor { markers, description, .. } = post_processor::read(root)?;
    rules.markers = markers;
    if kind != Kind::WordPiece {
        rules.decoding = decoder::read(root, &rules.alphabet)?;
    }
    match kind {
        Kind::Bpe => bpe::read(root, &model, rules, description),
        Kind::WordPiece => word_piece::read(root, &model, rules, description),
        Kind::Unigram => unigram::read(root, &model, numbers, rules, description),
    }
}

fn kind_of(model: &Object<'_>) -> Result<Kind> {
    let kinds = [("BPE", Kind::Bpe), ("WordPiece", Kind::WordPiece), ("Unigram", Kind::Unigram)];
    let has = |key| model.get(key).is_some();
    match model.get("type") {
        Some(kind) => kind.one_of(&kinds),
        // Older files have no `type`, so the kind of model is inferred from its keys.
        None if has("merges") => Ok(Kind::Bpe),
        None if has("max_input_chars_per_word") => Ok(Kind::WordPiece),
        None if model.get("vocab").is_some_and(|vocab| !vocab.is_object()) => Ok(Kind::Unigram),
        None => Ok(Kind::Bpe),
    }
}
