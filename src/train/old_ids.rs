//! Spells the tokens that a tokenizer has gained in the ids of the tokenizer that it was made from.

use crate::engine::{Engine, Runner};
use crate::error::{Result, refused};
use crate::pipeline::Origin;
use crate::pipeline::policy::AS_TEXT;

pub(crate) fn old_ids(new: &Engine, old: Runner<'_>) -> Result<Vec<(u32, Vec<u32>)>> {
    let last_old = old.engine.max_token_id();
    if let Some(id) =
        ids_of(old.engine).find(|&id| old.engine.token_bytes(id) != new.token_bytes(id))
    {
        return Err(refused(format!(
            "the id {id} means different things in the two tokenizers; call this on the larger \
             one, and pass the one that it was made from"
        )));
    }
    let mut gained = Vec::from_iter(ids_of(new).filter(|&id| id > last_old));
    gained.sort_unstable();
    gained.dedup();
    let spell = |id| match new.tokens().get(id) {
        // A learned token may start or end inside a character, and is never split.
        Some(token) => old.engine.encode_from_atoms(token),
        None => {
            let text = String::from_utf8_lossy(new.token_bytes(id).unwrap_or_default());
            old.encode_from(Origin::Middle, &text, &AS_TEXT)
        }
    };
    gained.into_iter().map(|id| Ok((id, spell(id)?))).collect()
}

fn ids_of(engine: &Engine) -> impl Iterator<Item = u32> {
    let others = engine.definition.rules.other_tokens().map(|(id, _)| id);
    engine.tokens().iter().map(|(id, _)| id).chain(others)
}
