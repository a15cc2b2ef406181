//! Reads GPT-2's pair of files, `vocab.json` and `merges.txt`.
//!
//! These files give no split pattern, and do not say which tokens are special. Both come from a
//! `tokenizer_config.json` in the same folder, if there is one. The defaults are GPT-2's, as in
//! Hugging Face's `ByteLevelBPETokenizer`. Two exceptions are recognized from the vocabulary:
//! Qwen's gets Qwen's pattern and normalization, and one with `<s>`, `<mask>` and the rest of
//! [`ROBERTA_SPECIALS`] gets those as its special tokens.

use std::path::{Path, PathBuf};

use super::file::{mistaken_file, without_bom};
use super::json::{Object, unsupported, with_settings};
use super::known_encodings;
use super::sources::Sources;
use super::tokenizer_json::normalizer::unicode_step;
use super::vocab::{Vocab, VocabOptions, described_token};
use crate::definition::{
    AddedToken, Definition, Description, Dialect, Rules, SplitStep, UnicodeForm, patterns,
};
use crate::error::{Result, invalid};

const ROBERTA_SPECIALS: [&str; 5] = ["<s>", "</s>", "<pad>", "<unk>", "<mask>"];

/// The tokenizer classes in transformers that split as GPT-2 does. The names leave out the
/// `Tokenizer` or `TokenizerFast` suffix.
const LIKE_GPT2: [&str; 8] =
    ["GPT2", "Roberta", "Bart", "Longformer", "LED", "CodeGen", "Deberta", "Whisper"];

pub(super) fn from_merges(merges: &Path, sources: &Sources) -> Result<Definition> {
    let vocab = beside(merges, ["vocab.json", "encoder.json"], sources)?;
    sources.with_file(&vocab, |contents| read(&Object::parse(contents)?, merges, sources))
}

pub(super) fn from_vocab(path: &Path, vocab: &Object<'_>, sources: &Sources) -> Result<Definition> {
    read(vocab, &beside(path, ["merges.txt", "vocab.bpe"], sources)?, sources)
}

/// Finds the other file of the pair, which has one of `names`. Trainers may put the same prefix
/// before both names, as in `my-vocab.json` and `my-merges.txt`.
fn beside(path: &Path, names: [&str; 2], sources: &Sources) -> Result<PathBuf> {
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let prefix = own.strip_suffix("vocab.json").or(own.strip_suffix("merges.txt")).unwrap_or("");
    let mut candidates = names.iter().map(|name| path.with_file_name(format!("{prefix}{name}")));
    candidates.find(|other| sources.is_file(other)).ok_or_else(|| {
        invalid(format!("this is half of a tokenizer; put its {prefix}{} beside it", names[0]))
    })
}

fn read(vocab: &Object<'_>, merges: &Path, sources: &Sources) -> Result<Definition> {
    let mut builder = Vocab::from_json(vocab)?;
    if !builder.has("Ġ") || builder.has("!</w>") {
        return Err(unsupported(
            "this vocabulary is SentencePiece-style or marks the ends of words",
        ));
    }
    sources.with_file(merges, |contents| read_merges(contents, &mut builder))?;

    let mut rules = Rules { dialect: Dialect::Tokenizers, ..Rules::tiktoken(patterns::GPT2, []) };
    let known = known_encodings::recognize(&builder.letter_tokens()?);
    if known.is_some_and(|(known, _)| known.split == [SplitStep::Pattern(patterns::QWEN.into())]) {
        split_as_qwen(&mut rules);
    }
    let is_roberta = ROBERTA_SPECIALS.iter().all(|text| builder.has(text));
    for &text in if is_roberta { &ROBERTA_SPECIALS[..] } else { &["<|endoftext|>"] } {
        if builder.has(text) {
            let lstrip = text == "<mask>";
            builder.add(AddedToken {
                text: text.into(),
                special: true,
                lstrip,
                ..Default::default()
            });
        }
    }
    let config = merges.with_file_name("tokenizer_config.json");
    if sources.is_file(&config) {
        with_settings(sources, &config, |root| configure(root, &mut builder, &mut rules))?;
    }
    builder.finish(&VocabOptions::default(), rules, Description::default())
}

fn read_merges(file: &[u8], builder: &mut Vocab<'_>) -> Result<()> {
    // `mistaken_file` takes a leading `<` to mean HTML. But a merges file may start with a merge
    // such as `< /`, so `<` followed by a space is allowed.
    let file = without_bom(file);
    if let Some(problem) = mistaken_file(file).filter(|_| !matches!(file, [b'<', b' ', ..])) {
        return Err(invalid(problem));
    }
    for (number, line) in (1..).zip(file.split(|&byte| byte == b'\n')) {
        let merged = match str::from_utf8(line.trim_ascii()) {
            Ok("") => Ok(()),
            Ok(line) => builder.merge_spelled(line),
            Err(_) => Err("is not UTF-8; save the file as that".into()),
        };
        merged.map_err(|problem| invalid(format!("line {number} {problem}")))?;
    }
    Ok(())
}

fn split_as_qwen(rules: &mut Rules) {
    rules.split = vec![SplitStep::Pattern(patterns::QWEN.into())];
    rules.normalize = vec![unicode_step(UnicodeForm::Nfc, rules.dialect)];
}

fn configure(config: &Object<'_>, builder: &mut Vocab<'_>, rules: &mut Rules) -> Result<()> {
    if let Some(class) = config.get("tokenizer_class") {
        let name = class.string()?;
        match name.trim_end_matches("Fast").trim_end_matches("Tokenizer") {
            "Qwen2" => split_as_qwen(rules),
            family if LIKE_GPT2.contains(&family) => {}
            _ => Err(class.invalid(format!(
                "is {name:?}, whose split pattern is not known; load the model's tokenizer.json"
            )))?,
        }
    }
    if config.flag("add_prefix_space")? == Some(true) {
        rules.split.insert(0, SplitStep::PrefixSpace);
    }
    let Some(added) = config.get("added_tokens_decoder") else { return Ok(()) };
    let added = added.object()?;
    let mut by_id: Vec<_> =
        added.iter().map(|(id, token)| (id.parse::<u32>().ok(), token)).collect();
    by_id.sort_by_key(|&(id, _)| id);
    for (listed, token) in by_id {
        let id = builder.add(described_token(&token.object()?)?);
        if listed != Some(id) {
            return Err(token.invalid(format!("would get the id {id}; list it under that")));
        }
    }
    Ok(())
}
