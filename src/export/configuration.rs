//! Writes a `tokenizer_config.json`, which gives transformers the roles, the chat templates and
//! the settings that the model came with.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::refusal::{Expressed, because};
use super::vocabulary::Vocabulary;
use crate::definition::{DEFAULT_TEMPLATE, Description, Rules, SplitStep};
use crate::engine::Engine;
use crate::error::excerpt;
use crate::formats::configuration::ROLES;

pub(super) fn write(engine: &Engine, vocabulary: &Vocabulary<'_>) -> Expressed<String> {
    let (rules, description) = (&engine.definition.rules, engine.explicit_description());
    let mut config = json!({
        // A model's own class would replace the steps of the file with its own.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": false,
        "model_input_names": ["input_ids", "attention_mask"],
    });
    for (key, value) in &description.settings {
        config[key] = serde_json::from_str(value).unwrap_or_default();
    }
    // transformers 4 takes the space away unless this is set.
    if rules.split.first() == Some(&SplitStep::PrefixSpace) {
        config["add_prefix_space"] = true.into();
    }
    if rules.splits_special {
        config["split_special_tokens"] = true.into();
    }
    // A role that is left out would get the default of any class that is forced on the model.
    for role in ROLES {
        config[role] = Value::Null;
    }
    for (name, text) in named_tokens(rules, &description, vocabulary)?
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
    {
        match ROLES.contains(&name) {
            true => config[name] = text.into(),
            false => config["extra_special_tokens"][name] = text.into(),
        }
    }
    let sources = &description.chat.sources;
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
    rules: &Rules,
    description: &'a Description,
    vocabulary: &'a Vocabulary<'_>,
) -> Expressed<BTreeMap<&'a str, &'a str>> {
    let is_in_template =
        |name: &str| description.chat.sources.values().any(|text| text.contains(name));
    let mut named: BTreeMap<&str, &str> =
        description.chat.named_tokens.iter().map(|(name, text)| (&**name, &**text)).collect();
    for (name, id) in description.roles.by_name() {
        let Some(text) = id.map(|id| vocabulary.text(id)).transpose()? else { continue };
        match named.get(name) {
            None if description.lends_role(name, rules) => drop(named.insert(name, text)),
            None => {}
            Some(&other) if other.is_empty() || other == text => {}
            Some(_) if is_in_template(name) => {
                return because(format!("its chat template has another {name} than the tokenizer"));
            }
            Some(_) => drop(named.insert(name, text)),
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
