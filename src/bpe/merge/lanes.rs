//! Merges many short runs of symbols side by side.
//!
//! One run's merges form a chain of dependent cache misses and unpredictable branches. Here every
//! run takes one step a round, without a branch, so the misses of different runs overlap.
//!
//! AVX-512 gains nothing here, because compilers turn the look-ups into slow gather instructions.

use std::hint::select_unpredictable;

use crate::bpe::plain::{NO_MERGE, Symbol};
use crate::bpe::tables::{AT_ONCE, PairTable, WALL};
use crate::sys::simd::Simd;

/// Positions in a lane: one for each bit of [`Lane::alive`].
pub(super) const WIDTH: usize = 32;

/// The most symbols in a lane. A wall at each end gives all of them two neighbours.
pub(super) const CAPACITY: usize = WIDTH - 2;

/// What a pair would become, above its position, so that the least is the best and leftmost.
type Bid = u32;

const NO_BID: Bid = bid(NO_MERGE, 0);

#[inline(always)]
const fn bid(joined: Symbol, position: usize) -> Bid {
    joined * WIDTH as u32 + position as u32
}

#[derive(bytemuck::Zeroable)]
#[repr(C, align(32))]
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
            *slot = select_unpredictable(is_pair, bid(joined[position], position), NO_BID);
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

    /// Makes the merge of the `best` bid. Returns the new symbol between its neighbours, and the
    /// positions of the two pairs that these three form.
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

    /// Enters what the two new pairs would become.
    #[inline(always)]
    fn update(&mut self, positions: [u8; 2], joined: [Symbol; 2]) {
        for (at, joined) in positions.into_iter().zip(joined) {
            self.bids[usize::from(at) % WIDTH] = bid(joined, at.into());
        }
    }
}

/// The most lanes that are merged together.
pub(super) const GROUP: usize = 256;

/// Up to this many lanes, a round is too short to gain from being taken apart into loops.
const FEW: usize = 4;

/// The lanes of a group that can still merge, and for each its two new pairs.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(super) struct Busy {
    lefts: [[Symbol; 2]; GROUP],
    rights: [[Symbol; 2]; GROUP],
    joined: [[Symbol; 2]; GROUP],
    positions: [[u8; 2]; GROUP],
    best: [Bid; GROUP],
    lanes: [u8; GROUP],
}

impl Busy {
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
            let joined =
                &mut self.joined.as_flattened_mut()[..(2 * count).next_multiple_of(AT_ONCE)];
            let (lefts, rights) = (self.lefts.as_flattened(), self.rights.as_flattened());
            simd.run(
                #[inline(always)]
                || pairs.join_all(lefts, rights, joined, |entry| simd.prefetch(entry)),
            );
            for i in 0..count.min(GROUP) {
                lanes[usize::from(self.lanes[i]) % GROUP].update(self.positions[i], self.joined[i]);
            }
        }
    }
}
