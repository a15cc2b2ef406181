//! The merges that have been derived so far, and what they make of the tokens that come next.
//!
//! Tokens of one length do not depend on each other, and take as many steps. So they are merged side
//! by side, a step at a time. The CPU can then predict every branch, and its cache misses overlap.

use rustc_hash::FxHashMap;

use super::atoms::AtomTable;
use crate::model::bpe::plain::{self, BYTE_SYMBOLS, NO_MERGE, SYMBOL_BITS, Symbol};
use crate::sys::simd::from_memory;
use crate::sys::slices::{leading, leading_mut, pick, scale};

/// How many tokens to give [`KnownPairs::halves`] at a time.
pub(super) const GROUP: usize = 64;

/// A token with more bytes than this is merged alone.
const WIDTH: usize = 16;

/// Each entry is a pair's [`key`] plus its symbol, or is zero. Entries fill a bucket from its start.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket([u64; 4]);

pub(super) struct KnownPairs {
    /// Half of all look-ups are for a pair of single bytes, so those need no hashing.
    of_bytes: Vec<Symbol>,
    buckets: Vec<Bucket>,
    /// The pairs whose bucket was full.
    overflow: FxHashMap<u64, Symbol>,
}

/// Working memory for [`KnownPairs::halves`].
pub(super) struct Rows([Row; GROUP]);

impl Default for Rows {
    fn default() -> Self {
        Self([Row { len: 0, symbols: [0; _], joined: [0; _], at: 0 }; _])
    }
}

/// One token that is being merged. Each array has room to be shifted in one copy.
#[derive(Clone, Copy)]
struct Row {
    len: usize,
    /// They start at index 1. The symbols before and after them are garbage.
    symbols: [Symbol; 2 * WIDTH + 2],
    /// `joined[i]` is what `symbols[i]` and the next would become. The others are garbage.
    joined: [Symbol; 2 * WIDTH + 2],
    /// Where the last step merged.
    at: usize,
}

/// It is never zero, and its low bits are free for a symbol.
fn key(left: Symbol, right: Symbol) -> u64 {
    (1 << (2 * SYMBOL_BITS) | u64::from(left) << SYMBOL_BITS | u64::from(right)) << SYMBOL_BITS
}

fn hash(key: u64) -> u32 {
    ((key >> SYMBOL_BITS).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

impl KnownPairs {
    pub fn new(capacity: usize) -> Self {
        let buckets = vec![Bucket::default(); 1 + capacity * 2 / 3];
        Self { of_bytes: vec![NO_MERGE; 1 << 16], buckets, overflow: FxHashMap::default() }
    }

    pub fn insert(&mut self, left: Symbol, right: Symbol, symbol: Symbol) {
        if left | right < BYTE_SYMBOLS {
            self.of_bytes[(left << 8 | right) as usize] = symbol;
        }
        let (key, buckets) = (key(left, right), self.buckets.len());
        let bucket = &mut self.buckets[scale(hash(key), buckets)].0;
        let taken = bucket.iter().filter(|&&entry| entry != 0).count();
        match bucket.get_mut(taken) {
            Some(entry) => *entry = key | u64::from(symbol),
            None => drop(self.overflow.insert(key, symbol)),
        }
    }

    fn join(&self, left: Symbol, right: Symbol) -> Symbol {
        match left | right {
            ..BYTE_SYMBOLS => self.of_bytes[(left << 8 | right) as usize],
            _ => self.look_up(left, right),
        }
    }

    #[inline(always)]
    fn look_up(&self, left: Symbol, right: Symbol) -> Symbol {
        let key = key(left, right);
        let bucket = &pick(&self.buckets, hash(key)).0;
        let found = bucket.iter().fold(NO_MERGE.into(), |least: u64, entry| least.min(entry ^ key));
        if (found == u64::from(NO_MERGE)) & (bucket[3] != 0) {
            return self.overflow.get(&key).copied().unwrap_or(NO_MERGE);
        }
        found as Symbol
    }

    /// Reads the bucket of a pair. A loop that does only this has many reads under way at once.
    fn fetch(&self, left: Symbol, right: Symbol) {
        from_memory(&pick(&self.buckets, hash(key(left, right))).0[0]);
    }

    /// For each token, the two symbols that the known merges leave of it, if they leave two. No known
    /// merge may make one of the tokens.
    pub fn halves<'a>(
        &self,
        atoms: &AtomTable,
        tokens: impl ExactSizeIterator<Item = &'a [u8]>,
        Rows(rows): &mut Rows,
    ) -> [Option<[Symbol; 2]>; GROUP] {
        let rows = &mut rows[..tokens.len()];
        rows.iter_mut().zip(tokens).for_each(|(row, token)| self.start(row, atoms, token));
        let mut busy = Vec::from_iter(rows.iter_mut());
        while !busy.is_empty() {
            busy.retain_mut(|row| row.step());
            for row in &busy {
                let [left, middle, right] = *leading(&row.symbols[row.at - 1..]);
                self.fetch(left, middle);
                self.fetch(middle, right);
            }
            for row in &mut busy {
                let [left, middle, right] = *leading(&row.symbols[row.at - 1..]);
                *leading_mut(&mut row.joined[row.at - 1..]) =
                    [self.look_up(left, middle), self.look_up(middle, right)];
            }
        }
        // The caller will insert these.
        rows.iter().for_each(|row| self.fetch(row.symbols[1], row.symbols[2]));
        std::array::from_fn(|i| {
            rows.get(i).filter(|row| row.len == 2).map(|row| *leading(&row.symbols[1..]))
        })
    }

    fn start(&self, row: &mut Row, atoms: &AtomTable, token: &[u8]) {
        row.len = 0;
        if token.len() <= WIDTH {
            atoms.for_each_symbol(token, |symbol| {
                row.len += 1;
                row.symbols[row.len] = symbol;
            });
        } else {
            let mut parts = Vec::with_capacity(token.len());
            atoms.for_each_symbol(token, |symbol| parts.push(symbol));
            plain::merge(&mut parts, |left, right| self.join(left, right));
            if let [left, right] = parts[..] {
                (row.len, row.symbols[1], row.symbols[2]) = (2, left, right);
            }
        }
        for at in 1..row.len {
            row.joined[at] = self.join(row.symbols[at], row.symbols[at + 1]);
        }
    }
}

impl Row {
    /// Applies the best merge, if more than two symbols are left. Returns whether it needs another step.
    #[inline]
    fn step(&mut self) -> bool {
        if self.len <= 2 {
            return false;
        }
        let bids = (1..self.len).map(|at| self.joined[at] * WIDTH as u32 + at as u32);
        let best = bids.fold(u32::MAX, u32::min);
        let (symbol, at) = (best / WIDTH as u32, best as usize % WIDTH);
        if symbol == NO_MERGE {
            return false;
        }
        for items in [&mut self.symbols, &mut self.joined] {
            *leading_mut::<_, WIDTH>(&mut items[at..]) = *leading(&items[at + 1..]);
        }
        (self.symbols[at], self.len, self.at) = (symbol, self.len - 1, at);
        self.len > 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn side_by_side_each_token_is_merged_as_it_is_alone() {
        let (mut random, mut halved) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            // With too few buckets, most pairs overflow.
            let (mut known, mut pairs) =
                (KnownPairs::new(random.usize(..100)), FxHashMap::default());
            let mut symbols = Vec::from_iter(BYTE_SYMBOLS..BYTE_SYMBOLS + 300);
            random.shuffle(&mut symbols);
            symbols.splice(..0, [0, 1]);
            for made in 2..symbols.len() {
                let [left, right] =
                    [(); 2].map(|()| symbols[random.usize(..made).min(random.usize(..made)) / 2]);
                if *pairs.entry((left, right)).or_insert(symbols[made]) == symbols[made] {
                    known.insert(left, right, symbols[made]);
                }
            }
            let mut token = |_| Vec::from_iter((0..random.usize(2..24)).map(|_| random.u8(..2)));
            let tokens = Vec::from_iter((0..GROUP).map(&mut token));
            let found = known.halves(
                &AtomTable::Bytes,
                tokens.iter().map(Vec::as_slice),
                &mut Rows::default(),
            );
            for (token, found) in tokens.iter().zip(found) {
                let mut parts = Vec::from_iter(token.iter().map(|&byte| Symbol::from(byte)));
                plain::merge(&mut parts, |left, right| {
                    *pairs.get(&(left, right)).unwrap_or(&NO_MERGE)
                });
                if parts.len() > 1 {
                    assert_eq!(found, parts.try_into().ok(), "{token:?}");
                    halved += usize::from(found.is_some());
                }
            }
        }
        assert!(halved > 500, "{halved}");
    }
}
