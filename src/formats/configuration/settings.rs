//! Reads what a model's configuration files say. Nothing here changes a tokenizer.

use std::collections::{BTreeMap, BTreeSet};

use super::templates::{template_sources, template_text};
use crate::definition::{
    AddedToken, ChatTemplates, MODEL_LIMIT, Markers, SENTENCE_LIMIT, STOP_IDS,
};
use crate::error::Result;
use crate::formats::folder::ModelFiles;
use crate::formats::json::{Json, Object, with_settings};
use crate::formats::sources::Sources;
use crate::formats::tokenizer_json::post_processor;
use crate::formats::vocab::described_token;

/// transformers adds the tokens under these keys first, in this order.
pub(crate) const ROLES: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

/// The id of each of [`ROLES`].
pub(super) type RoleIds = [Option<u32>; ROLES.len()];

/// The key of the special tokens that have no role.
const OTHER_SPECIALS: &str = "additional_special_tokens";

/// The settings that change no id of a text, and that an export passes on.
const PASSED_ON: [&str; 10] = [
    "clean_up_tokenization_spaces",
    SENTENCE_LIMIT,
    "model_input_names",
    MODEL_LIMIT,
    "padding_side",
    "processor_class",
    "response_schema",
    "response_template",
    STOP_IDS,
    "truncation_side",
];

/// What transformers means if one of [`PASSED_ON`] is left out of an export.
const USUAL_VALUES: [&str; 4] =
    ["false", r#"["input_ids","attention_mask"]"#, "1000000000000000019884624838656", r#""right""#];

#[derive(Default)]
pub(super) struct Settings {
    /// The tokens that are listed with an id.
    pub listed: BTreeMap<u32, AddedToken>,
    /// The texts in `added_tokens.json`, by their ids.
    pub listed_texts: BTreeMap<u32, String>,
    /// The token under each key of [`ROLES`].
    pub roles: [Option<AddedToken>; ROLES.len()],
    /// The keys of [`ROLES`] that are null. That says that the model has no such token.
    pub null_roles: BTreeSet<&'static str>,
    pub other_specials: Vec<AddedToken>,
    /// The texts of those of `other_specials` that have no name.
    unnamed_specials: Vec<String>,
    pub chat: ChatTemplates,
    pub class: Option<String>,
    pub flags: Flags,
    /// The JSON of each of [`PASSED_ON`].
    pub passed_on: BTreeMap<String, String>,
    /// The JSON of `max_len`, which older files have in place of `model_max_length`.
    pub older_limit: Option<String>,
    /// `do_lower_case` in the configuration of sentence-transformers.
    pub lowercases_sentences: bool,
    pub model: Option<ModelConfig>,
    /// What the `tokenizer.json` beside the file puts around a text.
    pub converted_markers: Option<Markers>,
}

#[derive(Default)]
pub(super) struct Flags {
    pub add_bos_token: Option<bool>,
    pub add_eos_token: Option<bool>,
    pub add_prefix_space: Option<bool>,
    pub do_lower_case: Option<bool>,
    pub fix_mistral_regex: Option<bool>,
    pub legacy: Option<bool>,
    pub split_special_tokens: Option<bool>,
    pub strip_accents: Option<bool>,
    pub tokenize_chinese_chars: Option<bool>,
}

/// What the network's own `config.json` says about its tokenizer.
pub(crate) struct ModelConfig {
    pub model_type: Option<String>,
    pub(super) tokenizer_class: Option<String>,
    pub(super) transformers_version: Option<String>,
    pub(super) end_ids: Vec<u32>,
    /// The most tokens that the network has positions for.
    pub(super) max_length: Option<u32>,
}

impl ModelConfig {
    /// Many programs have a `config.json`, so a value of another kind counts as none.
    pub fn read(root: &Object<'_>) -> Result<Self> {
        let text = |key| root.get(key)?.string().ok();
        // These number their positions from 2.
        let unused = match text("model_type").as_deref() {
            Some("camembert" | "mpnet" | "roberta" | "xlm-roberta" | "xlm-roberta-xl") => 2,
            _ => 0,
        };
        Ok(Self {
            max_length: root
                .get("max_position_embeddings")
                .and_then(|n| n.id().ok()?.checked_sub(unused)),
            model_type: text("model_type"),
            tokenizer_class: text("tokenizer_class"),
            transformers_version: text("transformers_version"),
            end_ids: end_ids(root).unwrap_or_default(),
        })
    }
}

/// Reads `eos_token_id`, which is one id or a list.
fn end_ids(root: &Object<'_>) -> Result<Vec<u32>> {
    let Some(ids) = root.get("eos_token_id") else { return Ok(Vec::new()) };
    ids.id().map(|id| vec![id]).or_else(|_| ids.read("an id or a list of ids"))
}

/// Reads a special token that is given as its text, or as an object with its flags.
fn special_token(token: &Json<'_>) -> Result<AddedToken> {
    if !token.is_object() {
        return Ok(AddedToken { text: token.string()?, special: true, ..AddedToken::default() });
    }
    let token = token.object()?;
    let normalized = token.flag("normalized")?.unwrap_or(false);
    Ok(AddedToken { special: true, normalized, ..described_token(&token)? })
}

impl Settings {
    pub fn of_model(files: &ModelFiles, sources: &Sources) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(path) = &files.conversion {
            sources.with_file(path, |json| settings.read_conversion(&Object::parse(json)?))?;
        }
        for path in [&files.config, &files.special_tokens_map].into_iter().flatten() {
            with_settings(sources, path, |root| settings.read(root))?;
        }
        if let Some(path) = &files.added_tokens {
            with_settings(sources, path, |root| {
                for (text, id) in root.iter() {
                    settings.listed_texts.insert(id.id()?, text.to_owned());
                }
                Ok(())
            })?;
        }
        if let Some(path) = &files.model_config {
            // A file that was named may lie beside any program's `config.json`, in any syntax.
            let read = with_settings(sources, path, ModelConfig::read);
            settings.model = if files.is_named { read.ok() } else { Some(read?) };
        }
        if let Some(path) = &files.sentence_config {
            with_settings(sources, path, |root| settings.read_sentence_config(root))?;
        }
        if let Some(path) = &files.generation_config {
            let ids = serde_json::json!(with_settings(sources, path, end_ids)?);
            settings.passed_on.insert(STOP_IDS.into(), ids.to_string());
        }
        if let Some(path) = &files.processor_template {
            let read = |root: &Object<'_>| template_sources(&root.require("chat_template")?);
            settings.chat.sources = with_settings(sources, path, read)?;
        }
        if !files.chat_templates.is_empty() {
            settings.chat.sources.clear();
        }
        for (name, path) in &files.chat_templates {
            settings.chat.sources.insert(name.clone(), sources.with_file(path, template_text)?);
        }
        Ok(settings)
    }

    /// The name of the class, without `Tokenizer` or `TokenizerFast`.
    pub fn class_name(&self) -> Option<&str> {
        let name =
            self.class.as_deref().or_else(|| self.model.as_ref()?.tokenizer_class.as_deref())?;
        Some(name.trim_end_matches("Fast").trim_end_matches("Tokenizer"))
    }

    fn read_sentence_config(&mut self, root: &Object<'_>) -> Result<()> {
        self.lowercases_sentences = root.flag("do_lower_case")? == Some(true);
        if let Some(limit) = root.get(SENTENCE_LIMIT) {
            self.passed_on.insert(SENTENCE_LIMIT.into(), limit.id()?.to_string());
        }
        Ok(())
    }

    /// Reads a `tokenizer_config.json` or a `special_tokens_map.json`.
    pub fn read(&mut self, root: &Object<'_>) -> Result<()> {
        let mut extras = Vec::new();
        for (key, value) in root.iter() {
            let role = ROLES.iter().position(|role| *role == key);
            if value.is_null() {
                self.null_roles.extend(role.map(|role| ROLES[role]));
            } else if let Some(role) = role {
                self.roles[role] = Some(self.named_token(key, &value)?);
            } else if key.ends_with("_token") && value.string().is_ok() {
                let token = self.named_token(key, &value)?;
                self.other_specials.push(token);
            } else if key == OTHER_SPECIALS || key == "extra_special_tokens" {
                extras.extend(self.extra_tokens(&value)?);
            } else if key == "chat_template" {
                self.chat.sources = template_sources(&value)?;
            } else if key == "added_tokens_decoder" {
                for (id, token) in value.object()?.iter() {
                    let id = id.parse().map_err(|_| token.invalid("must be under its id"))?;
                    self.listed.insert(id, described_token(&token.object()?)?);
                }
            } else if key == "tokenizer_class" {
                self.class = Some(value.string()?);
            } else if let Some(flag) = self.flags.named(key) {
                *flag = Some(value.read("true or false")?);
            } else if let Some(flag) = self.flags.of_bert(key) {
                *flag = value.read("true or false").ok();
            } else if key == "max_len" {
                self.older_limit = Some(value.compact());
            } else if PASSED_ON.contains(&key) {
                self.passed_on.insert(key.into(), value.compact());
            }
        }
        self.other_specials.extend(extras);
        Ok(())
    }

    /// The settings for an export, as JSON. Those that it implies are left out, so that they do not
    /// change the fingerprint.
    pub fn for_export(&self) -> BTreeMap<String, String> {
        let mut settings = self.passed_on.clone();
        if settings.get(SENTENCE_LIMIT) == settings.get(MODEL_LIMIT) {
            settings.remove(SENTENCE_LIMIT);
        }
        settings.retain(|_, value| !USUAL_VALUES.contains(&&**value));
        if !self.unnamed_specials.is_empty() {
            let texts = serde_json::json!(self.unnamed_specials);
            settings.insert(OTHER_SPECIALS.into(), texts.to_string());
        }
        settings
    }

    /// Reads the added tokens and the markers of a `tokenizer.json` that is not the file in use.
    fn read_conversion(&mut self, root: &Object<'_>) -> Result<()> {
        for token in
            root.get("added_tokens").map(|list| list.items()).transpose()?.into_iter().flatten()
        {
            let token = token.object()?;
            self.listed.insert(token.require("id")?.id()?, described_token(&token)?);
        }
        if root.get("post_processor").is_some() {
            self.converted_markers = Some(post_processor::read(root)?.markers);
        }
        Ok(())
    }

    /// Reads a list of special tokens, or an object that names them.
    fn extra_tokens(&mut self, value: &Json<'_>) -> Result<Vec<AddedToken>> {
        if value.is_object() {
            let named = value.object()?;
            return named.iter().map(|(name, token)| self.named_token(name, &token)).collect();
        }
        let tokens =
            value.items()?.map(|token| special_token(&token)).collect::<Result<Vec<_>>>()?;
        self.unnamed_specials = tokens.iter().map(|token| token.text.clone()).collect();
        Ok(tokens)
    }

    /// Reads a special token that a template may refer to as `name`.
    fn named_token(&mut self, name: &str, token: &Json<'_>) -> Result<AddedToken> {
        let token = special_token(token)?;
        self.chat.named_tokens.insert(name.to_owned(), token.text.clone());
        Ok(token)
    }
}

impl Flags {
    fn named(&mut self, key: &str) -> Option<&mut Option<bool>> {
        Some(match key {
            "add_bos_token" => &mut self.add_bos_token,
            "add_eos_token" => &mut self.add_eos_token,
            "add_prefix_space" => &mut self.add_prefix_space,
            "fix_mistral_regex" => &mut self.fix_mistral_regex,
            "legacy" => &mut self.legacy,
            "split_special_tokens" => &mut self.split_special_tokens,
            _ => return None,
        })
    }

    /// Other classes may have settings of these names, and of any type.
    fn of_bert(&mut self, key: &str) -> Option<&mut Option<bool>> {
        Some(match key {
            "do_lower_case" => &mut self.do_lower_case,
            "strip_accents" => &mut self.strip_accents,
            "tokenize_chinese_chars" => &mut self.tokenize_chinese_chars,
            _ => return None,
        })
    }
}
