//! Writes a `tokenizer_config.json`, which gives transformers the roles and the chat templates.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::refusal::{Expressed, because};
use super::vocabulary::Vocabulary;
use crate::definition::{DEFAULT_TEMPLATE, Rules};
use crate::engine::Engine;
use crate::error::excerpt;
use crate::formats::configuration::ROLES;

pub(super) fn write(engine: &Engine, vocabulary: &Vocabulary<'_>) -> Expressed<String> {
    let rules = engine.explicit_rules();
    let mut config = json!({
        // A model's own class would replace the steps of the file with its own.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": false,
        "model_input_names": ["input_ids", "attention_mask"],
    });
    for (name, text) in named_tokens(&rules, vocabulary)? {
        match ROLES.contains(&name) {
            true => config[name] = text.into(),
            false => config["extra_special_tokens"][name] = text.into(),
        }
    }
    let sources = &rules.chat.sources;
    if !sources.is_empty() {
        let named = sources.iter().map(|(name, text)| json!({"name": name, "template": text}));
        let only = sources.get(DEFAULT_TEMPLATE).filter(|_| sources.len() == 1);
        config["chat_template"] = only.map_or_else(|| Value::from_iter(named), |text| json!(text));
    }
    Ok(format!("{config:#}\n"))
}

/// The tokens that have a role or a name. transformers passes each to the chat template, and also
/// makes it an added token.
fn named_tokens<'a>(
    rules: &'a Rules,
    vocabulary: &'a Vocabulary<'_>,
) -> Expressed<BTreeMap<&'a str, &'a str>> {
    let is_in_template = |name: &str| rules.chat.sources.values().any(|text| text.contains(name));
    let mut named: BTreeMap<&str, &str> =
        rules.chat.named_tokens.iter().map(|(name, text)| (&**name, &**text)).collect();
    for (name, id) in rules.roles.by_name() {
        let Some(text) = id.map(|id| vocabulary.text(id)).transpose()? else { continue };
        if !is_in_template(name) {
            named.insert(name, text);
        } else if named.get(name).is_some_and(|&in_template| in_template != text) {
            return because(format!("its chat template has another {name} than the tokenizer"));
        }
    }
    let is_added = |text: &str| vocabulary.added.iter().any(|token| token.text == text);
    let is_needed = |name: &str| matches!(name, "bos_token" | "eos_token") || is_in_template(name);
    named.retain(|name, text| is_added(text) || is_needed(name));
    match named.iter().find(|(_, text)| !text.is_empty() && !is_added(text)) {
        Some((name, text)) => because(format!(
            "its {name} {} is an ordinary token, which transformers would make special",
            excerpt(text.as_bytes())
        )),
        None => Ok(named),
    }
}
