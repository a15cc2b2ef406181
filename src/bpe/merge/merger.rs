//! Merges a batch of pieces, by spreading them over lanes and splicing the results.

use std::ops::Range;

use super::lanes::{Busy, CAPACITY, GROUP, Lane, WIDTH};
use super::start;
use crate::bpe::plain::{self, Symbol};
use crate::bpe::tables::{AT_ONCE, Tables, WALL};
use crate::sys::simd::{BLOCK, Simd, positions};
use crate::sys::slices::leading;

/// A piece too long for one lane takes several, each starting this many symbols after the last.
const STRIDE: usize = 20;

/// Merges a batch of pieces: [`Self::push`] each, [`Self::run`], then [`Self::collect`] each.
pub(crate) struct Merger {
    /// The pieces' first symbols, end to end, each piece after a wall. Only grows.
    symbols: Vec<Symbol>,
    /// What each of those would become with the next.
    joined: Vec<Symbol>,
    used: usize,
    pub(super) pieces: Vec<Pushed>,
    lanes: Box<[Lane; GROUP]>,
    lanes_used: usize,
    busy: Busy,
}

impl Default for Merger {
    fn default() -> Self {
        let (symbols, joined, used, pieces, lanes_used) = Default::default();
        let lanes = bytemuck::zeroed_box();
        Self {
            symbols,
            joined,
            used,
            pieces,
            lanes,
            lanes_used,
            busy: bytemuck::Zeroable::zeroed(),
        }
    }
}

/// Where one piece is in the merger.
pub(super) struct Pushed {
    symbols: Range<usize>,
    pub lanes: Range<usize>,
}

impl Merger {
    /// The longest piece that it takes.
    pub const MAX_PIECE_BYTES: usize = 1 << 10;

    /// It is full at this many lanes, which leaves enough for any one piece more.
    pub const MAX_PIECES: usize = GROUP - Self::MAX_PIECE_BYTES.div_ceil(STRIDE);

    pub fn is_full(&self) -> bool {
        self.lanes_used >= Self::MAX_PIECES
    }

    /// The number of pieces pushed.
    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn clear(&mut self) {
        self.pieces.clear();
        (self.used, self.lanes_used) = (0, 0);
    }

    /// Adds the piece `padded[..len]`, which is not empty and has a block to spare after it.
    #[inline(always)]
    pub fn push(&mut self, simd: impl Simd, tables: &Tables, padded: &[u8], len: usize) {
        let first = self.used + 1;
        if self.symbols.len() < first + len + BLOCK {
            self.symbols.resize(first + len + BLOCK, WALL);
            self.joined.resize(first + len + BLOCK, WALL);
        }
        self.symbols[self.used] = WALL;
        let out = &mut self.symbols[first..];
        let count = start::write_symbols(simd, tables, padded, len, out);
        let lanes =
            self.lanes_used..self.lanes_used + 1 + count.saturating_sub(CAPACITY).div_ceil(STRIDE);
        (self.used, self.lanes_used) = (first + count, lanes.end);
        self.pieces.push(Pushed { symbols: first..self.used, lanes });
    }

    #[inline(always)]
    pub fn run(&mut self, simd: impl Simd, tables: &Tables) {
        if self.pieces.is_empty() {
            return;
        }
        let pairs = &tables.pairs;
        let (lefts, rights) = (&self.symbols[..], &self.symbols[1..]);
        let joined = &mut self.joined[..self.used.next_multiple_of(AT_ONCE)];
        simd.run(
            #[inline(always)]
            || pairs.join_all(lefts, rights, joined, |entry| simd.prefetch(entry)),
        );

        for piece in &self.pieces {
            let mut first = piece.symbols.start;
            for lane in &mut self.lanes[piece.lanes.clone()] {
                let symbols = leading(&self.symbols[first - 1..]);
                let joined = leading(&self.joined[first - 1..]);
                lane.load(symbols, joined, CAPACITY.min(piece.symbols.end - first));
                first += STRIDE;
            }
        }
        simd.run(
            #[inline(always)]
            || self.busy.merge_all(simd, &mut self.lanes, self.lanes_used, pairs),
        );
    }

    /// Writes the symbols of the piece that was pushed `index`th to `out`, which has room for one
    /// a byte, and returns their number. `None` means that two of its lanes share no token, which
    /// happens where tokens are longer than the overlap; [`Self::collect_slowly`] then has it.
    #[inline(always)]
    pub fn collect(
        &self,
        index: usize,
        out: &mut [u32],
        convert: impl Fn(Symbol) -> u32,
    ) -> Option<usize> {
        let lanes = &self.lanes[self.pieces[index].lanes.clone()];
        let (mut count, mut from) = (0, 0);
        for (i, lane) in lanes.iter().enumerate() {
            let mut wanted = lane.between_walls() & u32::MAX << from;
            if let Some(next) = lanes.get(i + 1) {
                let in_both = lane.between_walls() >> STRIDE & next.between_walls();
                from = positions(in_both.into())
                    .find(|&at| lane.symbols[at + STRIDE] == next.symbols[at])?;
                wanted &= (1 << (from + STRIDE)) - 1;
            }
            for at in positions(wanted.into()) {
                out[count] = convert(lane.symbols[at % WIDTH]);
                count += 1;
            }
        }
        Some(count)
    }

    #[cold]
    pub fn collect_slowly(&self, index: usize, tables: &Tables) -> Vec<Symbol> {
        let mut symbols = self.symbols[self.pieces[index].symbols.clone()].to_vec();
        let pairs = &tables.pairs;
        plain::merge(&mut symbols, |left, right| pairs.join(left, right));
        symbols
    }
}

/// Merges any bytes by the definition, with no shortcut.
pub(crate) fn merge_plainly(tables: &Tables, bytes: impl Iterator<Item = u8>) -> Vec<Symbol> {
    let mut symbols = bytes.map(Symbol::from).collect();
    let pairs = &tables.pairs;
    plain::merge(&mut symbols, |left, right| pairs.join(left, right));
    symbols
}
