//! The distinct pieces of a corpus, as one flat array of ids that is merged in place.
//!
//! At first each token has one cell. A merged token keeps the cells of both its halves, and has its
//! id in the first and the last of them. So a token's neighbours are found at once, with no links:
//!
//! ```text
//! before   | t  h   e | h   e   n |
//! after    | t  he he | he  he  n |
//! ```

use std::hash::{Hash, Hasher};

use super::tally::{END, PiecesByCount};
use crate::engine::{Engine, Insertion, Runner, finished};
use crate::error::{Result, refused};
use crate::sys::simd::Simd;
use crate::sys::{memory, pages};

/// The index of a cell.
pub(super) type CellIndex = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pair {
    pub left: u32,
    pub right: u32,
}

/// Hashing one number is much faster than hashing an array.
impl Hash for Pair {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.left) << 32 | u64::from(self.right));
    }
}

/// It stands before and after each piece, and is in no pair.
const WALL: u32 = u32::MAX;

/// All the pieces in a block of this many cells occur equally often, so one weight serves them all.
const BLOCK: usize = 64;

pub(super) struct Cells {
    ids: Vec<u32>,
    /// For each block, how often its pieces occur in the corpus.
    weights: Vec<u64>,
    /// For each id, how many cells such a token has.
    widths: Vec<u32>,
    first_new_id: u32,
    /// About how many tokens the corpus had before any merge.
    pub corpus_len: u64,
}

impl Cells {
    /// Encodes each piece with `engine`.
    pub fn new(engine: &Engine, pieces: PiecesByCount) -> Result<Self> {
        let most_cells = pieces.values().map(|pieces| pieces.len() + BLOCK).sum();
        let (mut ids, mut weights) = (memory::with_capacity(most_cells)?, Vec::new());
        let mut corpus_len = 0;
        // Merging jumps all over the cells, and a huge page needs far fewer address look-ups.
        pages::prefer_huge(ids.spare_capacity_mut());
        // Each piece comes once, so a cache would never be hit.
        Runner { engine, cache_bytes: 0 }.with_encoder(|encoder| {
            pieces.into_iter().try_for_each(|(count, pieces)| {
                // A piece of one byte has no pair.
                let mut pieces = pieces.split(|&byte| byte == END).filter(|piece| piece.len() > 1);
                let queued = pieces.try_for_each(|piece| {
                    encoder.queue_insertion(engine, Insertion::Id(WALL), &mut ids)?;
                    encoder.queue_piece(engine, piece, &mut ids)
                });
                finished(queued.and_then(|()| encoder.flush(engine, &mut ids)))?;
                corpus_len += count * (ids.len() - weights.len() * BLOCK) as u64;
                let padding = BLOCK - ids.len() % BLOCK;
                memory::extend(&mut ids, &[WALL; BLOCK][..padding])?;
                weights.resize(ids.len() / BLOCK, count);
                check_size(ids.len())
            })
        })?;
        // The unknown token stands for many texts, so no token can be made of it.
        if let Some(unknown) = engine.definition.rules.unknown {
            ids.iter_mut().filter(|id| **id == unknown.id).for_each(|id| *id = WALL);
        }
        let first_new_id = engine.max_token_id() + 1;
        Ok(Self { ids, weights, widths: vec![1; first_new_id as usize], first_new_id, corpus_len })
    }

    /// Every pair with its place, from left to right.
    pub fn pairs(&self) -> impl Iterator<Item = (Pair, CellIndex)> + Clone {
        // An old token has one cell. Not looking that up lets the CPU run ahead of its reads.
        let mut next = 0;
        let is_start = move |&(place, &id): &(CellIndex, &u32)| {
            let is_start = place >= next;
            if id >= self.first_new_id && id != WALL && is_start {
                next = place + self.width(id);
            }
            is_start
        };
        let starts = (0..CellIndex::MAX).zip(&self.ids).filter(is_start);
        starts.filter_map(|(place, _)| Some((self.pair_at(place)?, place)))
    }

    /// How often the piece that has this cell occurs.
    pub fn weight(&self, place: CellIndex) -> u64 {
        self.weights[place as usize / BLOCK]
    }

    /// The pair that starts at `place`, which must be a wall or the first cell of a token.
    pub fn pair_at(&self, place: CellIndex) -> Option<Pair> {
        let left = self.id(place)?;
        Some(Pair { left, right: self.id(place + self.width(left))? })
    }

    /// Whether `pair` is still at a `place` where it once was.
    ///
    /// A merge overwrites the first cell of both its halves. So if that cell is unchanged, its token
    /// is still there.
    pub fn still_has(&self, place: CellIndex, Pair { left, right }: Pair) -> bool {
        self.ids[place as usize] == left && self.ids[(place + self.width(left)) as usize] == right
    }

    #[inline(always)]
    pub fn prefetch(&self, simd: impl Simd, place: CellIndex) {
        simd.prefetch(self.ids.as_ptr().wrapping_add(place as usize));
        simd.prefetch(self.weights.as_ptr().wrapping_add(place as usize / BLOCK));
    }

    /// The id and the first cell of the token that ends just before `place`.
    pub fn token_before(&self, place: CellIndex) -> Option<(u32, CellIndex)> {
        self.id(place - 1).map(|id| (id, place - self.width(id)))
    }

    /// Gives the next free id to the token that `pair` makes.
    pub fn add_token(&mut self, Pair { left, right }: Pair) -> u32 {
        self.widths.push(self.width(left) + self.width(right));
        self.widths.len() as u32 - 1
    }

    /// Replaces the pair at `place` with the token `id`.
    pub fn merge(&mut self, place: CellIndex, id: u32) {
        let right = place + self.width(self.ids[place as usize]);
        for cell in [place, right, place + self.width(id) - 1] {
            self.ids[cell as usize] = id;
        }
    }

    fn id(&self, place: CellIndex) -> Option<u32> {
        Some(self.ids[place as usize]).filter(|&id| id != WALL)
    }

    fn width(&self, id: u32) -> u32 {
        self.widths[id as usize]
    }
}

fn check_size(cells: usize) -> Result<()> {
    if cells <= CellIndex::MAX as usize {
        return Ok(());
    }
    Err(refused(format!(
        "the distinct pieces of the text have more than {} tokens in all, which is the limit; \
         train on a sample of the text",
        CellIndex::MAX
    )))
}
