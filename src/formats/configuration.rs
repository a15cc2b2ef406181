//! Applies a model's `tokenizer_config.json`, `special_tokens_map.json` and `added_tokens.json` to
//! its tokenizer, as transformers does. They name the start, end and padding tokens, and may list
//! tokens that the tokenizer's own file lacks. They never change its steps. Chat templates come
//! from the first of these files too, unless they have files of their own.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::file::without_bom;
use super::folder::ModelFiles;
use super::json::{Json, Object, with_settings};
use super::sources::Sources;
use super::vocab::described_token;
use crate::definition::tokens::Tokens;
use crate::definition::{
    AddedToken, Alphabet, ChatTemplates, DEFAULT_TEMPLATE, Definition, Dialect, Roles, Rules,
    byte_level,
};
use crate::error::{Result, excerpt, invalid};

/// transformers adds the tokens under these keys first, in this order.
pub(crate) const ROLES: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

#[derive(Default)]
struct Configuration {
    /// The tokens that are listed with an id.
    listed: BTreeMap<u32, AddedToken>,
    /// The texts in `added_tokens.json`, by their ids.
    listed_texts: BTreeMap<u32, String>,
    /// The token under each key of [`ROLES`].
    roles: [Option<AddedToken>; ROLES.len()],
    other_specials: Vec<AddedToken>,
    chat: ChatTemplates,
}

pub(super) fn apply(
    files: &ModelFiles,
    definition: Definition,
    sources: &Sources,
) -> Result<Definition> {
    let mut configuration = Configuration::default();
    for path in [&files.config, &files.special_tokens_map].into_iter().flatten() {
        with_settings(sources, path, |root| configuration.read_settings(root))?;
    }
    if let Some(path) = &files.added_tokens {
        with_settings(sources, path, |root| {
            for (text, id) in root.iter() {
                configuration.listed_texts.insert(id.id()?, text.to_owned());
            }
            Ok(())
        })?;
    }
    if !files.chat_templates.is_empty() {
        configuration.chat.sources.clear();
    }
    for (name, path) in &files.chat_templates {
        configuration.chat.sources.insert(name.clone(), sources.with_file(path, template_text)?);
    }
    let Definition { tokens, merges, mut rules } = definition;
    configuration.apply(&tokens, &mut rules)?;
    Definition::new(tokens, merges, rules)
}

/// The source in a template's file. Its line ends are LF, as when Python reads the file.
pub fn template_text(file: &[u8]) -> Result<String> {
    let text = str::from_utf8(without_bom(file)).map_err(|cause| {
        invalid(format!("this chat template is not UTF-8: {cause}; save it as UTF-8"))
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads one template, a list of named templates, or an object of them.
fn template_sources(value: &Json<'_>) -> Result<BTreeMap<String, String>> {
    if value.is_object() {
        let templates = value.object()?;
        return templates
            .iter()
            .map(|(name, text)| Ok((name.to_owned(), text.string()?)))
            .collect();
    }
    let Ok(templates) = value.items() else {
        return Ok([(DEFAULT_TEMPLATE.to_owned(), value.string()?)].into());
    };
    let named = |template: Json<'_>| {
        let template = template.object()?;
        Ok((template.require("name")?.string()?, template.require("template")?.string()?))
    };
    templates.map(named).collect()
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

impl Configuration {
    fn read_settings(&mut self, root: &Object<'_>) -> Result<()> {
        let mut extras = Vec::new();
        for (key, value) in root.iter().filter(|(_, value)| !value.is_null()) {
            if let Some(role) = ROLES.iter().position(|role| *role == key) {
                self.roles[role] = Some(self.named_token(key, &value)?);
            } else if key.ends_with("_token") && value.string().is_ok() {
                let token = self.named_token(key, &value)?;
                self.other_specials.push(token);
            } else if key == "additional_special_tokens" || key == "extra_special_tokens" {
                if value.is_object() {
                    for (name, token) in value.object()?.iter() {
                        extras.push(self.named_token(name, &token)?);
                    }
                } else {
                    extras.extend(
                        value.items()?.map(|t| special_token(&t)).collect::<Result<Vec<_>>>()?,
                    );
                }
            } else if key == "chat_template" {
                self.chat.sources = template_sources(&value)?;
            } else if key == "added_tokens_decoder" {
                for (id, token) in value.object()?.iter() {
                    let id = id.parse().map_err(|_| token.invalid("must be under its id"))?;
                    self.listed.insert(id, described_token(&token.object()?)?);
                }
            }
        }
        self.other_specials.extend(extras);
        Ok(())
    }

    /// Reads a special token that a template may refer to as `name`.
    fn named_token(&mut self, name: &str, token: &Json<'_>) -> Result<AddedToken> {
        let token = special_token(token)?;
        self.chat.named_tokens.insert(name.to_owned(), token.text.clone());
        Ok(token)
    }

    fn apply(self, tokens: &Tokens, rules: &mut Rules) -> Result<()> {
        let mut additions = Additions::new(tokens, rules);
        let specials = || self.roles.iter().flatten().chain(&self.other_specials);
        let special_of: FxHashMap<_, _> = specials().map(|token| (&token.text, token)).collect();
        for (&id, token) in &self.listed {
            additions.add(token.clone(), Some(id))?;
        }
        for (&id, text) in &self.listed_texts {
            if !additions.added.contains_key(text) {
                let special = special_of.contains_key(text);
                let token = AddedToken {
                    text: text.clone(),
                    special,
                    normalized: !special,
                    ..AddedToken::default()
                };
                additions.add(token, Some(id))?;
            }
        }
        for token in specials() {
            if !additions.added.contains_key(&token.text) {
                additions.add(token.clone(), None)?;
            }
        }
        let mut added = additions.added;
        let [bos, eos, _, _, pad, ..] = self.roles.map(|token| {
            let token = added.get_mut(&token?.text)?;
            token.special = true;
            Some(token.id)
        });
        let own = rules.roles;
        rules.roles = Roles { bos: bos.or(own.bos), eos: eos.or(own.eos), pad: pad.or(own.pad) };
        rules.added = added.into_values().collect();
        if !self.chat.is_empty() {
            rules.chat = self.chat;
        }
        Ok(())
    }
}

/// The added tokens of a tokenizer, while more are being added.
struct Additions<'a> {
    tokens: &'a Tokens,
    rules: &'a Rules,
    added: FxHashMap<String, AddedToken>,
    /// The text of the added token that has each id.
    texts: FxHashMap<u32, String>,
    /// The id of each other token, by its bytes. It is filled on first use.
    ids: FxHashMap<&'a [u8], u32>,
    next_id: u32,
}

impl<'a> Additions<'a> {
    fn new(tokens: &'a Tokens, rules: &'a Rules) -> Self {
        let other_ids = rules.other_tokens().map(|(id, _)| id + 1);
        Self {
            tokens,
            rules,
            added: rules.added.iter().map(|token| (token.text.clone(), token.clone())).collect(),
            texts: rules.added.iter().map(|token| (token.id, token.text.clone())).collect(),
            ids: FxHashMap::default(),
            next_id: other_ids.fold(tokens.id_limit(), u32::max),
        }
    }

    /// The id of the token that the tokenizer's file writes as `text`, if it is not an added one.
    fn id_in_vocabulary(&mut self, text: &str) -> Option<u32> {
        if self.ids.is_empty() {
            self.ids.extend(self.tokens.iter().map(|(id, token)| (token, id)));
        }
        let bytes = match self.rules.alphabet {
            Alphabet::Characters { .. }
                if text.contains(' ') && self.rules.alphabet.mark().is_some() =>
            {
                None
            }
            Alphabet::Characters { .. } => {
                Some(self.rules.alphabet.unmarked(text).as_bytes().to_vec())
            }
            _ => byte_level::decode(text),
        };
        let decode_only =
            || self.rules.decode_only.iter().find(|token| token.1 == text).map(|token| token.0);
        bytes.and_then(|bytes| self.ids.get(&*bytes).copied()).or_else(decode_only)
    }

    /// Adds a token, or replaces the flags of one with the same text. tokenizers numbers new tokens
    /// itself. For a file of another library, `listed_id` decides, and renames a token that has it.
    fn add(&mut self, mut token: AddedToken, listed_id: Option<u32>) -> Result<()> {
        if token.text.is_empty() {
            return Ok(());
        }
        let earlier = self.added.remove(&token.text);
        let numbers_itself =
            matches!(self.rules.dialect, Dialect::Tokenizers | Dialect::Tokenizers1);
        if !numbers_itself {
            token.normalized = earlier.as_ref().is_some_and(|earlier| earlier.normalized);
        }
        token.id = match listed_id.filter(|_| !numbers_itself) {
            Some(id)
                if self.tokens.get(id).is_some()
                    && self.id_in_vocabulary(&token.text) != Some(id) =>
            {
                return Err(invalid(format!(
                    "the configuration gives {} the id {id}, which in the vocabulary is another \
                     text; load the tokenizer's file alone, or mend the configuration",
                    excerpt(token.text.as_bytes())
                )));
            }
            Some(id) => id,
            None => (earlier.map(|earlier| earlier.id))
                .or_else(|| self.id_in_vocabulary(&token.text))
                .unwrap_or(self.next_id),
        };
        if let Some(renamed) = self.texts.insert(token.id, token.text.clone())
            && self.added.get(&renamed).is_some_and(|other| other.id == token.id)
        {
            self.added.remove(&renamed);
        }
        self.next_id = self.next_id.max(token.id.saturating_add(1));
        self.added.insert(token.text.clone(), token);
        Ok(())
    }
}
