//! Byte-pair encoding, straight from its definition. Join the adjacent pair with the lowest
//! priority number, taking the leftmost on a tie. Repeat until no pair can be joined.
//!
//! Everything in the `merge` folder must agree with this file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A byte (0 to 255), a longer atom, or the result of a merge. Merges are numbered last, in
/// priority order. So one number says both what a pair becomes and how soon it merges. Symbols are
/// converted to token ids only at the end.
pub(crate) type Symbol = u32;

/// The number of bits in a symbol. Three symbols fit in one 64-bit entry of the pair table.
pub(crate) const SYMBOL_BITS: u32 = 21;

/// The result of joining a pair that has no merge. It is greater than every real symbol.
pub(crate) const NO_MERGE: Symbol = (1 << SYMBOL_BITS) - 1;

/// The symbols below this are the single bytes.
pub(crate) const BYTE_SYMBOLS: Symbol = 256;

/// Merges `symbols` in place, in O(n log n) whatever the vocabulary.
pub(crate) fn merge(symbols: &mut Vec<Symbol>, join: impl Fn(Symbol, Symbol) -> Symbol) {
    match symbols.len() {
        0..=32 => merge_by_sweeps::<32>(symbols, join),
        33..=256 => merge_by_sweeps::<256>(symbols, join),
        _ => merge_by_heap(symbols, join),
    }
}

/// Merges in left-to-right sweeps. Each sweep applies the best merge everywhere that it occurs. If
/// a merge creates a better pair, that sweep merges no more.
///
/// This is quadratic at worst, but a run of one repeated character takes only a few sweeps.
fn merge_by_sweeps<const MAX: usize>(
    symbols: &mut Vec<Symbol>,
    join: impl Fn(Symbol, Symbol) -> Symbol,
) {
    // `joined[i]` is what `symbols[i - 1]` and `symbols[i]` would become.
    let mut joined = [NO_MERGE; MAX];
    for i in 1..symbols.len() {
        joined[i] = join(symbols[i - 1], symbols[i]);
    }
    while let Some(&best @ ..NO_MERGE) = joined[..symbols.len()].iter().min() {
        let (mut last, mut is_still_best) = (0, true);
        for i in 1..symbols.len() {
            if joined[i] == best && is_still_best {
                symbols[last] = best;
                if last > 0 {
                    joined[last] = join(symbols[last - 1], best);
                }
                is_still_best = joined[last] > best;
                if let Some(&next) = symbols.get(i + 1) {
                    joined[i + 1] = join(best, next);
                    is_still_best &= joined[i + 1] > best;
                }
            } else {
                last += 1;
                (symbols[last], joined[last]) = (symbols[i], joined[i]);
            }
        }
        symbols.truncate(last + 1);
    }
}

fn merge_by_heap(symbols: &mut Vec<Symbol>, join: impl Fn(Symbol, Symbol) -> Symbol) {
    const GONE: Symbol = Symbol::MAX;
    let len = symbols.len();
    // A doubly linked list of positions. An index of `len` or more means that there is no
    // neighbour.
    let mut next: Vec<usize> = (1..=len).collect();
    let mut previous: Vec<usize> = (0..len).map(|i| i.wrapping_sub(1)).collect();
    // `joined[i]` is what symbol `i` and the next one would become. It is kept up to date, so a
    // heap entry that disagrees with it is stale.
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
