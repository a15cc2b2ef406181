//! Reads the model of a `tokenizer.json`, if it is a BPE.

use serde_json::value::RawValue;

use super::added;
use crate::definition::{
    Alphabet, Definition, Description, NormalStep, Prefixed, Rules, SplitStep, Unknown,
};
use crate::error::{Result, excerpt};
use crate::formats::json::{Object, text_of};
use crate::formats::vocab::{Vocab, VocabOptions};

pub(super) fn read(
    root: &Object<'_>,
    model: &Object<'_>,
    mut rules: Rules,
    mut description: Description,
) -> Result<Definition> {
    check(model)?;
    let entries = model.require("vocab")?.object()?;
    let mut vocab = Vocab::from_json(&entries)?;
    let merges = model.require("merges")?;
    for (index, merge) in merges.read::<Vec<&RawValue>>("a list")?.into_iter().enumerate() {
        read_merge(merge, &mut vocab)
            .map_err(|problem| merges.item(index, merge).invalid(problem))?;
    }
    added::read(root, &mut vocab, &mut description)?;
    read_suffix(model, &vocab, &mut rules)?;
    let options = read_options(model, &vocab, &mut rules)?;
    vocab.finish(&options, rules, description)
}

fn check(model: &Object<'_>) -> Result<()> {
    if let Some(dropout) = model.get("dropout")
        && dropout.read::<f64>("a number")? != 0.0
    {
        return Err(dropout.unsupported("on, so that merges are random"));
    }
    match model.get("continuing_subword_prefix") {
        Some(prefix) if !prefix.string()?.is_empty() => {
            Err(prefix.unsupported("a mark on parts of words"))
        }
        _ => Ok(()),
    }
}

fn read_suffix(model: &Object<'_>, vocab: &Vocab<'_>, rules: &mut Rules) -> Result<()> {
    let Some(json) = model.get("end_of_word_suffix") else { return Ok(()) };
    let suffix = json.string()?;
    if suffix.is_empty() {
        return Ok(());
    }
    if rules.alphabet != Alphabet::Bytes || !suffix.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(json.unsupported("a suffix that is not ASCII, or not on byte-level tokens"));
    }
    // A token that ends with the suffix must mean the end of a word, and never the same letters.
    let spells_suffix = |[left, right]: &[&str; 2]| {
        right.len() <= suffix.len() && [*left, right].concat().ends_with(&suffix)
    };
    if let Some(merge) = vocab.merges().find(spells_suffix) {
        let merge = excerpt(merge.join(" ").as_bytes());
        return Err(json.unsupported(format!("a text that the merge {merge} spells too")));
    }
    rules.alphabet = Alphabet::EndOfWord(suffix);
    Ok(())
}

/// Reads what becomes of an atom that has no token, and whether whole pieces are looked up.
fn read_options(model: &Object<'_>, vocab: &Vocab<'_>, rules: &mut Rules) -> Result<VocabOptions> {
    let is_on = |key| model.flag(key).map(Option::unwrap_or_default);
    let is_of_characters = matches!(rules.alphabet, Alphabet::Characters { .. });
    let may_lack_atoms = is_of_characters || !vocab.has_every_letter();
    let byte_fallback = is_on("byte_fallback")? && may_lack_atoms && vocab.has_byte_tokens();
    if byte_fallback && !is_of_characters {
        let fallback = model.require("byte_fallback")?;
        return Err(fallback.unsupported("on, for byte-level letters that the vocabulary lacks"));
    }
    if let Some(unknown) = model.get("unk_token").filter(|_| may_lack_atoms && !byte_fallback) {
        let missing = || unknown.invalid("is not in the vocabulary; add it");
        let id = vocab.id(&unknown.string()?).ok_or_else(missing)?;
        if !is_of_characters && vocab.merges().flatten().any(|half| vocab.id(half) == Some(id)) {
            return Err(unknown.unsupported("a token that takes part in a merge"));
        }
        rules.unknown = Some(Unknown { id, fuses: is_on("fuse_unk")? });
    }
    let whole_pieces_first = is_on("ignore_merges")?;
    if whole_pieces_first
        && is_of_characters
        && vocab.has_byte_tokens()
        && !marks_every_piece(rules)
    {
        let setting = model.require("ignore_merges")?;
        return Err(setting.unsupported("on, so that the text <0x41> could be that byte token"));
    }
    Ok(VocabOptions { byte_fallback, whole_pieces_first, ..VocabOptions::default() })
}

/// Whether every piece starts with a mark.
fn marks_every_piece(rules: &Rules) -> bool {
    match rules.split.strip_suffix(&[SplitStep::BeforeMarks]).unwrap_or(&rules.split) {
        [.., SplitStep::MarkSpaces(Prefixed::Always)] => true,
        [] => rules.normalize.ends_with(&[NormalStep::Prepend(" ".into()), NormalStep::MarkSpaces]),
        _ => false,
    }
}

fn read_merge(merge: &RawValue, vocab: &mut Vocab<'_>) -> Result<(), String> {
    if let Some(spelled) = text_of(merge) {
        return vocab.merge_spelled(&spelled);
    }
    match serde_json::from_str::<[&RawValue; 2]>(merge.get()).map(|halves| halves.map(text_of)) {
        Ok([Some(left), Some(right)]) => vocab.merge(&left, &right),
        _ => Err("must be two tokens, in a list or with a space between".into()),
    }
}
