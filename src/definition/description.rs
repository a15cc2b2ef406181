//! What a model's files say about it, besides how a text becomes ids. Encoding and decoding read none
//! of this.

use std::collections::BTreeMap;

use super::chat_templates::ChatTemplates;
use super::markers::{Markers, PairLayout};
use super::roles::Roles;
use super::rules::Rules;

/// The settings that limit a model's input: that of transformers, and that of sentence-transformers.
pub(crate) const MODEL_LIMIT: &str = "model_max_length";
pub(crate) const SENTENCE_LIMIT: &str = "max_seq_length";

/// The setting that lists the ids at which sampling stops. It comes from `generation_config.json`.
pub(crate) const STOP_IDS: &str = "stop_token_ids";

/// The limit that a setting's JSON gives. Files write a huge number for none, and some write `512.0`.
pub(crate) fn limit_in(json: &str) -> Option<usize> {
    json.parse().ok().filter(|limit| (1.0..1e9).contains(limit)).map(|limit: f64| limit as usize)
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Description {
    /// The roles that the model names, where they are not the usual ones.
    pub roles: Roles,
    /// Whether several tokens could end a text, and no file says which one does.
    pub is_end_in_doubt: bool,
    pub chat: ChatTemplates,
    /// It is empty if each text of a pair gets the markers of a single text.
    pub pair: PairLayout,
    /// Set if tokenizers trims spaces off offsets. It is that step's `add_prefix_space`.
    pub trims_offsets: Option<bool>,
    /// Settings of `tokenizer_config.json`, such as `model_max_length`. Each value is JSON.
    pub settings: BTreeMap<String, String>,
}

impl Description {
    /// Drops what `rules` imply, which must be canonical themselves.
    pub(super) fn canonical(mut self, rules: &Rules) -> Self {
        self.roles = self.roles.unusual(&rules.markers, |name| rules.special_id(name));
        let named = |(name, id): (&str, Option<u32>)| {
            Some((name.to_owned(), rules.added_token(id?)?.text.clone()))
        };
        let of_roles =
            self.completed_roles(rules).by_name().into_iter().filter_map(named).collect();
        self.chat = self.chat.canonical(&of_roles);
        if self.pair == rules.markers.for_each_of_two() {
            self.pair.clear();
        }
        self
    }

    /// The most tokens that the model takes, with its markers.
    pub fn max_length(&self) -> Option<usize> {
        [SENTENCE_LIMIT, MODEL_LIMIT].iter().find_map(|&key| limit_in(self.settings.get(key)?))
    }

    /// The ids at which the model's makers stop sampling, where that is not just its end token.
    pub fn stop_ids(&self) -> impl Iterator<Item = u32> {
        let list = self.settings.get(STOP_IDS).map_or("", |json| json.trim_matches(['[', ']']));
        list.split(',').flat_map(|id| id.trim().parse())
    }

    /// The layout of a pair, if each text would otherwise get `markers`.
    pub fn pair_layout(&self, markers: &Markers) -> PairLayout {
        if self.pair.is_empty() { markers.for_each_of_two() } else { self.pair.clone() }
    }

    /// The roles, with a guess for each that is not named.
    pub fn completed_roles(&self, rules: &Rules) -> Roles {
        self.roles.completed(&rules.markers, |name| rules.special_id(name))
    }

    /// Whether the role `name`, such as `bos_token`, stands in for a named token that is missing. A chat
    /// template always gets the start and end tokens, if the model has them. But a configuration that
    /// names an end token would also name a start token, so a mere guess at that does not count.
    pub fn lends_role(&self, name: &str, rules: &Rules) -> bool {
        let named = &self.chat.named_tokens;
        let is_guess = rules.conventions().leaves_roles_open && rules.markers.prefix.is_empty();
        match name {
            _ if named.contains_key(name) => false,
            "bos_token" => !(is_guess && named.contains_key("eos_token")),
            "eos_token" => true,
            _ => named.is_empty(),
        }
    }

    /// Notes whether the end token could only be guessed. A reader calls it once it has set the
    /// roles that its files name.
    pub fn note_doubt_about_end(&mut self, rules: &Rules) {
        let is_named = self.roles.eos.is_some() || !rules.markers.suffix.is_empty();
        self.is_end_in_doubt = !is_named && rules.possible_ends().count() > 1;
    }
}
