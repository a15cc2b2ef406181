//! Finds the most frequent pair of tokens and merges it, again and again. A merge visits only the
//! places where its pair is, so the length of a piece does not matter.
//!
//! Most pairs are too rare ever to be the most frequent, so those below a *floor* are not queued. If
//! the queue runs out, the floor is lowered and all pairs are listed afresh.

use super::cells::{CellIndex, Cells, Pair};
use super::queue::{Candidate, PairQueue};
use crate::error::Result;
use crate::sys::simd::{Cpu, Simd, vectorized};
use crate::sys::{interrupt, memory};

/// In natural text of `n` tokens, the `k`th merge occurs more than `n / (RARITY * k)` times. This is
/// only a guess at a good floor, and does not change the merges.
const RARITY: u64 = 128;

/// The floor is divided by this when the queue runs out.
const DESCENT: u64 = 16;

/// While a merge works on one place, it prefetches the cell that is this many places ahead.
const AHEAD: usize = 16;

pub(super) struct Learner {
    cells: Cells,
    queue: PairQueue,
    /// The floor is never lowered below this. It is at least 1.
    min_count: u64,
}

impl Learner {
    /// `merges` is about how many will be asked for.
    pub fn new(cells: Cells, min_count: u64, merges: usize) -> Result<Self> {
        let (min_count, mut queue) = (min_count.max(1), PairQueue::default());
        queue.refill(&cells, min_count.max(cells.corpus_len / RARITY / (merges as u64 + 1)))?;
        Ok(Self { cells, queue, min_count })
    }

    /// Takes the most frequent pair from the queue. If it is not passed to [`Self::merge`], it comes
    /// again only if the floor is lowered.
    pub fn take_best(&mut self) -> Result<Option<Candidate>> {
        loop {
            let best = self.queue.take_best()?;
            if best.is_some() || self.queue.floor == self.min_count {
                return Ok(best);
            }
            self.queue.refill(&self.cells, self.min_count.max(self.queue.floor / DESCENT))?;
        }
    }

    /// Merges the pair everywhere. The new token has the next free id.
    pub fn merge(&mut self, best: Candidate) -> Result<()> {
        let (cells, places, pair) = (&mut self.cells, self.queue.places(&best), best.pair());
        let id = cells.add_token(pair);
        let new_pairs =
            vectorized!(Cpu::fastest(), |simd| merge_at(simd, cells, places, pair, id))?;
        // `x left right y` has become `x id y`. Merging goes from left to right, so `y` is never `id`.
        let displaced = |new: Pair| match new.right == id {
            true => Some(Pair { left: new.left, right: pair.left }),
            false => Some(Pair { left: pair.right, right: new.right }),
        };
        self.queue.add(cells, new_pairs.iter().copied(), displaced)
    }
}

/// Makes `pair` into `id` at each of `places` that still has it. Returns the pairs that this makes.
#[inline(always)]
fn merge_at(
    simd: impl Simd,
    cells: &mut Cells,
    places: &[CellIndex],
    pair: Pair,
    id: u32,
) -> Result<Vec<(Pair, CellIndex)>> {
    let mut new_pairs = memory::with_capacity(2 * places.len())?;
    places.iter().take(AHEAD).for_each(|&place| cells.prefetch(simd, place));
    for (step, &place) in places.iter().enumerate() {
        interrupt::poll_at(step)?;
        places.get(step + AHEAD).inspect(|&&place| cells.prefetch(simd, place));
        // Other merges have taken many places. So may this one: in `aaa`, it takes the second.
        if cells.still_has(place, pair) {
            cells.merge(place, id);
            if let Some((left, start)) = cells.token_before(place) {
                new_pairs.push((Pair { left, right: id }, start));
            }
            new_pairs.extend(cells.pair_at(place).map(|pair| (pair, place)));
        }
    }
    interrupt::poll(size_of_val(places)).map(|()| new_pairs)
}
