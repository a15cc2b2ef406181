//! Finds the one merge that makes each token.
//!
//! Take any stretch of a text. Until a merge crosses one of its edges, the merges inside it run in
//! the same order as if the stretch stood alone. No merge crosses the edges of a token before that
//! token is made. So a token is always made by the same merge: the last one that runs when its
//! bytes are encoded alone. Other ways to split the token in two are never used.

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::bpe::plain::{self, FIRST_MERGE, NO_MERGE, Symbol};
use crate::definition::merges::Merges;
use crate::definition::tokens::Tokens;
use crate::error::{Result, invalid};

/// The id of a byte that the vocabulary lacks.
pub(crate) const NO_ID: u32 = u32::MAX;

/// The maximum number of merges in a vocabulary. One symbol is reserved for `WALL`, which joins
/// with nothing.
const MAX_MERGES: usize = (NO_MERGE - 1 - FIRST_MERGE) as usize;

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
    /// The length of the longest token that has no join, or 0.
    pub longest_unreachable: usize,
}

pub(super) fn check_size(tokens: &Tokens, merges: &Merges) -> Result<()> {
    let count = match merges {
        Merges::ByRank => tokens.iter().filter(|(_, token)| token.len() > 1).count(),
        Merges::Listed { pairs, .. } => pairs.len(),
    };
    if count > MAX_MERGES {
        return Err(invalid(format!("there are {count} merges; the limit is {MAX_MERGES}")));
    }
    Ok(())
}

/// Derives the join of every reachable token. The vocabulary must have passed [`check_size`].
pub(super) fn derive(tokens: &Tokens, merges: &Merges) -> Derivation {
    let mut ids = vec![NO_ID; FIRST_MERGE as usize];
    let mut multibyte_tokens = Vec::new();
    for (id, token) in tokens.iter() {
        if let &[byte] = token {
            ids[usize::from(byte)] = id;
        } else {
            multibyte_tokens.push((token, id, FIRST_MERGE + multibyte_tokens.len() as Symbol));
        }
    }
    let listed: Option<FxHashMap<[u32; 2], Symbol>> = match merges {
        Merges::ByRank => {
            // Unreachable tokens get a symbol too, so that consecutive ids have consecutive
            // symbols.
            ids.extend(multibyte_tokens.iter().map(|&(_, id, _)| id));
            None
        }
        Merges::Listed { pairs, .. } => {
            ids.resize(ids.len() + pairs.len(), NO_ID);
            Some(pairs.iter().copied().zip(FIRST_MERGE..).collect())
        }
    };

    // Every merge inside a token makes a shorter token. Going from short to long means that those
    // merges are known by the time they are needed.
    multibyte_tokens.sort_by_key(|(token, ..)| token.len());
    let mut known = KnownPairs::new(multibyte_tokens.len());
    let mut lengths = vec![1; ids.len()];
    let mut joins = Vec::with_capacity(multibyte_tokens.len());
    let (mut parts, mut longest_unreachable) = (Vec::new(), 0);
    for (token, id, symbol_by_rank) in multibyte_tokens {
        parts.clear();
        parts.extend(token.iter().map(|&byte| Symbol::from(byte)));
        plain::merge(&mut parts, |left, right| known.join(left, right));
        let join = match (parts.as_slice(), &listed) {
            (&[left, right], None) => Some((left, right, symbol_by_rank)),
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
    joins.sort_by_key(|join| join.symbol);
    Derivation { joins, ids, longest_unreachable }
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
        if left | right < FIRST_MERGE {
            self.of_bytes[(left << 8 | right) as usize] = symbol;
        } else {
            self.others.insert(u64::from(left) << 32 | u64::from(right), symbol);
        }
    }

    fn join(&self, left: Symbol, right: Symbol) -> Symbol {
        if left | right < FIRST_MERGE {
            self.of_bytes[(left << 8 | right) as usize]
        } else {
            self.others.get(&(u64::from(left) << 32 | u64::from(right))).map_or(NO_MERGE, |&s| s)
        }
    }
}
