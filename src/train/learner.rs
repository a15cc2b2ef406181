//! Finds the most frequent pair of tokens and merges it, again and again. A merge visits only the
//! places where its pair is, so the length of a piece does not matter.
//!
//! A merge makes new pairs only with its own new token. So each pair gets all its places at one
//! time, and its count can only fall after that. Counts are therefore not kept up to date. A count
//! in the queue is an upper bound, and a pair is counted again when it comes to the front.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::cells::{Cells, Pair, Place};
use crate::error::{Error, Result};
use crate::sys::{interrupt, memory};

/// A pair that may be merged. The greatest is the most frequent. Ties go to the smallest left id,
/// and then to the smallest right id, as in tokenizers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    count: u64,
    pair: Reverse<Pair>,
    /// Every place where the pair is, from left to right, and perhaps some where it no longer is.
    places: Vec<Place>,
}

impl Candidate {
    pub fn pair(&self) -> Pair {
        self.pair.0
    }
}

pub(super) struct Learner {
    cells: Cells,
    queue: BinaryHeap<Candidate>,
    /// A pair that occurs less often than this is dropped. It is at least 1.
    min_count: u64,
}

impl Learner {
    pub fn new(cells: Cells, min_count: u64) -> Result<Self> {
        let mut learner = Self { cells, queue: BinaryHeap::new(), min_count: min_count.max(1) };
        learner.enqueue(0..learner.cells.len()).map(|()| learner)
    }

    /// Takes the most frequent pair from the queue. If it is not passed to [`Self::merge`], it never
    /// comes again.
    pub fn take_best(&mut self) -> Result<Option<Candidate>> {
        while let Some(mut best) = self.queue.pop() {
            interrupt::poll(best.places.len())?;
            best.places.retain(|&place| self.cells.still_has(place, best.pair.0));
            best.count = best.places.iter().map(|&place| self.cells.weight(place)).sum();
            match self.queue.peek() {
                _ if best.count < self.min_count => {}
                Some(next) if *next > best => self.queue.push(best),
                _ => return Ok(Some(best)),
            }
        }
        Ok(None)
    }

    /// Merges the pair everywhere. The new token has the next free id.
    pub fn merge(
        &mut self,
        Candidate { pair: Reverse(pair), places, .. }: Candidate,
    ) -> Result<()> {
        let id = self.cells.add_token(pair);
        let mut new_pairs = memory::with_capacity(2 * places.len())?;
        for (step, place) in places.into_iter().enumerate() {
            interrupt::poll_at(step)?;
            // In `aaa`, merging the first pair takes the second away.
            if self.cells.still_has(place, pair) {
                self.cells.merge(place, id);
                // If the token before is a new one too, its place is already listed.
                let before = self.cells.token_before(place).filter(|&(before, _)| before != id);
                new_pairs.extend(before.map(|(_, start)| start));
                new_pairs.push(place);
            }
        }
        self.enqueue(new_pairs.into_iter())
    }

    /// Queues the pairs that start at `places`, which must be all the places of those pairs.
    fn enqueue(&mut self, places: impl Iterator<Item = Place>) -> Result<()> {
        let mut found: FxHashMap<Pair, (u64, Vec<Place>)> = FxHashMap::default();
        for (step, place) in places.enumerate() {
            interrupt::poll_at(step)?;
            if let Some(pair) = self.cells.pair_at(place) {
                let (count, places) = found.entry(pair).or_default();
                *count += self.cells.weight(place);
                memory::push(places, place)?;
            }
        }
        self.queue.try_reserve(found.len()).map_err(|_| Error::OutOfMemory)?;
        for (pair, (count, places)) in found {
            if count >= self.min_count {
                self.queue.push(Candidate { count, pair: Reverse(pair), places });
            }
        }
        Ok(())
    }
}
