//! Turns any kind of merges into a list of pairs that gives the same ids.
//!
//! A token is always made by the same merge: the last one that runs when its bytes are encoded alone.
//! So a list of those merges, in their order, is enough.

use std::cmp::Reverse;

use super::refusal::{Expressed, because};
use crate::definition::alphabet::first_character;
use crate::definition::merges::Merges;
use crate::engine::Engine;
use crate::error::excerpt;
use crate::model::bpe::scored;
use crate::model::bpe::tables::BpeTables;

pub(super) struct MergeList {
    pub pairs: Vec<[u32; 2]>,
    pub whole_pieces_first: bool,
}

pub(super) fn as_list(engine: &Engine, bpe: &BpeTables) -> Expressed<MergeList> {
    let alphabet = &engine.definition.rules.alphabet;
    let (pairs, whole_pieces_first) = match &bpe.merges {
        Merges::Listed { pairs, whole_pieces_first } => (Some(pairs.to_vec()), *whole_pieces_first),
        Merges::ByRank => {
            (bpe.merge_list(&engine.tables.lexicon, alphabet)?, bpe.longest_unreachable > 0)
        }
        Merges::ByScore(priorities) => (by_score(engine, priorities)?, false),
    };
    match pairs {
        Some(pairs) => Ok(MergeList { pairs, whole_pieces_first }),
        None => because("it merges a character or a byte that has no token"),
    }
}

struct ScoredMerge<'a> {
    priority: u32,
    token: &'a [u8],
    left_len: usize,
}

fn by_score(engine: &Engine, priorities: &[u32]) -> Expressed<Option<Vec<[u32; 2]>>> {
    let id_of = |bytes: &[u8]| engine.tables.lexicon.id(bytes);
    let mut merges = Vec::new();
    for (id, token) in engine.tokens().iter() {
        let priority_of_part = |part: &[u8]| {
            id_of(part).filter(|&other| other != id).map(|id| priorities[id as usize])
        };
        if let [left_len, _] = scored::merge(token, priority_of_part)?[..] {
            let (priority, left_len) = (priorities[id as usize], left_len as usize);
            merges.push(ScoredMerge { priority, token, left_len });
        }
    }
    merges.sort_by_key(|merge| (merge.priority, Reverse(merge.token.len())));
    let mut ties = merges.chunk_by(|a, b| a.priority == b.priority);
    if let Some([one, other, ..]) = ties.find(|tied| tied.len() > 1 && !grow_one_run(tied)) {
        let [one, other] = [one, other].map(|merge| excerpt(merge.token));
        return because(format!("the tokens {one} and {other} have the same score"));
    }
    let halves = merges.iter().map(|merge| merge.token.split_at(merge.left_len));
    Ok(halves.map(|(left, right)| Some([id_of(left)?, id_of(right)?])).collect())
}

/// Whether these merges, longest first, make runs of one character, each by adding to the one before.
///
/// Among tied merges the leftmost goes first, so such a run grows as far as it can before the next one
/// starts. A list does the same if it has the longest first. Llama 2's runs of spaces are like this.
fn grow_one_run(tied: &[ScoredMerge<'_>]) -> bool {
    let shortest = &tied[tied.len() - 1];
    let character = &shortest.token[..shortest.left_len];
    first_character(character).is_some_and(|first| first.len_utf8() == character.len())
        && tied.iter().all(|merge| merge.token.chunks(character.len()).all(|c| c == character))
        && tied.array_windows().all(|[longer, shorter]| longer.left_len == shorter.token.len())
}
