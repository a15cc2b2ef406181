//! Byte-pair encoding as it is defined: join the adjacent pair of lowest priority number, the
//! leftmost on a tie, until no pair can be joined. Everything in `merge` must agree with this file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A byte (0 to 255) or the result of a merge. Merges are numbered in priority order from 256, so
/// one number says both what a pair becomes and how soon. Symbols turn into ids only at the end.
pub(crate) type Symbol = u32;

/// The number of bits in a symbol: three of them fit in one word of the pair table.
pub(crate) const SYMBOL_BITS: u32 = 21;

/// What a pair that cannot be joined becomes. It sorts after every real symbol.
pub(crate) const NO_MERGE: Symbol = (1 << SYMBOL_BITS) - 1;

/// The symbol of the merge with the best priority.
pub(crate) const FIRST_MERGE: Symbol = 256;

/// Merges `symbols` in place, in O(n log n) whatever the vocabulary.
pub(crate) fn merge(symbols: &mut Vec<Symbol>, join: impl Fn(Symbol, Symbol) -> Symbol) {
    if symbols.len() <= SCAN_LIMIT {
        merge_by_scanning(symbols, join);
    } else {
        merge_by_heap(symbols, join);
    }
}

/// Up to this length, looking at every pair for each merge is quicker than keeping a heap.
const SCAN_LIMIT: usize = 48;

fn merge_by_scanning(symbols: &mut Vec<Symbol>, join: impl Fn(Symbol, Symbol) -> Symbol) {
    // `joined[i]` is what `symbols[i]` and `symbols[i + 1]` would become.
    let mut joined = [NO_MERGE; SCAN_LIMIT];
    let mut len = symbols.len();
    for i in 1..len {
        joined[i - 1] = join(symbols[i - 1], symbols[i]);
    }
    while len > 1 {
        let mut best = 0;
        for i in 1..len - 1 {
            if joined[i] < joined[best] {
                best = i;
            }
        }
        if joined[best] == NO_MERGE {
            break;
        }
        symbols[best] = joined[best];
        len -= 1;
        for i in best + 1..len {
            (symbols[i], joined[i]) = (symbols[i + 1], joined[i + 1]);
        }
        if best > 0 {
            joined[best - 1] = join(symbols[best - 1], symbols[best]);
        }
        if best + 1 < len {
            joined[best] = join(symbols[best], symbols[best + 1]);
        }
    }
    symbols.truncate(len);
}

fn merge_by_heap(symbols: &mut Vec<Symbol>, join: impl Fn(Symbol, Symbol) -> Symbol) {
    const GONE: Symbol = Symbol::MAX;
    let len = symbols.len();
    // A linked list over the positions; an index of `len` or more means that there is no neighbour.
    let mut next: Vec<usize> = (1..=len).collect();
    let mut previous: Vec<usize> = (0..len).map(|i| i.wrapping_sub(1)).collect();
    // `joined[i]` is current; a heap entry that disagrees with it is stale.
    let mut joined: Vec<Symbol> = symbols.windows(2).map(|pair| join(pair[0], pair[1])).collect();
    joined.push(NO_MERGE);
    let mut heap: BinaryHeap<Reverse<(Symbol, usize)>> =
        (0..len).filter(|&i| joined[i] != NO_MERGE).map(|i| Reverse((joined[i], i))).collect();

    while let Some(Reverse((symbol, at))) = heap.pop() {
        if joined[at] != symbol {
            continue;
        }
        let right = next[at];
        (symbols[at], symbols[right]) = (symbol, GONE);
        (joined[at], joined[right]) = (NO_MERGE, NO_MERGE);
        next[at] = next[right];
        if next[at] < len {
            previous[next[at]] = at;
        }
        for left in [previous[at], at] {
            if left < len && next[left] < len {
                joined[left] = join(symbols[left], symbols[next[left]]);
                if joined[left] != NO_MERGE {
                    heap.push(Reverse((joined[left], left)));
                }
            }
        }
    }
    symbols.retain(|&symbol| symbol != GONE);
}
