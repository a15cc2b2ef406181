//! Merges a batch of pieces side by side. A short piece gets one lane. A longer piece gets several
//! overlapping lanes, whose results are spliced at a token that they share.

use std::ops::Range;

use bytemuck::Zeroable;

use super::lanes::{CAPACITY, GROUP, Lane, RoundScratch};
use super::start::{self, Padded, Strip, first_lanes};
use crate::model::bpe::plain::{self, Symbol};
use crate::model::bpe::tables::{BpeTables, WALL};
use crate::sys::pages::Pages;
use crate::sys::simd::{LANES, Lanes, Simd, each, positions};
use crate::sys::slices::{leading, leading_mut};

/// When a piece needs several lanes, each lane starts this many symbols after the previous one.
const STRIDE: usize = 20;

/// Merges a batch of pieces. Call [`Self::push`] for each piece, then [`Self::run`] once, then
/// [`Self::result`] for each piece.
#[derive(Default)]
pub(crate) struct Merger {
    pub(super) pieces: Vec<Pushed>,
    /// The most lanes that the pieces can need.
    lanes_reserved: usize,
    /// The number of initial symbols, and later of merged ones.
    used: usize,
    pushed_as_atoms: usize,
    memory: Pages<Memory>,
}

/// The arrays are sized for the worst case.
#[derive(Zeroable)]
struct Memory {
    /// The pieces that start from byte pairs, and those that start from characters.
    strips: [Strip; 2],
    starting: start::Scratch,
    /// The initial symbols of all the pieces, with a wall before each piece.
    symbols: Padded<Symbol>,
    /// The index of each of those walls, and then the number of symbols.
    walls: [u32; GROUP + 2 * LANES],
    /// `joined[i]` is what `symbols[i]` and `symbols[i + 1]` would become.
    joined: Padded<Symbol>,
    lanes: [Lane; GROUP],
    busy: RoundScratch,
    merged: Padded<Symbol>,
}

/// What belongs to one piece.
#[derive(Default)]
pub(super) struct Pushed {
    /// The initial symbols come in three parts: from atoms, and then from each strip.
    part: usize,
    /// How many pieces come before it in its part.
    place: usize,
    symbols: Range<usize>,
    pub lanes: Range<usize>,
    merged: Range<usize>,
}

/// How many lanes so many symbols need.
#[inline(always)]
fn lanes_for(symbols: usize) -> usize {
    1 + symbols.saturating_sub(CAPACITY).div_ceil(STRIDE)
}

impl Merger {
    /// The longest piece that can be pushed.
    pub const MAX_PIECE_BYTES: usize = 1 << 10;

    /// The merger is full once this many lanes are reserved. Until then, even the longest piece fits.
    /// Every piece takes at least one lane, so this also bounds the number of pieces.
    pub const MAX_PIECES: usize = GROUP - Self::MAX_PIECE_BYTES.div_ceil(STRIDE);

    pub fn is_full(&self) -> bool {
        self.lanes_reserved >= Self::MAX_PIECES
    }

    /// The number of pieces pushed.
    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn clear(&mut self) {
        self.pieces.clear();
        self.memory.strips.iter_mut().for_each(Strip::clear);
        (self.used, self.lanes_reserved, self.pushed_as_atoms) = (0, 0, 0);
    }

    /// Adds the piece `padded[..len]`. It must not be empty, and a block of padding must follow it.
    #[inline(always)]
    pub fn push(&mut self, simd: impl Simd, tables: &BpeTables, padded: &[u8], len: usize) {
        // A reserved lane stands for at most a lane's worth of bytes and one separator.
        const { assert!(GROUP * (CAPACITY + 1) + 2 <= start::ROOM) };
        self.lanes_reserved += lanes_for(len);
        if !tables.atoms.are_bytes_in(&padded[..len]) {
            return self.push_atoms(tables, &padded[..len]);
        }
        let index = usize::from(start::is_mostly_wide(simd, padded, len));
        let strip = &mut self.memory.strips[index];
        self.pieces.push(Pushed { part: 1 + index, place: strip.pieces, ..Pushed::default() });
        strip.push(padded, len);
    }

    fn push_atoms(&mut self, tables: &BpeTables, piece: &[u8]) {
        let mut write = |symbol| {
            self.memory.symbols[self.used] = symbol;
            self.used += 1;
        };
        write(WALL);
        tables.atoms.for_each_symbol(piece, write);
        self.pieces.push(Pushed { place: self.pushed_as_atoms, ..Pushed::default() });
        self.pushed_as_atoms += 1;
    }

    #[inline(always)]
    pub fn run(&mut self, simd: impl Simd, tables: &BpeTables) {
        if self.pieces.is_empty() {
            return;
        }
        simd.run(
            #[inline(always)]
            || self.write_symbols(simd, tables),
        );
        let lanes_used = simd.run(
            #[inline(always)]
            || self.load_lanes(simd, tables),
        );
        let Memory { lanes, busy, .. } = &mut *self.memory;
        simd.run(
            #[inline(always)]
            || busy.merge_all(simd, lanes, lanes_used, &tables.pairs),
        );
        self.used = 0;
        for index in 0..self.pieces.len() {
            let end = self.splice_lanes(simd, index).unwrap_or_else(|| {
                let symbols = self.merge_without_lanes(index, tables);
                self.memory.merged[self.used..][..symbols.len()].copy_from_slice(&symbols);
                self.used + symbols.len()
            });
            self.pieces[index].merged = std::mem::replace(&mut self.used, end)..end;
        }
    }

    /// Replaces each merged symbol with its id.
    #[inline(always)]
    pub fn convert_to_ids(&mut self, simd: impl Simd, tables: &BpeTables) {
        tables.ids.convert(simd, &mut self.memory.merged[..self.used]);
    }

    /// The merged symbols or ids of piece `index` with a block of padding, and their number.
    #[inline(always)]
    pub fn result(&self, index: usize) -> (&[u32], usize) {
        let merged = &self.pieces[index].merged;
        (&self.memory.merged[merged.start..], merged.len())
    }

    #[inline(always)]
    fn write_symbols(&mut self, simd: impl Simd, tables: &BpeTables) {
        let Memory { strips: [narrow, wide], starting, symbols, walls, .. } = &mut *self.memory;
        let (byte_pairs, characters) = (tables.byte_pairs.view(), tables.characters.view());
        self.used = narrow.write_byte_pairs(simd, byte_pairs, starting, symbols, self.used);
        self.used = wide.write_characters(simd, characters, starting, symbols, self.used);

        let mut count = 0;
        for first in (0..self.used).step_by(LANES) {
            let symbols = simd.lanes(*leading(&symbols[first..]));
            let are_walls = !simd.top_bits(symbols.minus(WALL)) & first_lanes(self.used - first);
            let indexes = simd.lanes(each(|lane| lane as u32)).plus(first as u32);
            count += simd.write_kept(indexes, are_walls, leading_mut(&mut walls[count..]));
        }
        walls[count] = self.used as u32;
    }

    /// Returns the number of lanes that it loaded.
    #[inline(always)]
    fn load_lanes(&mut self, simd: impl Simd, tables: &BpeTables) -> usize {
        let Memory { strips, symbols, walls, joined, lanes, busy, .. } = &mut *self.memory;
        tables.pairs.join_all(simd, [symbols, &symbols[1..]], self.used, &mut busy.pairs, joined);
        let pieces_before = [0, self.pushed_as_atoms, self.pushed_as_atoms + strips[0].pieces];
        let mut lanes_used = 0;
        for piece in &mut self.pieces {
            let [before, after] = *leading(&walls[pieces_before[piece.part] + piece.place..]);
            let (mut first, end) = (before as usize + 1, after as usize);
            piece.symbols = first..end;
            piece.lanes = lanes_used..lanes_used + lanes_for(end - first);
            for lane in &mut lanes[piece.lanes.clone()] {
                let (symbols, joined) =
                    (leading(&symbols[first - 1..]), leading(&joined[first - 1..]));
                lane.load(simd, symbols, joined, CAPACITY.min(end - first));
                first += STRIDE;
            }
            lanes_used = piece.lanes.end;
        }
        lanes_used
    }

    /// Writes the symbols of a piece's lanes after the merged ones, and returns where they end.
    ///
    /// Returns `None` if two adjacent lanes of the piece share no token. That happens where tokens
    /// are longer than the overlap.
    #[inline(always)]
    pub(super) fn splice_lanes(&mut self, simd: impl Simd, index: usize) -> Option<usize> {
        let Memory { lanes, merged, .. } = &mut *self.memory;
        let lanes = &lanes[self.pieces[index].lanes.clone()];
        let (mut count, mut from) = (self.used, 0);
        for (i, lane) in lanes.iter().enumerate() {
            let mut wanted = lane.between_walls() & u32::MAX << from;
            if let Some(next) = lanes.get(i + 1) {
                let in_both = lane.between_walls() >> STRIDE & next.between_walls();
                from = positions(in_both.into())
                    .find(|&at| lane.symbols[at + STRIDE] == next.symbols[at])?;
                wanted &= (1 << (from + STRIDE)) - 1;
            }
            for first in [0, LANES] {
                let (symbols, kept) =
                    (simd.lanes(*leading(&lane.symbols[first..])), wanted >> first);
                count += simd.write_kept(symbols, kept as u16, leading_mut(&mut merged[count..]));
            }
        }
        Some(count)
    }

    #[cold]
    pub(super) fn merge_without_lanes(&self, index: usize, tables: &BpeTables) -> Vec<Symbol> {
        let mut symbols = self.memory.symbols[self.pieces[index].symbols.clone()].to_vec();
        let pairs = &tables.pairs;
        plain::merge(&mut symbols, |left, right| pairs.join(left, right));
        symbols
    }
}

/// Merges any bytes with [`plain::merge`], using no shortcut.
pub(crate) fn merge_plainly(tables: &BpeTables, bytes: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::with_capacity(bytes.len());
    tables.atoms.for_each_symbol(bytes, |symbol| symbols.push(symbol));
    let pairs = &tables.pairs;
    plain::merge(&mut symbols, |left, right| pairs.join(left, right));
    symbols
}
