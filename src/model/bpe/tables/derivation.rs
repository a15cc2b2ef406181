//! Finds the one merge that makes each token.
//!
//! Take any stretch of a text. Until a merge crosses one of its edges, the merges inside it run in
//! the same order as if the stretch stood alone. No merge crosses the edges of a token before that
//! token is made. So a token is always made by the same merge: the last one that runs when its
//! bytes are encoded alone. Other ways to split the token in two are never used.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::atoms::AtomTable;
use crate::definition::merges::Merges;
use crate::definition::tokens::Tokens;
use crate::error::{Result, invalid};
use crate::model::bpe::plain::{self, BYTE_SYMBOLS, NO_MERGE, Symbol};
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
    let mut merged_tokens = Vec::new();
    for (id, token) in tokens.iter() {
        match (token, atom_symbols.get(token)) {
            (&[byte], _) => ids[usize::from(byte)] = id,
            (_, Some(&symbol)) => ids[symbol as usize] = id,
            _ => merged_tokens.push((token, id)),
        }
    }
    if let Merges::ByScore(priorities) = merges {
        merged_tokens.sort_by_key(|&(_, id)| priorities[id as usize]);
    }
    let listed: Option<FxHashMap<[u32; 2], Symbol>> = match merges {
        Merges::Listed { pairs, .. } => {
            ids.resize(ids.len() + pairs.len(), NO_ID);
            Some(pairs.iter().copied().zip(first_merge..).collect())
        }
        _ => {
            // Unreachable tokens get a symbol too, so that consecutive ids have consecutive
            // symbols.
            ids.extend(merged_tokens.iter().map(|&(_, id)| id));
            None
        }
    };

    // Every merge inside a token makes a shorter token. Going from short to long means that those
    // merges are known by the time they are needed.
    let mut merged_tokens: Vec<_> = merged_tokens.into_iter().zip(first_merge..).collect();
    merged_tokens.sort_by_key(|((token, _), _)| token.len());
    let mut known = KnownPairs::new(merged_tokens.len());
    let mut lengths = vec![1; ids.len()];
    atom_symbols.iter().for_each(|(atom, &symbol)| lengths[symbol as usize] = atom.len() as u32);
    let mut joins = Vec::with_capacity(merged_tokens.len());
    let (mut parts, mut longest_unreachable) = (Vec::new(), 0);
    for ((token, id), own_symbol) in merged_tokens {
        parts.clear();
        atoms.for_each_symbol(token, |symbol| parts.push(symbol));
        plain::merge(&mut parts, |left, right| known.join(left, right));
        let join = match (parts.as_slice(), &listed) {
            (&[left, right], None) => Some((left, right, own_symbol)),
            (&[left, right], Some(listed)) => {
                listed.get(&[ids[left as usize], ids[right as usize]]).map(|&s| (left, right, s))
            }
            _ => None,
        };
        let Some((left, right, symbol)) = join else {
            longest_unreachable = token.len();
            continue;
        };
        known.insert(left, right, symbol);
        ids[symbol as usize] = id;
        lengths[symbol as usize] = token.len() as u32;
        joins.push(Join { left, right, symbol, id, left_len: lengths[left as usize] });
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

/// The merges found so far. Half of all look-ups are for a pair of single bytes, so those use a
/// flat array and need no hashing.
struct KnownPairs {
    of_bytes: Vec<Symbol>,
    others: FxHashMap<u64, Symbol>,
}

impl KnownPairs {
    fn new(capacity: usize) -> Self {
        let others = FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher);
        Self { of_bytes: vec![NO_MERGE; 1 << 16], others }
    }

    fn insert(&mut self, left: Symbol, right: Symbol, symbol: Symbol) {
        if left | right < BYTE_SYMBOLS {
            self.of_bytes[(left << 8 | right) as usize] = symbol;
        } else {
            self.others.insert(u64::from(left) << 32 | u64::from(right), symbol);
        }
    }

    fn join(&self, left: Symbol, right: Symbol) -> Symbol {
        if left | right < BYTE_SYMBOLS {
            self.of_bytes[(left << 8 | right) as usize]
        } else {
            self.others.get(&(u64::from(left) << 32 | u64::from(right))).map_or(NO_MERGE, |&s| s)
        }
    }
}
