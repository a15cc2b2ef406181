//! Decides which ids go around a text, for a tokenizer whose file has no place to say so. A
//! `tokenizer.json` has one, and transformers 5 follows it.

use super::classes::{Class, Family};
use super::settings::{RoleIds, Settings};
use crate::definition::{Dialect, PairSlot, Rules, Template};

pub(super) fn apply(
    Settings { flags, converted_template, .. }: &Settings,
    class: Class,
    [bos, eos, _, sep, _, cls, _]: RoleIds,
    rules: &mut Rules,
) {
    if let (Family::Roberta | Family::Deberta, Some(cls), Some(sep)) = (class.family, cls, sep) {
        return as_encoder(class.family, cls, sep, rules);
    }
    let (adds_bos, adds_eos) = match converted_template {
        Some(converted) if converted.len() > 0 || flags.add_bos_token != Some(true) => {
            return rules.template.clone_from(converted);
        }
        // These are `vocab.json` and `merges.txt`. Version 4 reads only this flag, and only for GPT-2.
        _ if rules.dialect == Dialect::Tokenizers => {
            (flags.add_bos_token.filter(|_| class.family == Family::Gpt2), None)
        }
        _ => (flags.add_bos_token.or(class.is_generative().then_some(true)), flags.add_eos_token),
    };
    let own = rules.completed_roles();
    let Template { prefix, suffix } = &mut rules.template;
    for (ids, is_added, id) in
        [(prefix, adds_bos, bos.or(own.bos)), (suffix, adds_eos, eos.or(own.eos))]
    {
        if let Some(is_added) = is_added {
            *ids = id.filter(|_| is_added).into_iter().collect();
        }
    }
}

fn as_encoder(family: Family, cls: u32, sep: u32, rules: &mut Rules) {
    rules.template = Template { prefix: vec![cls], suffix: vec![sep] };
    rules.description.pair = match family {
        Family::Roberta => PairSlot::as_roberta(cls, sep),
        _ => PairSlot::as_bert(cls, sep),
    };
}
