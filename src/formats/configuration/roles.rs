//! Decides which tokens start, end and pad a text, where a configuration does not simply name them.

use super::classes::TokenizerClass;
use super::settings::{ROLES, RoleIds, Settings};
use crate::definition::{AddedToken, Definition, Description, Roles, Rules};

/// Gives each role that `settings` leaves open the default token of `class`.
pub(super) fn name_defaults(class: TokenizerClass, rules: &Rules, settings: &mut Settings) {
    for (role, text) in class.tokens() {
        let is_open = settings.roles[role].is_none() && !settings.null_roles.contains(ROLES[role]);
        let is_special = rules.added.iter().any(|token| token.special && token.text == text);
        if is_open && (is_special || !class.is_only_of_version_4) {
            let token = AddedToken { text: text.into(), special: true, ..AddedToken::default() };
            settings.roles[role] = Some(token);
            settings.chat.named_tokens.insert(ROLES[role].into(), text.into());
        }
    }
}

pub(super) fn set([bos, eos, _, _, pad, ..]: RoleIds, description: &mut Description) {
    let own = description.roles;
    description.roles = Roles { bos: bos.or(own.bos), eos: eos.or(own.eos), pad: pad.or(own.pad) };
}

/// Notes whether the end token is in doubt. The network's own configuration may settle that.
pub(super) fn settle_end(
    settings: &Settings,
    Definition { rules, description, .. }: &mut Definition,
) {
    if rules.conventions().leaves_roles_open || description.roles.eos.is_some() {
        description.note_doubt_about_end(rules);
    }
    let Some(model) = settings.model.as_ref().filter(|_| description.is_end_in_doubt) else {
        return;
    };
    let ends = rules.possible_ends().map(|token| token.id).filter(|id| model.end_ids.contains(id));
    if let [only] = Vec::from_iter(ends)[..] {
        (description.roles.eos, description.is_end_in_doubt) = (Some(only), false);
    }
}

/// Keeps a chat template from getting a guessed token whose role the configuration sets to null.
pub(super) fn hide_nulls(
    settings: &Settings,
    Definition { rules, description, .. }: &mut Definition,
) {
    let [bos, eos, _] = description.completed_roles(rules).by_name();
    for (name, guess) in [bos, eos] {
        if guess.is_some()
            && settings.null_roles.contains(name)
            && description.lends_role(name, rules)
        {
            description.chat.named_tokens.insert(name.into(), String::new());
        }
    }
}
