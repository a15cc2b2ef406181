//! Gives each id the text that it has in a `tokenizer.json`.
//!
//! tokenizers ignores the ids that a file gives its added tokens. It looks for each in the model's
//! vocabulary, and numbers the others from the size of that vocabulary. So only the added tokens at
//! the very end can stay out of it, and only if no id before them is unused.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::refusal::{Expressed, because};
use crate::definition::{AddedToken, Alphabet, Dialect, NormalStep, Rules, byte_level};
use crate::engine::Engine;
use crate::error::excerpt;

/// Unused ids get placeholders if there are at most this many. Then the size of the vocabulary is
/// the number of rows that an embedding table needs.
const MAX_PLACEHOLDERS: usize = 1 << 16;

pub(super) struct Vocabulary<'a> {
    pub texts: BTreeMap<u32, String>,
    pub added: Vec<&'a AddedToken>,
    /// The ids from this one on are not listed in the model's vocabulary.
    pub model_ids: u32,
}

impl<'a> Vocabulary<'a> {
    pub fn of(engine: &'a Engine) -> Expressed<Self> {
        let rules = &engine.definition.rules;
        let ordinary =
            engine.tokens().iter().map(|(id, token)| (id, written(token, &rules.alphabet)));
        let mut texts: BTreeMap<u32, String> = ordinary.chain(rules.decode_only.clone()).collect();
        texts.extend(rules.byte_tokens.iter().map(|&(id, byte)| (id, format!("<0x{byte:02X}>"))));
        let after_model = texts.last_key_value().map_or(0, |(id, _)| id + 1);

        let added = Vec::from_iter(rules.added.iter().filter(|token| !is_spare_name(token, rules)));
        for token in &added {
            check_matching(token, rules)?;
            let text = texts.entry(token.id).or_insert_with(|| token.text.clone());
            if *text != token.text {
                let [one, other] = [text, &token.text].map(|text| excerpt(text.as_bytes()));
                return because(format!("the tokens {one} and {other} share the id {}", token.id));
            }
        }

        let all_ids = engine.max_token_id() + 1;
        let mut model_ids = all_ids;
        if all_ids as usize - texts.len() <= MAX_PLACEHOLDERS {
            let last_unused = (after_model..all_ids).rfind(|id| !texts.contains_key(id));
            model_ids = last_unused.map_or(after_model, |id| id + 1);
            // No piece has a space by the time that it is merged, so no text gives these ids.
            for id in 0..model_ids {
                texts.entry(id).or_insert_with(|| format!("<|unused {id}|>"));
            }
        }
        let mut ids = FxHashMap::default();
        for (id, text) in &texts {
            if let Some(other) = ids.insert(text, id) {
                let text = excerpt(text.as_bytes());
                return because(format!(
                    "the ids {other} and {id} would both be written {text} in its vocabulary"
                ));
            }
        }
        Ok(Self { texts, added, model_ids })
    }

    pub fn text(&self, id: u32) -> Expressed<&str> {
        self.texts
            .get(&id)
            .map_or_else(|| because(format!("no token has the id {id}")), |t| Ok(&**t))
    }
}

fn written(token: &[u8], alphabet: &Alphabet) -> String {
    match alphabet {
        // Only a byte token is not UTF-8, and that gets its name afterwards.
        Alphabet::Characters { mark } => {
            String::from_utf8_lossy(token).replace(' ', &String::from(mark.unwrap_or(' ')))
        }
        _ => byte_level::encode(token),
    }
}

/// Whether `token` only reserves an id that has a real name too, as one in `o200k_harmony` does.
fn is_spare_name(token: &AddedToken, rules: &Rules) -> bool {
    let first = rules.added.partition_point(|other| other.id < token.id);
    rules.added.get(first + 1).is_some_and(|second| second.id == token.id)
        && token.text == format!("<|reserved_{}|>", token.id)
}

/// Fails if tokenizers would find `token` at other places than the dialect does.
fn check_matching(token: &AddedToken, rules: &Rules) -> Expressed<()> {
    let differs = match rules.dialect {
        Dialect::Tokenizers => false,
        Dialect::SentencePiece
            if token.normalized && rules.normalize != [NormalStep::MarkSpaces] =>
        {
            true
        }
        _ => {
            let starts_with_space =
                |other: &AddedToken| other.text.starts_with(char::is_whitespace);
            token.single_word || token.rstrip && rules.added.iter().any(starts_with_space)
        }
    };
    if differs {
        let text = excerpt(token.text.as_bytes());
        return because(format!("tokenizers would find the added token {text} at other places"));
    }
    Ok(())
}
