//! Merges many short runs of symbols side by side.
//!
//! One run's merges form a chain of dependent cache misses and unpredictable branches. Here every
//! run takes one step a round, without a branch, so the misses of different runs overlap.

use crate::bpe::{NO_MERGE, Symbol};
use crate::tables::Pairs;

/// Positions in a lane: one for each bit of [`Lane::alive`].
pub(super) const WIDTH: usize = 32;

/// The most symbols in a lane. A wall at each end gives all of them two neighbours.
pub(super) const CAPACITY: usize = WIDTH - 2;

/// A symbol that joins with nothing.
pub(super) const WALL: Symbol = NO_MERGE - 1;

/// What a pair would become, above its position, so that the least is the best and leftmost.
type Bid = u32;

const NO_BID: Bid = bid(NO_MERGE, 0);

#[inline(always)]
const fn bid(joined: Symbol, position: usize) -> Bid {
    joined * WIDTH as u32 + position as u32
}

#[derive(Clone, Default)]
#[repr(align(32))]
pub(super) struct Lane {
    pub symbols: [Symbol; WIDTH],
    /// The bid of each live symbol for the live symbol after it.
    bids: [Bid; WIDTH],
    /// The positions where a symbol starts, walls included.
    pub alive: u32,
}

impl Lane {
    /// Takes `symbols[1..=len]`, where `joined[i]` is what symbols `i` and `i + 1` would become.
    #[inline(always)]
    pub fn load(&mut self, symbols: &[Symbol; WIDTH], joined: &[Symbol; WIDTH], len: usize) {
        self.symbols = *symbols;
        (self.symbols[0], self.symbols[len + 1]) = (WALL, WALL);
        for (position, slot) in self.bids.iter_mut().enumerate() {
            let is_pair = (position as u32).wrapping_sub(1) < len as u32 - 1;
            *slot = if is_pair { bid(joined[position], position) } else { NO_BID };
        }
        self.alive = u32::MAX >> (CAPACITY - len);
    }

    /// The positions of the symbols, without the walls.
    #[inline(always)]
    pub fn between_walls(&self) -> u32 {
        self.alive & !1 & !(1 << (31 - self.alive.leading_zeros()))
    }

    #[inline(always)]
    fn best_bid(&self) -> Bid {
        self.bids.iter().fold(Bid::MAX, |best, &bid| best.min(bid))
    }

    #[inline(always)]
    fn merge(&mut self, best: Bid, pairs: Pairs<'_>) {
        let (symbol, at) = (best / WIDTH as u32, best as usize % WIDTH);
        let later = self.alive & !1 << at;
        let right = later.trailing_zeros() as usize % WIDTH;
        let next = (later & later.wrapping_sub(1)).trailing_zeros() as usize % WIDTH;
        let previous = (self.alive & !(u32::MAX << at) | 1).ilog2() as usize;

        self.alive ^= 1 << right;
        self.symbols[at] = symbol;
        self.bids[right] = NO_BID;
        self.bids[at] = bid(pairs.join(symbol, self.symbols[next]), at);
        self.bids[previous] = bid(pairs.join(self.symbols[previous], symbol), previous);
    }
}

/// Lanes are finished in groups of this many, which fit in the first-level cache.
const GROUP: usize = 64;

#[inline(always)]
pub(super) fn merge_all(lanes: &mut [Lane], pairs: Pairs<'_>) {
    for lanes in lanes.chunks_mut(GROUP) {
        let mut busy: [u8; GROUP] = std::array::from_fn(|lane| lane as u8);
        let mut best = [NO_BID; GROUP];
        let mut count = lanes.len();
        while count > 0 {
            let mut still_busy = 0;
            for i in 0..count {
                let lane = busy[i];
                let bid = lanes[usize::from(lane)].best_bid();
                (busy[still_busy % GROUP], best[still_busy % GROUP]) = (lane, bid);
                still_busy += usize::from(bid < NO_BID);
            }
            count = still_busy;
            for (&lane, &bid) in busy[..count].iter().zip(&best) {
                lanes[usize::from(lane)].merge(bid, pairs);
            }
        }
    }
}
