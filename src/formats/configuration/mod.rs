//! Applies transformers' configuration files to a model's tokenizer. They name the start, end and
//! padding tokens, may list tokens that the tokenizer's own file lacks, and bring the chat templates.
//! A few of their settings change the tokenizer's steps.

mod additions;
mod classes;
mod encoders;
mod markers;
mod roles;
mod settings;
mod steps;
pub mod templates;

use rustc_hash::FxHashMap;

use super::folder::ModelFiles;
use super::json::Object;
use super::sources::Sources;
use crate::definition::tokens::Tokens;
use crate::definition::{AddedToken, Definition, Rules, STOP_IDS};
use crate::error::{Result, invalid};
use additions::Additions;
use classes::TokenizerClass;
use settings::{RoleIds, Settings};

pub(crate) use settings::{ModelConfig, ROLES};

/// The kinds of file that a configuration treats differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileKind {
    TokenizerJson,
    /// GGUF, which has a configuration of its own.
    Gguf,
    /// BERT's list of tokens, which means nothing without a configuration.
    VocabTxt,
    Other,
}

/// Applies the configuration in a model's folder. A file that the user named keeps its own steps, and
/// the flags of its own tokens.
pub(super) fn apply(
    files: &ModelFiles,
    (mut definition, kind): (Definition, FileKind),
    sources: &Sources,
) -> Result<Definition> {
    let mut settings = Settings::of_model(files, sources)?;
    if !files.is_named {
        encoders::check_class(files, &definition, &settings)?;
    } else if encoders::is_sentencepiece_unigram(&definition) {
        // The configuration describes what a class makes of this file, which may have other ids.
        return Ok(definition);
    }
    if kind == FileKind::VocabTxt {
        encoders::settle_class(files, &definition, &mut settings)?;
    }
    let class = TokenizerClass::of(&settings, &definition);
    let Definition { tokens, rules, .. } = &mut definition;
    roles::name_defaults(class, rules, &mut settings);
    if files.is_named {
        leave_own_tokens(rules, &mut settings);
        check_belonging(&settings, tokens, rules)?;
    }
    let ids = add_tokens(&settings, tokens, rules)?;
    if kind != FileKind::TokenizerJson {
        markers::apply(&settings, class, ids, &mut definition);
    } else {
        markers::replace(&settings, class, ids, &mut definition);
    }
    if !files.is_named {
        let Definition { tokens, rules, .. } = &mut definition;
        steps::apply(&settings, class, rules);
        if kind == FileKind::TokenizerJson {
            steps::fix_mistral_regex(&settings, tokens.id_limit(), rules);
        }
        rules.splits_special = settings.flags.split_special_tokens == Some(true);
    }
    if kind == FileKind::VocabTxt {
        encoders::complete_vocab_txt(ids, &mut definition)?;
    }
    if kind == FileKind::VocabTxt || !files.is_named {
        encoders::set_bert_steps(&settings, class, &mut definition);
    }
    if !files.is_named {
        encoders::lowercase_sentences(&settings, &mut definition);
    }
    encoders::describe(class, &definition, &mut settings);
    if class.is_generative() && !class.is_only_of_version_4 {
        settings.passed_on.entry("padding_side".into()).or_insert(r#""left""#.into());
    }
    describe(settings, ids, definition)
}

/// Applies only the tokens, the roles and the chat templates, as 0.2.0 did. This exists only to open
/// old shards: see [`super::release`].
pub(super) fn apply_as_earlier(
    files: &ModelFiles,
    mut definition: Definition,
    sources: &Sources,
) -> Result<Definition> {
    let settings = Settings::of_model(files, sources)?;
    let ids = add_tokens(&settings, &definition.tokens, &mut definition.rules)?;
    roles::set(ids, &mut definition.description);
    if !settings.chat.is_empty() {
        definition.description.chat = settings.chat;
    }
    definition.canonical()
}

/// Applies the settings of a tokenizer that transformers has loaded. Its back end has every step and
/// every token already, so nothing is added.
pub(super) fn apply_live(
    config: &Object<'_>,
    (mut definition, kind): (Definition, FileKind),
) -> Result<Definition> {
    let mut settings = Settings::default();
    settings.read(config)?;
    let mut known = Additions::new(&definition.tokens, &definition.rules);
    let ids = settings.roles.each_ref().map(|token| {
        let text = &token.as_ref()?.text;
        known.added.get(text).map(|token| token.id).or_else(|| known.id_in_vocabulary(text))
    });
    if kind != FileKind::TokenizerJson {
        let class = TokenizerClass::of(&settings, &definition);
        markers::apply(&settings, class, ids, &mut definition);
    }
    definition.rules.splits_special = settings.flags.split_special_tokens == Some(true);
    describe(settings, ids, definition)
}

/// Drops the tokens of `settings` that would change one of the file's own.
fn leave_own_tokens(rules: &Rules, settings: &mut Settings) {
    let own: FxHashMap<_, _> = rules.added.iter().map(|token| (&*token.text, token.id)).collect();
    settings.listed.retain(|id, token| own.get(&*token.text) != Some(id));
    if rules.decoding.hides_special {
        // sentencepiece never finds its unknown token in a text, and decodes it to another one.
        let listed = rules.decode_only.iter().filter_map(|(id, _)| settings.listed.remove(id));
        let mut unknown = Vec::from_iter(listed.map(|token| token.text));
        let [_, _, named, ..] = &settings.roles;
        unknown.extend(named.iter().map(|token| token.text.clone()));
        settings.listed_texts.retain(|_, text| !unknown.contains(text));
        settings.other_specials.retain(|token| !unknown.contains(&token.text));
        for role in &mut settings.roles {
            role.take_if(|token| unknown.contains(&token.text));
        }
    }
}

/// Fails if the tokens that `settings` adds start far beyond the file's last id. The file is then most
/// likely left over from another model.
fn check_belonging(settings: &Settings, tokens: &Tokens, rules: &Rules) -> Result<()> {
    /// Some models leave a few ids unused, to round the size of their embedding.
    const WIDEST_GAP: u32 = 4096;
    let size = rules.other_tokens().map(|(id, _)| id + 1).fold(tokens.id_limit(), u32::max);
    match settings.listed.range(size..).next() {
        Some((id, _)) if id - size > WIDEST_GAP => Err(invalid(format!(
            "this tokenizer has {size} ids, but its folder describes one that has over {id}; load \
             the folder, or copy this file to a folder of its own"
        ))),
        _ => Ok(()),
    }
}

fn add_tokens(settings: &Settings, tokens: &Tokens, rules: &mut Rules) -> Result<RoleIds> {
    let mut additions = Additions::new(tokens, rules);
    let specials = || settings.roles.iter().flatten().chain(&settings.other_specials);
    let special_of: FxHashMap<_, _> = specials().map(|token| (&token.text, token)).collect();
    for (&id, token) in &settings.listed {
        additions.add(token.clone(), Some(id))?;
    }
    for (&id, text) in &settings.listed_texts {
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
    let ids = settings.roles.each_ref().map(|token| {
        let token = added.get_mut(&token.as_ref()?.text)?;
        token.special = true;
        Some(token.id)
    });
    rules.added = added.into_values().collect();
    Ok(ids)
}

/// Records the roles, the chat templates, and all that only an export needs.
fn describe(
    mut settings: Settings,
    ids: RoleIds,
    mut definition: Definition,
) -> Result<Definition> {
    roles::set(ids, &mut definition.description);
    roles::settle_end(&settings, &mut definition);
    definition.description.settings = settings.for_export();
    // The end token stops sampling anyway, and listing it would change the fingerprint.
    let end = definition.description.completed_roles(&definition.rules).eos;
    let is_implied = |id| Some(id) == end && !definition.description.is_end_in_doubt;
    if definition.description.stop_ids().all(is_implied) {
        definition.description.settings.remove(STOP_IDS);
    }
    definition.description.chat = std::mem::take(&mut settings.chat);
    roles::hide_nulls(&settings, &mut definition);
    definition.canonical()
}
