//! Merges a batch of pieces side by side. A short piece gets one lane. A longer piece gets several
//! overlapping lanes, whose results are spliced at a token that they share.

use std::ops::Range;

use super::lanes::{CAPACITY, GROUP, Lane, RoundScratch, WIDTH};
use super::start;
use crate::bpe::plain::{self, Symbol};
use crate::bpe::tables::{Tables, WALL};
use crate::sys::simd::{BLOCK, Simd, positions};
use crate::sys::slices::leading;

/// When a piece needs several lanes, each lane starts this many symbols after the previous one.
const STRIDE: usize = 20;

/// Merges a batch of pieces. Call [`Self::push`] for each piece, then [`Self::run`] once, then
/// [`Self::collect`] for each piece.
pub(crate) struct Merger {
    /// The initial symbols of all the pieces, end to end, with a wall before each piece. The buffer
    /// never shrinks, and only its first `used` entries are meaningful.
    symbols: Vec<Symbol>,
    /// `joined[i]` is what `symbols[i]` and `symbols[i + 1]` would become.
    joined: Vec<Symbol>,
    used: usize,
    pub(super) pieces: Vec<Pushed>,
    lanes: Box<[Lane; GROUP]>,
    lanes_used: usize,
    busy: RoundScratch,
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

/// The symbols and lanes that belong to one piece.
pub(super) struct Pushed {
    symbols: Range<usize>,
    pub lanes: Range<usize>,
}

impl Merger {
    /// The longest piece that can be pushed.
    pub const MAX_PIECE_BYTES: usize = 1 << 10;

    /// The merger is full once this many lanes are in use. Until then, even the longest piece fits.
    /// Every piece takes at least one lane, so this also bounds the number of pieces.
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

    /// Adds the piece `padded[..len]`. It must not be empty, and a block of padding must follow it.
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
        let sides = [&self.symbols[..], &self.symbols[1..]];
        simd.run(
            #[inline(always)]
            || pairs.join_all(simd, sides, self.used, &mut self.busy.pairs, &mut self.joined),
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

    /// Writes the merged symbols of piece `index` to `out` through `convert`, and returns their
    /// number. `out` must have room for one symbol for each byte of the piece.
    #[inline(always)]
    pub fn collect(
        &self,
        tables: &Tables,
        index: usize,
        out: &mut [u32],
        convert: impl Fn(Symbol) -> u32,
    ) -> usize {
        self.splice_lanes(index, out, &convert).unwrap_or_else(|| {
            let symbols = self.merge_without_lanes(index, tables);
            out.iter_mut().zip(&symbols).for_each(|(out, &symbol)| *out = convert(symbol));
            symbols.len()
        })
    }

    /// Returns `None` if two adjacent lanes of the piece share no token. That happens where tokens
    /// are longer than the overlap.
    #[inline(always)]
    pub(super) fn splice_lanes(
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
    pub(super) fn merge_without_lanes(&self, index: usize, tables: &Tables) -> Vec<Symbol> {
        let mut symbols = self.symbols[self.pieces[index].symbols.clone()].to_vec();
        let pairs = &tables.pairs;
        plain::merge(&mut symbols, |left, right| pairs.join(left, right));
        symbols
    }
}

/// Merges any bytes with [`plain::merge`], using no shortcut.
pub(crate) fn merge_plainly(tables: &Tables, bytes: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::with_capacity(bytes.len());
    tables.atoms.for_each_symbol(bytes, |symbol| symbols.push(symbol));
    let pairs = &tables.pairs;
    plain::merge(&mut symbols, |left, right| pairs.join(left, right));
    symbols
}
