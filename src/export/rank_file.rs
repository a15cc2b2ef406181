//! Writes the three things that define an encoding in tiktoken. The ranks go in a rank file. The
//! pattern and the special tokens go in a JSON file, under the names of tiktoken's arguments.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rustc_hash::FxHashSet;
use serde_json::{Map, json};

use super::refusal::{Expressed, because};
use super::regexes::for_tiktoken;
use crate::bpe::tables::last_merges;
use crate::definition::merges::Merges;
use crate::definition::tokens::{Tokens, TokensBuilder};
use crate::definition::{Alphabet, Definition, Dialect};
use crate::engine::Engine;
use crate::error::excerpt;

pub(super) fn settings(engine: &Engine) -> Expressed<String> {
    let rules = &engine.definition.rules;
    if rules.alphabet != Alphabet::Bytes {
        return because("it is not a plain byte-level one");
    }
    if !rules.normalize.is_empty() {
        return because("it normalizes text");
    }
    let only_step = rules.split.first().filter(|_| rules.split.len() == 1);
    let Some(step) = only_step.and_then(|step| rules.dialect.delimiter_of(step)) else {
        return because("it does not split text by just one pattern");
    };
    if let Some(token) = rules.added.iter().find(|t| t.lstrip || t.rstrip || t.single_word) {
        let text = excerpt(token.text.as_bytes());
        return because(format!("the added token {text} depends on the text around it"));
    }
    let specials = Map::from_iter(rules.added.iter().map(|t| (t.text.clone(), t.id.into())));
    Ok(format!("{:#}\n", json!({"pat_str": for_tiktoken(&step)?, "special_tokens": specials})))
}

pub(super) fn ranks(engine: &Engine) -> Expressed<String> {
    if engine.definition.rules.dialect != Dialect::Tiktoken && engine.tables.ids.lacks_bytes() {
        return because("some bytes have no token, and tiktoken would fail on them");
    }
    let tokens = match engine.definition.merges {
        Merges::ByRank => engine.tokens().clone(),
        _ => ranked_tokens(&engine.definition)?,
    };
    Ok(tokens.iter().map(|(id, token)| format!("{} {id}\n", STANDARD.encode(token))).collect())
}

/// The tokens of a definition with listed merges, if merging them by rank gives the same ids.
fn ranked_tokens(Definition { tokens, merges, rules }: &Definition) -> Expressed<Tokens> {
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
