//! What a configuration means for a WordPiece or Unigram model.

use super::classes::{Family, TokenizerClass, is_among};
use super::settings::{RoleIds, Settings};
use crate::definition::{
    BertSteps, Definition, Dialect, MODEL_LIMIT, Model, NormalStep, SENTENCE_LIMIT, Unknown,
    limit_in,
};
use crate::error::{Error, Result, invalid};
use crate::formats::folder::{CONVERTED_FILES, ModelFiles};

/// A vocabulary that has this many capitalized tokens is not for lowercased text.
const MANY_CAPITALS: usize = 20;

/// The classes and the types of model that do more than their `tokenizer.json` says. Most of them put
/// the token of a language around each text, and the others find words with a dictionary.
const BEYOND_THEIR_FILES: &str =
    "BertJapanese MBart MBart50 Nllb RoFormer SeamlessM4T m2m_100 mbart nllb-moe roformer";

pub(super) fn is_sentencepiece_unigram(Definition { model, rules, .. }: &Definition) -> bool {
    matches!(model, Model::Unigram(_)) && rules.dialect == Dialect::SentencePiece
}

/// Fails if transformers would give a folder other ids than its files do.
pub(super) fn check_class(
    files: &ModelFiles,
    definition: &Definition,
    settings: &Settings,
) -> Result<()> {
    let has_map =
        definition.rules.normalize.iter().any(|step| matches!(step, NormalStep::CharacterMap(_)));
    let name = settings.class_name().or_else(|| settings.model.as_ref()?.model_type.as_deref());
    let problem = if is_sentencepiece_unigram(definition)
        || CONVERTED_FILES.iter().any(|name| files.tokenizer.ends_with(name))
    {
        "has no tokenizer.json, and its class may renumber the tokens of this file"
    } else if is_among(BEYOND_THEIR_FILES, name)
        && (has_map || !matches!(definition.model, Model::Bpe(_)))
    {
        "has a class that does more than its files say"
    } else {
        return Ok(());
    };
    Err(Error::Unsupported(format!(
        "this model {problem}; load it with transformers' AutoTokenizer, and pass that to \
         corebpe.from_pretrained"
    )))
}

/// Fails unless a `vocab.txt` is one of BERT's kind. Other classes split text in ways of their own.
pub(super) fn settle_class(
    files: &ModelFiles,
    definition: &Definition,
    settings: &mut Settings,
) -> Result<()> {
    let model = settings.model.as_ref();
    let of_model =
        model.and_then(|model| model.tokenizer_class.as_ref().or(model.model_type.as_ref()));
    match settings.class.as_ref().or(of_model) {
        None => settings.class = Some("BertTokenizer".into()),
        Some(name) if TokenizerClass::of(settings, definition).family == Family::Unknown => {
            return Err(Error::Unsupported(format!(
                "this model is a {name:?}, and corebpe reads a vocab.txt only for BERT's kind; save \
                 the tokenizer with transformers to get a tokenizer.json, or use transformers"
            )));
        }
        Some(_) => {}
    }
    let mut capitalized =
        definition.tokens.iter().filter(|(_, token)| token[0].is_ascii_uppercase());
    if files.config.is_none() && capitalized.nth(MANY_CAPITALS).is_some() {
        return Err(invalid(
            "this vocabulary has capitals, and nothing says whether text is lowercased; put a \
             tokenizer_config.json beside it, with {\"do_lower_case\": false} for a cased model",
        ));
    }
    Ok(())
}

/// Checks that the special tokens of a `vocab.txt` are its own, and sets its unknown token.
pub(super) fn complete_vocab_txt(
    [_, _, unknown, sep, _, cls, _]: RoleIds,
    Definition { tokens, rules, .. }: &mut Definition,
) -> Result<()> {
    for id in [unknown, sep, cls].into_iter().flatten().filter(|&id| tokens.get(id).is_none()) {
        if let Some(token) = rules.added.iter().find(|token| token.id == id) {
            let text = &token.text;
            return Err(invalid(format!(
                "no line is {text:?}, so the file is cut short or its configuration is missing; \
                 download the model again"
            )));
        }
    }
    rules.unknown = unknown.map(|id| Unknown { id, fuses: false }).or(rules.unknown);
    Ok(())
}

/// transformers 4.57 and 5 both set these from the configuration, whatever a `tokenizer.json` says.
pub(super) fn set_bert_steps(
    Settings { flags, .. }: &Settings,
    class: TokenizerClass,
    definition: &mut Definition,
) {
    if let (Model::WordPiece(_), [NormalStep::Bert(steps)]) =
        (&definition.model, &mut definition.rules.normalize[..])
        && class.family != Family::Unknown
    {
        let lowercases = flags.do_lower_case.unwrap_or(true);
        *steps = BertSteps {
            cleans: steps.cleans,
            spaces_ideographs: flags.tokenize_chinese_chars.unwrap_or(true),
            strips_accents: flags.strip_accents.unwrap_or(lowercases),
            lowercases,
        };
    }
}

/// sentence-transformers may lowercase a text before the tokenizer sees it.
pub(super) fn lowercase_sentences(
    settings: &Settings,
    Definition { model, rules, .. }: &mut Definition,
) {
    let lowercases = |step: &NormalStep| {
        matches!(step, NormalStep::Lowercase | NormalStep::Bert(BertSteps { lowercases: true, .. }))
    };
    if settings.lowercases_sentences
        && !matches!(model, Model::Bpe(_))
        && !rules.normalize.iter().any(lowercases)
    {
        rules.normalize.insert(0, NormalStep::Lowercase);
    }
}

/// Fills in what the class and the network know, where the tokenizer's own settings are silent.
pub(super) fn describe(class: TokenizerClass, definition: &Definition, settings: &mut Settings) {
    let passed_on = &mut settings.passed_on;
    if class.gives_type_ids {
        let names = r#"["input_ids","token_type_ids","attention_mask"]"#;
        passed_on.entry("model_input_names".into()).or_insert(names.into());
    }
    if matches!(definition.model, Model::Bpe(_)) {
        return;
    }
    if let Some(limit) = settings.older_limit.take() {
        passed_on.entry(MODEL_LIMIT.into()).or_insert(limit);
    }
    let own = passed_on.get(MODEL_LIMIT).and_then(|json| limit_in(json));
    if let Some(positions) = settings.model.as_ref().and_then(|model| model.max_length)
        && own.is_none_or(|own| own > positions as usize)
    {
        // This is the limit that sentence-transformers takes, if it has none of its own.
        passed_on.entry(SENTENCE_LIMIT.into()).or_insert(positions.to_string());
    }
}
