//! Cuts the ids of all shards into windows of one length, and deals those out to ranks.

use super::shards::Shards;
use super::shuffle::Shuffle;
use crate::error::{Result, refused};

/// Windows of consecutive ids, from [`Shards::windows`]. They run across documents and shards, and the
/// last one is left out if it is not full. Nothing is read until a window is asked for.
///
/// All windows have one order, which does not depend on the ranks. The first [`start`](Self::start) of
/// them are skipped, and the ranks take the rest in turn. So a run can resume on other ranks.
#[derive(Clone, Debug)]
#[must_use]
pub struct Windows {
    shards: Shards,
    length: u64,
    /// The distance from one window's first id to the next one's.
    stride: u64,
    shuffle: Option<Shuffle>,
    start: u64,
    rank: u64,
    world_size: u64,
}

impl Shards {
    /// The windows of `length` ids, in order.
    pub fn windows(&self, length: usize) -> Result<Windows> {
        if length == 0 {
            return Err(refused("length is 0; it must be 1 or more"));
        }
        let (shards, length) = (self.clone(), length as u64);
        Ok(Windows {
            shards,
            length,
            stride: length,
            shuffle: None,
            start: 0,
            rank: 0,
            world_size: 1,
        })
    }
}

impl Windows {
    /// Makes each window start with the last `ids` ids of the window before it in the shards. With 1,
    /// each id but the first is a next-token target exactly once.
    pub fn overlap(self, ids: usize) -> Result<Self> {
        match self.length.saturating_sub(ids as u64) {
            0 => Err(refused(format!(
                "overlap is {ids}; it must be below the length, {}",
                self.length
            ))),
            stride => Ok(Self { stride, ..self }),
        }
    }

    /// Shuffles the windows, in constant memory. A seed gives the same order in every release.
    pub fn shuffled(self, seed: u64) -> Self {
        Self { shuffle: Some(Shuffle::new(seed)), ..self }
    }

    /// Skips the first `windows` of the order. To resume, pass the number that all ranks have used.
    pub fn start(self, windows: u64) -> Self {
        Self { start: windows, ..self }
    }

    /// Takes every `world_size`-th window, from the `rank`-th. All ranks get the same number, so a few
    /// windows at the end may go to none.
    pub fn for_rank(self, rank: usize, world_size: usize) -> Result<Self> {
        if rank >= world_size {
            return Err(refused(format!(
                "rank is {rank}; it counts from 0, and must be below world_size, {world_size}"
            )));
        }
        Ok(Self { rank: rank as u64, world_size: world_size as u64, ..self })
    }

    /// The number of windows that this rank gets.
    pub fn len(&self) -> u64 {
        self.total().saturating_sub(self.start) / self.world_size
    }

    /// Whether this rank gets no window.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One of this rank's windows.
    pub fn get<T: From<u32>>(&self, index: u64) -> Result<Vec<T>> {
        if index >= self.len() {
            return Err(refused(format!("there is no window {index}; there are {}", self.len())));
        }
        let position = self.start + index * self.world_size + self.rank;
        let window =
            self.shuffle.as_ref().map_or(position, |order| order.at(position, self.total()));
        self.shards.read(window * self.stride..window * self.stride + self.length)
    }

    /// This rank's windows.
    pub fn iter<T: From<u32>>(&self) -> impl Iterator<Item = Result<Vec<T>>> + use<T> {
        let windows = self.clone();
        (0..self.len()).map(move |index| windows.get(index))
    }

    fn total(&self) -> u64 {
        self.shards.tokens().checked_sub(self.length).map_or(0, |rest| rest / self.stride + 1)
    }
}
