//! Finds the one merge that makes each token.
//!
//! Take any stretch of a text. Until a merge crosses one of its edges, the merges inside it run in
//! the same order as if the stretch stood alone. No merge crosses the edges of a token before that
//! token is made. So a token is always made by the same merge: the last one that runs when its
//! bytes are encoded alone. Other ways to split the token in two are never used.

use rustc_hash::FxHashMap;

use super::atoms::AtomTable;
use super::known_pairs::{GROUP, KnownPairs, Rows};
use crate::definition::merges::Merges;
use crate::definition::tokens::Tokens;
use crate::error::{Result, invalid};
use crate::model::bpe::plain::{BYTE_SYMBOLS, NO_MERGE, Symbol};
use crate::model::lexicon::NO_ID;

/// The maximum number of merges in a vocabulary. One symbol is reserved for `WALL`, which joins
/// with nothing.
pub(crate) const MAX_MERGES: usize = (NO_MERGE - 1 - BYTE_SYMBOLS) as usize;

/// `left` and `right` join to make `symbol`, which is token `id`.
#[derive(Clone, Copy)]
pub(super) struct Join {
    pub left: Symbol,
    pub right: Symbol,
    pub symbol: Symbol,
    pub id: u32,
    /// How many of the token's bytes come from `left`.
    pub left_len: u32,
}

pub(super) struct Derivation {
    /// One join for each token that merging can reach, in priority order.
    pub joins: Vec<Join>,
    /// The id of each symbol, or [`NO_ID`].
    pub ids: Vec<u32>,
    /// Whether some symbol has [`NO_ID`] because it is [in doubt](Self::withhold_doubtful).
    pub has_doubts: bool,
    /// The length of the longest token that has no join, or 0.
    pub longest_unreachable: usize,
}

pub(super) fn check_size(tokens: &Tokens, merges: &Merges, atoms: usize) -> Result<()> {
    let count = match merges {
        Merges::Listed { pairs, .. } => pairs.len(),
        _ => tokens.iter().filter(|(_, token)| token.len() > 1).count(),
    };
    let limit = MAX_MERGES - atoms;
    if count > limit {
        return Err(invalid(format!("there are {count} merges; the limit is {limit}")));
    }
    Ok(())
}

/// Derives the join of every reachable token. `long_atoms` has the bytes of each atom in the table.
/// The vocabulary must have passed [`check_size`].
pub(super) fn derive(
    tokens: &Tokens,
    merges: &Merges,
    atoms: &AtomTable,
    long_atoms: &[Vec<u8>],
) -> Derivation {
    let first_merge = BYTE_SYMBOLS + long_atoms.len() as Symbol;
    let atom_symbols: FxHashMap<&[u8], Symbol> =
        long_atoms.iter().map(Vec::as_slice).zip(BYTE_SYMBOLS..).collect();
    let mut ids = vec![NO_ID; first_merge as usize];
    let mut merged_ids = Vec::with_capacity(tokens.id_limit() as usize);
    for (id, token) in tokens.iter() {
        match (token, atom_symbols.get(token)) {
            (&[byte], _) => ids[usize::from(byte)] = id,
            (_, Some(&symbol)) => ids[symbol as usize] = id,
            _ => merged_ids.push(id),
        }
    }
    if let Merges::ByScore(priorities) = merges {
        merged_ids.sort_by_key(|&id| priorities[id as usize]);
    }
    let listed: Option<FxHashMap<[u32; 2], Symbol>> = match merges {
        Merges::Listed { pairs, .. } => {
            ids.resize(ids.len() + pairs.len(), NO_ID);
            Some(pairs.iter().copied().zip(first_merge..).collect())
        }
        _ => {
            // Unreachable tokens get a symbol too, so that consecutive ids have consecutive
            // symbols.
            ids.extend(&merged_ids);
            None
        }
    };

    // Every merge inside a token makes a shorter token. Going from short to long means that those
    // merges are known by the time they are needed.
    let token = |id| tokens.get(id).unwrap_or_default();
    let mut by_len = FxHashMap::<usize, Vec<_>>::default();
    for (&id, own_symbol) in merged_ids.iter().zip(first_merge..) {
        by_len.entry(token(id).len()).or_default().push((id, own_symbol));
    }
    let mut by_len = Vec::from_iter(by_len);
    by_len.sort_unstable_by_key(|&(len, _)| len);

    let (mut known, mut rows) = (KnownPairs::new(merged_ids.len()), Rows::default());
    let mut lengths = vec![1; ids.len()];
    atom_symbols.iter().for_each(|(atom, &symbol)| lengths[symbol as usize] = atom.len() as u32);
    let (mut joins, mut longest_unreachable) = (Vec::with_capacity(merged_ids.len()), 0);
    for (len, group) in
        by_len.iter().flat_map(|(len, all)| all.chunks(GROUP).map(|group| (*len, group)))
    {
        let halves = known.halves(atoms, group.iter().map(|&(id, _)| token(id)), &mut rows);
        for (&(id, own_symbol), halves) in group.iter().zip(halves) {
            let symbol_of = |halves: [Symbol; 2]| match &listed {
                None => Some((halves, own_symbol)),
                Some(listed) => {
                    Some((halves, *listed.get(&halves.map(|half| ids[half as usize]))?))
                }
            };
            let Some(([left, right], symbol)) = halves.and_then(symbol_of) else {
                longest_unreachable = len;
                continue;
            };
            known.insert(left, right, symbol);
            (ids[symbol as usize], lengths[symbol as usize]) = (id, len as u32);
            joins.push(Join { left, right, symbol, id, left_len: lengths[left as usize] });
        }
    }
    let has_doubts = ids[BYTE_SYMBOLS as usize..first_merge as usize].contains(&NO_ID);
    let mut derivation = Derivation { joins, ids, has_doubts, longest_unreachable };
    if let Merges::ByScore(priorities) = merges {
        derivation.withhold_doubtful(priorities, first_merge as usize);
    }
    derivation.joins.sort_by_key(|join| join.symbol);
    derivation
}

impl Derivation {
    /// Takes the id away from each symbol that may be wrong because scores are tied. A piece that
    /// ends with such a symbol is then merged again, by [`crate::model::bpe::scored`]. The
    /// joins must still be in order of length.
    ///
    /// Among tied merges the leftmost goes first, but symbols have one fixed order. The two agree
    /// until a tied merge is the best. So a result is right if no tied merge went into it.
    fn withhold_doubtful(&mut self, priorities: &[u32], first_merge: usize) {
        let priority = |id: &u32| priorities[*id as usize];
        for tied in self.ids[first_merge..].chunk_by_mut(|a, b| priority(a) == priority(b)) {
            if tied.len() > 1 {
                tied.fill(NO_ID);
                self.has_doubts = true;
            }
        }
        for join in &self.joins {
            if self.ids[join.left as usize] == NO_ID || self.ids[join.right as usize] == NO_ID {
                self.ids[join.symbol as usize] = NO_ID;
            }
        }
    }
}
