//! Merges many short sequences of symbols side by side, each in its own *lane*. At every step, each
//! lane applies its own best merge, so it gets the same result as it would alone.
//!
//! Merging one sequence is a chain of dependent cache misses and unpredictable branches. Here,
//! every lane does one merge in each round, without a branch. So the cache misses of different
//! lanes overlap.

use crate::model::bpe::plain::{NO_MERGE, Symbol};
use crate::model::bpe::tables::{PairScratch, PairTable, WALL};
use crate::sys::simd::{LANES, Lanes, Simd, each};
use crate::sys::slices::{leading, leading_mut};

/// The number of positions in a lane. Each has one bit in [`Lane::alive`].
pub(super) const WIDTH: usize = 2 * LANES;

/// The maximum number of symbols in a lane. The other two positions hold a wall at each end, so
/// that every symbol has two neighbours.
pub(super) const CAPACITY: usize = WIDTH - 2;

/// A candidate merge. The high bits hold the merged symbol, and the low five bits hold the pair's
/// position. So the smallest bid is the best merge, and the leftmost on a tie.
type Bid = u32;

const NO_BID: Bid = bid(NO_MERGE, 0);

#[inline(always)]
const fn bid(joined: Symbol, position: usize) -> Bid {
    joined * WIDTH as u32 + position as u32
}

#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(super) struct Lane {
    pub symbols: [Symbol; WIDTH],
    /// For each live symbol, the bid to merge it with the next live symbol.
    bids: [Bid; WIDTH],
    /// A mask of the positions that still hold a symbol, including the walls.
    pub alive: u32,
}

impl Lane {
    /// Loads `symbols[1..=len]` into the lane. `joined[i]` is what symbols `i` and `i + 1` would
    /// become. A symbol that is [gone](super::seams::GONE) is left out.
    #[inline(always)]
    pub fn load(
        &mut self,
        simd: impl Simd,
        symbols: &[Symbol; WIDTH],
        joined: &[Symbol; WIDTH],
        len: usize,
    ) {
        // From index `WIDTH - len` on, this has ones for the positions that start no pair.
        const PAST_END: [[u32; WIDTH]; 2] = [[0; WIDTH], [u32::MAX; WIDTH]];
        let (past_end, mut gone) = (&PAST_END.as_flattened()[WIDTH - len..], 0);
        for first in [0, LANES] {
            let positions = simd.lanes(each(|i| (first + i) as u32));
            let bids = simd.lanes(*leading(&joined[first..])).times(WIDTH as u32).or(positions);
            let bids = bids.or(simd.lanes(*leading(&past_end[first..])));
            *leading_mut(&mut self.bids[first..]) = simd.numbers(bids);
            gone |= u32::from(simd.top_bits(simd.lanes(*leading(&symbols[first..])))) << first;
        }
        self.symbols = *symbols;
        (self.symbols[0], self.symbols[len + 1], self.bids[0]) = (WALL, WALL, NO_BID);
        self.alive = (u32::MAX >> (WIDTH - 1 - len) & !gone) | 1 | 2 << len;
    }

    /// The positions of the symbols, without the walls.
    #[inline(always)]
    pub fn between_walls(&self) -> u32 {
        self.alive & !1 & !(1 << (31 - self.alive.leading_zeros()))
    }

    /// Writes the symbols at the `wanted` positions, and returns their number.
    #[inline(always)]
    pub fn write_symbols(&self, simd: impl Simd, wanted: u32, out: &mut [Symbol; WIDTH]) -> usize {
        let mut count = 0;
        for first in [0, LANES] {
            let (symbols, kept) = (simd.lanes(*leading(&self.symbols[first..])), wanted >> first);
            count += simd.write_kept(symbols, kept as u16, leading_mut(&mut out[count..]));
        }
        count
    }

    #[inline(always)]
    fn best_bid(&self) -> Bid {
        self.bids.iter().fold(Bid::MAX, |best, &bid| best.min(bid))
    }

    /// Applies the merge that `best` describes. Returns
    /// `[left neighbour, new symbol, right neighbour]`, and the positions of the two new pairs.
    #[inline(always)]
    fn merge(&mut self, best: Bid) -> ([Symbol; 3], [u8; 2]) {
        let (symbol, at) = (best / WIDTH as u32, best as usize % WIDTH);
        let later = self.alive & !1 << at;
        let right = later.trailing_zeros() as usize % WIDTH;
        let next = (later & later.wrapping_sub(1)).trailing_zeros() as usize % WIDTH;
        let previous = (self.alive & !(u32::MAX << at) | 1).ilog2() as usize;

        let symbols = [self.symbols[previous], symbol, self.symbols[next]];
        self.alive ^= 1 << right;
        self.symbols[at] = symbol;
        self.bids[right] = NO_BID;
        (symbols, [previous as u8, at as u8])
    }

    /// Stores the bids of the two pairs that a merge created.
    #[inline(always)]
    fn update(&mut self, positions: [u8; 2], joined: [Symbol; 2]) {
        for (at, joined) in positions.into_iter().zip(joined) {
            self.bids[usize::from(at) % WIDTH] = bid(joined, at.into());
        }
    }
}

/// The maximum number of lanes that are merged together.
pub(super) const GROUP: usize = 256;

/// With this many lanes or fewer, a round runs as one loop. It is too short to gain from a separate
/// loop for each step.
const FEW: usize = 4;

/// Working memory for a round. It lists the lanes that can still merge, and the two new pairs of
/// each.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(super) struct RoundScratch {
    lefts: [[Symbol; 2]; GROUP],
    rights: [[Symbol; 2]; GROUP],
    joined: [[Symbol; 2]; GROUP],
    positions: [[u8; 2]; GROUP],
    best: [Bid; GROUP],
    lanes: [u8; GROUP],
    pub pairs: PairScratch,
}

impl RoundScratch {
    #[inline(always)]
    pub fn merge_all(
        &mut self,
        simd: impl Simd,
        lanes: &mut [Lane; GROUP],
        used: usize,
        pairs: &PairTable,
    ) {
        let mut count = used.min(GROUP);
        for (index, lane) in self.lanes[..count].iter_mut().enumerate() {
            *lane = index as u8;
        }
        loop {
            for i in 0..std::mem::take(&mut count).min(GROUP) {
                let (lane, best) =
                    (self.lanes[i], lanes[usize::from(self.lanes[i]) % GROUP].best_bid());
                (self.lanes[count % GROUP], self.best[count % GROUP]) = (lane, best);
                count += usize::from(best < NO_BID);
            }
            if count == 0 {
                return;
            }
            if count <= FEW {
                for i in 0..count {
                    let lane = &mut lanes[usize::from(self.lanes[i])];
                    let ([left, middle, right], positions) = lane.merge(self.best[i]);
                    lane.update(positions, [pairs.join(left, middle), pairs.join(middle, right)]);
                }
                continue;
            }
            for i in 0..count.min(GROUP) {
                let lane = &mut lanes[usize::from(self.lanes[i]) % GROUP];
                let ([left, middle, right], positions) = lane.merge(self.best[i]);
                (self.lefts[i], self.rights[i]) = ([left, middle], [middle, right]);
                self.positions[i] = positions;
            }
            let sides = [self.lefts.as_flattened(), self.rights.as_flattened()];
            let joined = self.joined.as_flattened_mut();
            simd.run(
                #[inline(always)]
                || pairs.join_all(simd, sides, 2 * count, &mut self.pairs, joined),
            );
            for i in 0..count.min(GROUP) {
                lanes[usize::from(self.lanes[i]) % GROUP].update(self.positions[i], self.joined[i]);
            }
        }
    }
}
