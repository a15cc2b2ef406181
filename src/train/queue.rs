//! The pairs that may be merged, most frequent first, each with its places.
//!
//! A merge makes new pairs only with its own new token. So each pair gets all its places at one
//! time, and its count can only fall after that. The heap is therefore not kept up to date. A count
//! in it is an upper bound, and is corrected when its pair comes to the front.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::cells::{CellIndex, Cells, Pair};
use crate::error::{Error, Result};
use crate::sys::{interrupt, memory};

/// The greatest candidate is the most frequent. Ties go to the smallest left id, and then to the
/// smallest right id, as in tokenizers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    count: u64,
    pair: Reverse<Pair>,
    /// Its part of [`PairQueue::places`].
    start: usize,
    end: usize,
}

impl Candidate {
    pub fn pair(&self) -> Pair {
        self.pair.0
    }
}

#[derive(Default)]
pub(super) struct PairQueue {
    heap: BinaryHeap<Candidate>,
    /// How often each queued pair occurs now.
    counts: FxHashMap<Pair, u64>,
    /// The places of all the candidates, end to end.
    places: Vec<CellIndex>,
    /// A pair that occurs less often than this is left out.
    pub floor: u64,
}

/// The places of one pair, while they are being queued.
#[derive(Default)]
struct Group {
    count: u64,
    len: usize,
    /// Where in [`PairQueue::places`] the next one goes, unless the pair is left out.
    next: Option<usize>,
}

impl PairQueue {
    /// Replaces the contents with all the pairs of `cells`.
    pub fn refill(&mut self, cells: &Cells, floor: u64) -> Result<()> {
        *self = Self { floor, ..Self::default() };
        self.add(cells, cells.pairs(), |_| None)
    }

    pub fn take_best(&mut self) -> Result<Option<Candidate>> {
        while let Some(best) = self.heap.pop() {
            interrupt::poll(size_of::<Candidate>())?;
            match self.counts[&best.pair()] {
                count if count == best.count => return Ok(Some(best)),
                count if count >= self.floor => self.heap.push(Candidate { count, ..best }),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Every place where the pair is, from left to right, and perhaps some where it no longer is.
    pub fn places(&self, candidate: &Candidate) -> &[CellIndex] {
        &self.places[candidate.start..candidate.end]
    }

    /// Queues new pairs. `found` must have all their places. `displaced` gives the pair that each one
    /// has taken the place of.
    pub fn add(
        &mut self,
        cells: &Cells,
        found: impl Iterator<Item = (Pair, CellIndex)> + Clone,
        displaced: impl Fn(Pair) -> Option<Pair>,
    ) -> Result<()> {
        let mut groups: FxHashMap<Pair, Group> = FxHashMap::default();
        for (step, (pair, place)) in found.clone().enumerate() {
            interrupt::poll_at(step)?;
            groups.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
            let group = groups.entry(pair).or_default();
            (group.count, group.len) = (group.count + cells.weight(place), group.len + 1);
        }
        self.make_room(&mut groups)?;
        for (step, (pair, place)) in found.enumerate() {
            interrupt::poll_at(step)?;
            if let Some(Group { next: Some(next), .. }) = groups.get_mut(&pair) {
                self.places[*next] = place;
                *next += 1;
            }
        }
        for (pair, group) in groups {
            if let Some(count) = displaced(pair).and_then(|old| self.counts.get_mut(&old)) {
                *count -= group.count;
            }
        }
        Ok(())
    }

    /// Makes a candidate of each group that reaches the floor, with room for its places.
    fn make_room(&mut self, groups: &mut FxHashMap<Pair, Group>) -> Result<()> {
        let reserved =
            self.heap.try_reserve(groups.len()).and(self.counts.try_reserve(groups.len()));
        reserved.map_err(|_| Error::OutOfMemory)?;
        let (first, mut start) = (self.places.len(), self.places.len());
        for (&pair, group) in groups.iter_mut().filter(|(_, group)| group.count >= self.floor) {
            let (count, end) = (group.count, start + group.len);
            self.heap.push(Candidate { count, pair: Reverse(pair), start, end });
            self.counts.insert(pair, count);
            (group.next, start) = (Some(start), end);
        }
        memory::reserve(&mut self.places, start - first)?;
        self.places.resize(start, 0);
        Ok(())
    }
}
