//! Encodes text that may still be continued, such as a prompt that stops inside a word, or bytes
//! that stop inside a character. The results match tiktoken's, including its heuristics.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::engine::Engine;
use super::runner::Runner;
use crate::definition::Model;
use crate::error::{Error, Result};
use crate::pipeline::policy::{AS_TEXT, SpecialPolicy};
use crate::pipeline::{Origin, Segment};
use crate::sys::{interrupt, memory};

/// An encoded text in two parts. `stable` holds the ids that more text cannot change. `rest` is the
/// open end: the bytes of the ids that could still change.
pub(crate) struct OpenEnd {
    pub stable: Vec<u32>,
    rest: Vec<u8>,
}

impl OpenEnd {
    /// Separates the open end from `ids`, which are the ids of `text`.
    ///
    /// The last piece is always open. If its first token is white space, the white space tokens
    /// before it are open too, because a later newline could join them into one piece.
    pub fn of(
        engine: &Engine,
        text: &str,
        policy: &SpecialPolicy,
        mut ids: Vec<u32>,
    ) -> Result<Self> {
        if !matches!(engine.definition.model, Model::Bpe(_)) {
            return Err(Error::Unsupported(format!(
                "only a BPE can encode a text that is unfinished or not UTF-8, and this is a {} model; \
                 encode whole text with it",
                engine.definition.model.name()
            )));
        }
        let open_ids = engine.encode_piece_plainly(&last_piece(engine, text, policy)?)?;
        let mut stable = ids.len().saturating_sub(open_ids.len());
        let is_blank = |id: &u32| {
            let token = engine.tokens().get(*id);
            token.is_some_and(|token| token.iter().all(|byte| b" \n\t".contains(byte)))
        };
        if ids.get(stable).is_some_and(is_blank) {
            stable -= ids[..stable].iter().rev().take_while(|id| is_blank(id)).count();
        }
        let mut rest = Vec::new();
        for (step, id) in ids.drain(stable..).enumerate() {
            interrupt::poll_at(step)?;
            memory::extend(&mut rest, engine.token_bytes(id).unwrap_or_default())?;
        }
        Ok(Self { stable: ids, rest })
    }

    /// Appends `more` to the open end, encodes that as one piece, and returns all the ids.
    pub fn close(mut self, engine: &Engine, more: &[u8]) -> Result<Vec<u32>> {
        memory::extend(&mut self.rest, more)?;
        memory::extend(&mut self.stable, &engine.encode_piece_plainly(&self.rest)?)?;
        Ok(self.stable)
    }

    /// Lists the ways in which the open end could be encoded once more text follows, in sorted
    /// order. Each completion has just enough ids to cover the open end.
    pub fn completions(&self, runner: Runner<'_>) -> Result<Vec<Vec<u32>>> {
        let (engine, mut completions) = (runner.engine, BTreeSet::new());
        // The last word may go on, so it has no end-of-word suffix yet. A token may bring one.
        let suffix = engine.definition.rules.alphabet.suffix();
        let rest = self.rest.strip_suffix(suffix).unwrap_or(&self.rest);
        // Try each token that could begin at `start` and cover the rest of the open end. The
        // token's extra bytes may move a piece boundary, so the text is split again if it is valid
        // UTF-8.
        for start in 0..rest.len() {
            interrupt::poll_at(start)?;
            for (id, token) in tokens_starting_with(engine, &rest[start..]) {
                let mut continued = memory::with_capacity(start + token.len())?;
                continued.extend(rest[..start].iter().chain(token));
                interrupt::poll(continued.len())?;
                let mut ids = match str::from_utf8(&continued) {
                    _ if start == 0 => vec![id],
                    Ok(continued) if suffix.is_empty() => {
                        runner.encode_from(Origin::Middle, continued, &AS_TEXT)?
                    }
                    _ => engine.encode_from_atoms(&continued)?,
                };
                let mut covered = 0;
                ids.retain(|&id| {
                    let is_needed = covered < rest.len();
                    covered += engine.token_bytes(id).map_or(0, <[u8]>::len);
                    is_needed
                });
                completions.insert(ids);
            }
        }
        // If a word comes next, the last character of a run of white space is split from the run.
        if let Some((last @ 1.., character)) = last_character(rest)
            && character.is_whitespace()
        {
            let [run, last] =
                [&rest[..last], &rest[last..]].map(|part| engine.encode_from_atoms(part));
            completions.insert([run?, last?].concat());
        }
        Ok(completions.into_iter().collect())
    }
}

fn tokens_starting_with<'a>(
    engine: &'a Engine,
    start: &[u8],
) -> impl Iterator<Item = (u32, &'a [u8])> {
    let (tokens, sorted) = (engine.tokens(), engine.ids_by_bytes());
    let from = sorted.partition_point(|&id| tokens.get(id) < Some(start));
    let candidates = sorted[from..].iter().filter_map(|&id| Some((id, tokens.get(id)?)));
    candidates.take_while(move |(_, token)| token.starts_with(start))
}

/// The last piece of `text`, as it is merged. The result is empty if `text` ends with an added token.
fn last_piece(engine: &Engine, text: &str, policy: &SpecialPolicy) -> Result<Vec<u8>> {
    let (pipeline, alphabet) = (&engine.pipeline, &engine.definition.rules.alphabet);
    let mut last = Vec::new();
    pipeline.for_each_segment(text, Origin::Start, policy, |segment| {
        last.clear();
        let Segment::Text(text, origin) = segment else { return Ok(()) };
        pipeline.splitter.for_each_piece(text, origin, &mut |piece| {
            last.clear();
            memory::extend(&mut last, piece)?;
            memory::extend(&mut last, alphabet.suffix())
        })
    })?;
    Ok(match str::from_utf8(&last).map(|text| alphabet.unmarked(text)) {
        Ok(Cow::Owned(unmarked)) => unmarked.into_bytes(),
        _ => last,
    })
}

/// The offset and value of the last character of `bytes`, if they end with a complete character.
fn last_character(bytes: &[u8]) -> Option<(usize, char)> {
    let chunk = bytes.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty())?;
    let character = chunk.valid().chars().next_back()?;
    Some((bytes.len() - character.len_utf8(), character))
}
