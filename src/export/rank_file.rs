//! Writes the three things that define an encoding in tiktoken. The ranks go in a rank file. The
//! pattern and the special tokens go in a JSON file, under the names of tiktoken's arguments.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rustc_hash::FxHashSet;
use serde_json::{Map, json};

use super::refusal::{Expressed, Refusal, because};
use super::regexes::for_tiktoken;
use crate::definition::merges::Merges;
use crate::definition::ranks::Ranks;
use crate::definition::tokens::{Tokens, TokensBuilder};
use crate::definition::{
    AddedToken, Alphabet, Definition, Dialect, Model, NormalStep, Roles, Rules, SplitStep,
};
use crate::engine::Engine;
use crate::error::{Error, Result, excerpt};
use crate::model::ModelTables;
use crate::model::bpe::tables::last_merges;
use crate::pipeline::means_the_same_in_tiktoken;

/// The split pattern as the rules spell it, if it is their only step and means the same in tiktoken.
pub(crate) fn own_pattern(rules: &Rules) -> Option<&str> {
    let is_portable = |step| {
        rules.dialect == Dialect::Tiktoken
            || rules.alphabet == Alphabet::Bytes
                && means_the_same_in_tiktoken(step, rules.conventions())
    };
    match rules.split.as_slice() {
        [step @ SplitStep::Pattern(pattern)] if is_portable(step) => Some(pattern),
        _ => None,
    }
}

/// Whether the ordinary tokens, the special tokens and [`own_pattern`] fully describe a tokenizer. If
/// so, tiktoken gives the same ids from those three.
pub(crate) fn fits_tiktoken(Definition { model, rules, description, .. }: &Definition) -> bool {
    let is_plain =
        |token: &AddedToken| token.special && !(token.lstrip || token.rstrip || token.single_word);
    rules.dialect == Dialect::Tiktoken
        && *model == Model::Bpe(Merges::ByRank)
        && own_pattern(rules).is_some()
        && rules.normalize.is_empty()
        && rules.markers.len() == 0
        && !rules.splits_special
        && rules.added.iter().all(is_plain)
        && description.roles == Roles::default()
        && description.chat.is_empty()
        && !description.is_end_in_doubt
}

/// The pattern with which tiktoken would split text as `engine` does. The text must be in the normal
/// form of Unicode that `engine` has, if any.
pub(crate) fn tiktoken_pattern(engine: &Engine) -> Result<String> {
    let is_normal_form = |step: &NormalStep| matches!(step, NormalStep::Unicode(_));
    match engine.definition.rules.normalize.iter().all(is_normal_form) {
        true => pattern(engine),
        false => because("it rewrites text before it splits it"),
    }
    .map_err(beyond_tiktoken)
}

/// The ranks with which tiktoken would merge as `engine` does.
pub(crate) fn tiktoken_ranks(engine: &Engine) -> Result<Ranks> {
    ranks(engine).map_err(beyond_tiktoken)
}

fn beyond_tiktoken(Refusal(reason): Refusal) -> Error {
    Error::Unsupported(format!(
        "tiktoken cannot express this tokenizer, because {reason}; to list its tokens, use `vocabulary`"
    ))
}

pub(super) fn settings_file(engine: &Engine) -> Expressed<String> {
    let rules = &engine.definition.rules;
    check_alphabet(rules)?;
    if !rules.normalize.is_empty() {
        return because("it normalizes text");
    }
    let specials = Map::from_iter(rules.added.iter().map(|t| (t.text.clone(), t.id.into())));
    Ok(format!("{:#}\n", json!({"pat_str": pattern(engine)?, "special_tokens": specials})))
}

pub(super) fn ranks_file(engine: &Engine) -> Expressed<String> {
    let line = |(id, token): (u32, &[u8])| match token {
        [] => format!("= {id}\n"),
        _ => format!("{} {id}\n", STANDARD.encode(token)),
    };
    Ok(ranks(engine)?.listed().into_iter().map(line).collect())
}

fn check_alphabet(rules: &Rules) -> Expressed<()> {
    if rules.alphabet == Alphabet::Bytes {
        Ok(())
    } else {
        because("it is not a plain byte-level one")
    }
}

fn pattern(engine: &Engine) -> Expressed<String> {
    let rules = &engine.definition.rules;
    check_alphabet(rules)?;
    let only_step = rules.split.first().filter(|_| rules.split.len() == 1);
    let Some(step) = only_step.and_then(|step| rules.conventions().delimiter_of(step)) else {
        return because("it does not split text by just one pattern");
    };
    if let Some(token) = rules.added.iter().find(|t| t.lstrip || t.rstrip || t.single_word) {
        let text = excerpt(token.text.as_bytes());
        return because(format!("the added token {text} depends on the text around it"));
    }
    for_tiktoken(&step)
}

fn ranks(engine: &Engine) -> Expressed<Ranks> {
    let rules = &engine.definition.rules;
    let ModelTables::Bpe(bpe) = &engine.tables.model else {
        return because(format!("it is a {} model", engine.definition.model.name()));
    };
    check_alphabet(rules)?;
    if !rules.conventions().fails_on_unknown_atoms && bpe.ids.lacks_bytes() {
        return because("some bytes have no token, and tiktoken would fail on them");
    }
    let tokens = match &bpe.merges {
        Merges::ByRank => engine.tokens().clone(),
        merges => ranked_tokens(engine.tokens(), merges, rules)?,
    };
    let empty = rules.decode_only.iter().find(|(_, text)| text.is_empty()).map(|&(id, _)| id);
    Ok(Ranks { tokens, empty })
}

/// The tokens of a definition with listed merges, if merging them by rank gives the same ids.
fn ranked_tokens(tokens: &Tokens, merges: &Merges, rules: &Rules) -> Expressed<Tokens> {
    let listed = Vec::from_iter(last_merges(tokens, merges, &Alphabet::Bytes)?);
    let merged = FxHashSet::from_iter(listed.iter().map(|merge| merge.id));
    let added = FxHashSet::from_iter(rules.added.iter().map(|token| token.id));
    let mut ranked = TokensBuilder::default();
    for (id, token) in tokens.iter() {
        if token.len() == 1 || merged.contains(&id) || merges.whole_pieces_first() {
            ranked.push(token, id.into(), 0)?;
        } else if !added.contains(&id) {
            return because(format!("no merge makes the token {}", excerpt(token)));
        }
    }
    let ranked = ranked.finish()?;
    if last_merges(&ranked, &Merges::ByRank, &Alphabet::Bytes)?.ne(listed) {
        return because("its merges do not run in the order of its ids");
    }
    Ok(ranked)
}
