//! Gives a tokenizer more added tokens, which are found in a text before it is split.

use rustc_hash::FxHashMap;

use crate::definition::{AddedToken, Alphabet, Definition, Model, byte_level};
use crate::engine::Engine;
use crate::error::{Result, refused};

pub(crate) fn with_tokens(base: &Engine, texts: &[&str], special: bool) -> Result<Definition> {
    if let Some(index) = texts.iter().position(|text| text.is_empty()) {
        return Err(refused(format!("the token at index {index} is empty; remove it")));
    }
    let mut rules = base.definition.rules.clone();
    let mut added: FxHashMap<String, AddedToken> =
        rules.added.drain(..).map(|token| (token.text.clone(), token)).collect();
    let mut last_id = base.max_token_id();
    for &text in texts {
        let token = added.entry(text.to_owned()).or_insert_with(|| {
            let id = id_in_vocabulary(base, text).unwrap_or_else(|| {
                last_id += 1;
                last_id
            });
            AddedToken {
                id,
                text: text.into(),
                // As in transformers, so that an uncased model finds the token in any case.
                normalized: !special && !matches!(base.definition.model, Model::Bpe(_)),
                verbatim: is_misread(base, text),
                ..Default::default()
            }
        });
        token.special = special;
    }
    rules.decode_only.retain(|(id, text)| added.get(text).is_none_or(|token| token.id != *id));
    rules.added = added.into_values().collect();
    let (tokens, model) = (base.tokens().clone(), base.definition.model.clone());
    Definition { tokens, model, rules, description: base.explicit_description() }.canonical()
}

/// The id that `text` keeps, as in tokenizers: that of the token which a `tokenizer.json` writes as
/// `text`. A token that only looks like `text`, such as the byte that is written `é`, does not count.
fn id_in_vocabulary(base: &Engine, text: &str) -> Option<u32> {
    let rules = &base.definition.rules;
    let is_written_so = match rules.alphabet {
        Alphabet::Characters { mark } => mark.is_none() || !text.contains(' '),
        _ => byte_level::encode(text.as_bytes()) == text,
    };
    let ordinary = base.tables.lexicon.id(rules.alphabet.unmarked(text).as_bytes());
    let decode_only =
        || rules.decode_only.iter().find(|token| token.1 == text).map(|token| token.0);
    ordinary.filter(|&id| is_written_so && rules.byte_of(id).is_none()).or_else(decode_only)
}

/// Whether an added token with this text would decode to other bytes, because it looks like
/// byte-level letters.
fn is_misread(base: &Engine, text: &str) -> bool {
    let rules = &base.definition.rules;
    rules.conventions().decodes_added_as_letters
        && !matches!(rules.alphabet, Alphabet::Characters { .. })
        && byte_level::decode(text).is_some_and(|bytes| bytes != text.as_bytes())
}
