//! Decides which ids go around a text. Only a `tokenizer.json` has a place to say so itself.

use super::classes::{Family, TokenizerClass};
use super::settings::{RoleIds, Settings};
use crate::definition::{Definition, Description, Dialect, Markers, PairSlot, Rules};

/// Replaces the markers of a `tokenizer.json` if both versions of transformers do so alike. Version 5
/// then takes the default of the class, and version 4 takes the flags.
pub(super) fn replace(
    Settings { flags, .. }: &Settings,
    class: TokenizerClass,
    [bos, ..]: RoleIds,
    Definition { rules, description, .. }: &mut Definition,
) {
    let adds_bos = class.is_generative();
    if class.has_own_markers
        && flags.add_bos_token != Some(!adds_bos)
        && flags.add_eos_token != Some(true)
    {
        rules.markers = Markers::starting_with(bos.filter(|_| adds_bos));
        description.pair.clear();
    }
}

/// Sets the markers for a file of any other format.
pub(super) fn apply(
    Settings { flags, converted_markers, .. }: &Settings,
    class: TokenizerClass,
    [bos, eos, _, sep, _, cls, _]: RoleIds,
    Definition { rules, description, .. }: &mut Definition,
) {
    if let (Family::Roberta | Family::Bert, Some(cls), Some(sep)) = (class.family, cls, sep) {
        return as_encoder(class.family, cls, sep, rules, description);
    }
    if class.family == Family::Whisper && converted_markers.is_none() {
        return as_whisper(eos, rules, description);
    }
    let (adds_bos, adds_eos) = match converted_markers {
        Some(converted) if converted.len() > 0 || flags.add_bos_token != Some(true) => {
            return rules.markers.clone_from(converted);
        }
        // These are `vocab.json` and `merges.txt`. Version 4 reads only this flag, and only for GPT-2.
        _ if rules.dialect == Dialect::Tokenizers => {
            (flags.add_bos_token.filter(|_| class.family == Family::Gpt2), None)
        }
        _ => (flags.add_bos_token.or(class.is_generative().then_some(true)), flags.add_eos_token),
    };
    let own = description.completed_roles(rules);
    let Markers { prefix, suffix } = &mut rules.markers;
    for (ids, is_added, id) in
        [(prefix, adds_bos, bos.or(own.bos)), (suffix, adds_eos, eos.or(own.eos))]
    {
        if let Some(is_added) = is_added {
            *ids = id.filter(|_| is_added).into_iter().collect();
        }
    }
}

fn as_encoder(
    family: Family,
    cls: u32,
    sep: u32,
    rules: &mut Rules,
    description: &mut Description,
) {
    rules.markers = Markers { prefix: vec![cls], suffix: vec![sep] };
    description.pair = match family {
        Family::Roberta => PairSlot::as_roberta(cls, sep),
        _ => PairSlot::as_bert(cls, sep),
    };
}

fn as_whisper(eos: Option<u32>, rules: &mut Rules, description: &mut Description) {
    let id = |text| rules.added.iter().find(|token| token.text == text).map(|token| token.id);
    if let [Some(start), Some(mode), Some(end)] =
        [id("<|startoftranscript|>"), id("<|notimestamps|>"), eos]
    {
        rules.markers = Markers { prefix: vec![start, mode], suffix: vec![end] };
        let slots = [PairSlot::Id(start), PairSlot::Id(mode), PairSlot::First];
        let second = [(PairSlot::Second, 1), (PairSlot::Id(end), 1)];
        description.pair = slots.map(|slot| (slot, 0)).into_iter().chain(second).collect();
    }
}
