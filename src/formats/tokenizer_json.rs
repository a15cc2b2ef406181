//! Reads Hugging Face's `tokenizer.json`. If the file uses an unsupported feature that could change
//! the ids, it is refused.

use serde_json::value::RawValue;

use super::byte_level_vocab::ByteLevelVocab;
use super::components;
use super::json::{Object, text_of};
use crate::definition::{Definition, Dialect, Rules};
use crate::error::Result;

pub(super) fn read(root: &Object<'_>) -> Result<Definition> {
    let model = root.require("model")?.object()?;
    check_model(&model)?;
    let rules = Rules {
        dialect: Dialect::Tokenizers,
        split: components::split_steps(root)?,
        normalization: components::normalization(root)?,
        template: components::template(root)?,
        ..Rules::default()
    };
    components::check_decoder(root)?;

    let vocab = model.require("vocab")?.object()?;
    let mut builder = ByteLevelVocab::new(&vocab)?;
    if let Some(unknown) = model.get("unk_token").filter(|_| !builder.has_every_byte()) {
        return Err(unknown.unsupported("a token for the bytes that the vocabulary lacks"));
    }
    let merges = model.require("merges")?;
    for (index, merge) in merges.read::<Vec<&RawValue>>("a list")?.into_iter().enumerate() {
        read_merge(merge, &mut builder)
            .map_err(|problem| merges.item(index, merge).invalid(problem))?;
    }
    if let Some(added) = root.get("added_tokens") {
        for token in added.items()? {
            let token = token.object()?;
            token.require("id")?.id()?;
            builder.add_described(&token)?;
        }
    }
    builder.finish(model.flag("ignore_merges")?.unwrap_or(false), rules)
}

fn check_model(model: &Object<'_>) -> Result<()> {
    match model.get("type") {
        Some(kind) if kind.string()? != "BPE" => {
            return Err(kind.unsupported(format!("a {:?} model, not a BPE", kind.string()?)));
        }
        // Older files have no `type`, so the kind of model is inferred from its keys.
        None if model.get("merges").is_none() => {
            for (key, kind) in [("max_input_chars_per_word", "WordPiece"), ("unk_id", "Unigram")] {
                if let Some(value) = model.get(key) {
                    return Err(value.unsupported(format!("a setting of {kind}, not of BPE")));
                }
            }
        }
        _ => {}
    }
    if model.flag("byte_fallback")? == Some(true) {
        return Err(model
            .require("byte_fallback")?
            .unsupported("on, as in SentencePiece-style BPE"));
    }
    if let Some(dropout) = model.get("dropout")
        && dropout.read::<f64>("a number")? != 0.0
    {
        return Err(dropout.unsupported("on, so that merges are random"));
    }
    for key in ["continuing_subword_prefix", "end_of_word_suffix"] {
        if let Some(affix) = model.get(key)
            && !affix.string()?.is_empty()
        {
            return Err(affix.unsupported("a mark on parts of words"));
        }
    }
    Ok(())
}

fn read_merge(merge: &RawValue, builder: &mut ByteLevelVocab<'_>) -> Result<(), String> {
    if let Some(spelled) = text_of(merge) {
        return builder.merge_spelled(&spelled);
    }
    match serde_json::from_str::<[&RawValue; 2]>(merge.get()).map(|halves| halves.map(text_of)) {
        Ok([Some(left), Some(right)]) => builder.merge(&left, &right),
        _ => Err("must be two tokens, in a list or with a space between".into()),
    }
}
