//! Merges a batch of pieces side by side. A short piece gets one lane. A longer piece gets several
//! overlapping lanes, whose results are spliced at a token that they share.
//!
//! The pieces are sorted into *parts*, by how their initial symbols are chosen. A piece's *place* is its
//! index once the parts are laid end to end.

use bytemuck::Zeroable;

use super::lanes::{CAPACITY, GROUP, Lane, RoundScratch};
use super::seams::{GONE, Links};
use super::start::{self, Padded, ROOM, Script, Strip};
use crate::model::bpe::plain::{self, Symbol};
use crate::model::bpe::tables::{BpeTables, WALL};
use crate::sys::pages::Pages;
use crate::sys::simd::{LANES, Lanes, Simd, positions};
use crate::sys::slices::{leading, leading_mut};

/// When a piece needs several lanes, each lane starts this many symbols after the previous one.
const STRIDE: usize = 20;

/// The first part has the pieces that start from atoms. Then there is one for each script.
const PARTS: usize = 1 + Script::COUNT;

/// Merges a batch of pieces. Call [`Self::push`] for each piece, then [`Self::run`] once, then
/// [`Self::range`] for each piece.
#[derive(Default)]
pub(crate) struct Merger {
    len: usize,
    /// The number of pieces in each part. After the run, it is the place where each part starts.
    parts: [u16; PARTS],
    /// The most lanes that the pieces can need.
    lanes_reserved: usize,
    /// The number of initial symbols.
    used: usize,
    memory: Pages<Memory>,
}

/// The arrays are sized for the worst case.
#[derive(Zeroable)]
struct Memory {
    /// The part of each piece, and how many pieces come before it there.
    pushed: [(u16, u16); GROUP],
    strips: [Strip; Script::COUNT],
    starting: start::Scratch,
    links: Links,
    /// The initial symbols of all the pieces, with a wall before each piece.
    symbols: Padded<Symbol>,
    /// `joined[i]` is what `symbols[i]` and `symbols[i + 1]` would become.
    joined: Padded<Symbol>,
    lanes: [Lane; GROUP],
    busy: RoundScratch,
    merged: Padded<Symbol>,
    /// For each place and one more: where it starts in `symbols`, in `lanes` and in `merged`.
    walls: [u32; GROUP + 2 * LANES],
    first_lanes: [u16; GROUP + 1],
    first_merged: [u16; GROUP + 1],
}

/// How many lanes so many symbols need.
#[inline(always)]
fn lanes_for(symbols: usize) -> usize {
    1 + (symbols as u16).saturating_sub(CAPACITY as u16).div_ceil(STRIDE as u16) as usize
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
        self.len
    }

    pub fn clear(&mut self) {
        self.memory.strips.iter_mut().for_each(Strip::clear);
        (self.len, self.parts, self.lanes_reserved, self.used) = (0, [0; PARTS], 0, 0);
    }

    /// Adds the piece `padded[..len]`. It must not be empty, and a block of padding must follow it.
    #[inline(always)]
    pub fn push(&mut self, simd: impl Simd, tables: &BpeTables, padded: &[u8], len: usize) {
        // A reserved lane stands for at most a lane's worth of bytes and one separator.
        const { assert!(GROUP * (CAPACITY + 1) + 2 <= ROOM) };
        let part = if tables.atoms.are_bytes_in(&padded[..len]) {
            let script = Script::of(simd, padded, len) as usize;
            self.memory.strips[script].push(padded, len);
            1 + script
        } else {
            self.push_atoms(tables, &padded[..len]);
            0
        };
        self.memory.pushed[self.len % GROUP] = (part as u16, self.parts[part]);
        self.parts[part] += 1;
        self.len += 1;
        self.lanes_reserved += lanes_for(len);
    }

    fn push_atoms(&mut self, tables: &BpeTables, piece: &[u8]) {
        let mut write = |symbol| {
            self.memory.symbols[self.used] = symbol;
            self.used += 1;
        };
        write(WALL);
        tables.atoms.for_each_symbol(piece, write);
    }

    #[inline(always)]
    pub fn run(&mut self, simd: impl Simd, tables: &BpeTables) {
        let (memory, len, mut place) = (&mut *self.memory, self.len, 0);
        for part in &mut self.parts {
            place += std::mem::replace(part, place);
        }
        if len == 0 {
            return;
        }
        let (cjk_from, used) = simd.run(
            #[inline(always)]
            || memory.write_symbols(simd, tables, self.used),
        );
        simd.run(
            #[inline(always)]
            || {
                memory.join_all(simd, tables, cjk_from, used);
                memory.load_lanes(simd, len);
            },
        );
        simd.run(
            #[inline(always)]
            || {
                let lanes_used = memory.first_lanes[len].into();
                memory.busy.merge_all(simd, &mut memory.lanes, lanes_used, &tables.pairs);
                memory.collect(simd, tables, len);
            },
        );
    }

    /// The merged symbols of all the pieces with a block of padding, and their number.
    #[inline(always)]
    pub fn merged(&self) -> (&[Symbol], usize) {
        (&self.memory.merged, self.memory.first_merged[self.len].into())
    }

    /// Which of the [merged](Self::merged) symbols are those of piece `index`.
    #[inline(always)]
    pub fn range(&self, index: usize) -> std::ops::Range<u16> {
        let [start, end] = *leading(&self.memory.first_merged[self.place(index)..]);
        start..end
    }

    #[inline(always)]
    fn place(&self, index: usize) -> usize {
        let (part, before) = self.memory.pushed[index % GROUP];
        usize::from(self.parts[usize::from(part) % PARTS] + before) % GROUP
    }

    /// How many parts of two the last run merged before it loaded the lanes.
    #[cfg(test)]
    pub(super) fn merged_at_links(&self) -> usize {
        let symbols = &self.memory.symbols[..self.memory.walls[self.len] as usize];
        symbols.iter().filter(|&&symbol| symbol == GONE).count()
    }

    /// What piece `index` becomes without lanes. Also how many lanes it had, if they could be spliced.
    #[cfg(test)]
    pub(super) fn second_opinion(
        &self,
        simd: impl Simd,
        tables: &BpeTables,
        index: usize,
    ) -> (Vec<Symbol>, Option<usize>) {
        let (memory, place) = (&self.memory, self.place(index));
        let lanes =
            &memory.lanes[memory.first_lanes[place].into()..memory.first_lanes[place + 1].into()];
        let spliced = splice(simd, lanes, &mut [0; ROOM]);
        (memory.merge_without_lanes(place, tables), spliced.map(|_| lanes.len()))
    }
}

impl Memory {
    /// Writes the symbols of the strips from index `used` on. Returns where those of the last strip,
    /// which is [`Script::Cjk`], start and end.
    #[inline(always)]
    fn write_symbols(
        &mut self,
        simd: impl Simd,
        tables: &BpeTables,
        used: usize,
    ) -> (usize, usize) {
        let Self { strips: [narrow, others @ ..], starting, symbols, walls, .. } = self;
        let (byte_pairs, characters) = (tables.byte_pairs.view(), tables.characters.view());
        let (mut start, mut end) =
            (0, narrow.write_byte_pairs(simd, byte_pairs, starting, symbols, used));
        for strip in others {
            (start, end) = (end, strip.write_characters(simd, characters, starting, symbols, end));
        }
        // No symbol is above a wall.
        let count = simd.write_indexes(
            end,
            #[inline(always)]
            |first| simd.lanes(*leading(&symbols[first % ROOM..])).minus(WALL).xor(u32::MAX),
            walls,
        );
        walls[count] = end as u32;
        (start, end)
    }

    #[inline(always)]
    fn join_all(&mut self, simd: impl Simd, tables: &BpeTables, cjk_from: usize, used: usize) {
        let Self { strips, links, symbols, joined, busy, .. } = self;
        // Only whole characters have seams. If the vocabulary leaves many in bytes, there are too few.
        let has_seams = 9 * (used - cjk_from) < 4 * strips[Script::Cjk as usize].len();
        let end = if has_seams { cjk_from } else { used };
        tables.pairs.join_all(simd, [symbols, &symbols[1..]], end, &mut busy.pairs, joined);
        if has_seams {
            links.join_all(simd, tables, cjk_from..used, &mut busy.pairs, symbols, joined);
        }
    }

    #[inline(always)]
    fn load_lanes(&mut self, simd: impl Simd, places: usize) {
        let mut lane = 0;
        for place in 0..places.min(GROUP) {
            let [mut wall, end] = leading(&self.walls[place..]).map(|at| at as usize % ROOM);
            loop {
                let (symbols, joined) = (&self.symbols[wall % ROOM..], &self.joined[wall % ROOM..]);
                let left = end - wall - 1;
                self.lanes[lane % GROUP].load(
                    simd,
                    leading(symbols),
                    leading(joined),
                    left.min(CAPACITY),
                );
                (lane, wall) = (lane + 1, wall + STRIDE);
                if left <= CAPACITY {
                    break;
                }
            }
            self.first_lanes[place + 1] = lane as u16;
        }
    }

    /// Writes the symbols of each place to `merged`.
    #[inline(always)]
    fn collect(&mut self, simd: impl Simd, tables: &BpeTables, places: usize) {
        let mut count = 0;
        for place in 0..places.min(GROUP) {
            let [first, end] = leading(&self.first_lanes[place..]).map(usize::from);
            let (lane, out) = (&self.lanes[first % GROUP], &mut self.merged[count % ROOM..]);
            count += if end == first + 1 {
                lane.write_symbols(simd, lane.between_walls(), leading_mut(out))
            } else if let Some(count) = splice(simd, &self.lanes[first..end], out) {
                count
            } else {
                let symbols = self.merge_without_lanes(place, tables);
                self.merged[count..][..symbols.len()].copy_from_slice(&symbols);
                symbols.len()
            };
            self.first_merged[place + 1] = count as u16;
        }
    }

    #[cold]
    fn merge_without_lanes(&self, place: usize, tables: &BpeTables) -> Vec<Symbol> {
        let [wall, end] = leading(&self.walls[place..]).map(|at| at as usize);
        let mut symbols = self.symbols[wall + 1..end].to_vec();
        symbols.retain(|&symbol| symbol != GONE);
        let pairs = &tables.pairs;
        plain::merge(&mut symbols, |left, right| pairs.join(left, right));
        symbols
    }
}

/// Writes the symbols of a piece's lanes to `out`, and returns their number.
///
/// Returns `None` if two adjacent lanes share no token. That happens where tokens are longer than the
/// overlap.
#[inline(always)]
fn splice(simd: impl Simd, lanes: &[Lane], out: &mut [Symbol]) -> Option<usize> {
    let (mut count, mut from) = (0, 0);
    for (i, lane) in lanes.iter().enumerate() {
        let mut wanted = lane.between_walls() & u32::MAX << from;
        if let Some(next) = lanes.get(i + 1) {
            let in_both = lane.between_walls() >> STRIDE & next.between_walls();
            from = positions(in_both.into())
                .find(|&at| lane.symbols[at + STRIDE] == next.symbols[at])?;
            wanted &= (1 << (from + STRIDE)) - 1;
        }
        count += lane.write_symbols(simd, wanted, leading_mut(&mut out[count..]));
    }
    Some(count)
}

/// Merges any bytes with [`plain::merge`], using no shortcut.
pub(crate) fn merge_plainly(tables: &BpeTables, bytes: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::with_capacity(bytes.len());
    tables.atoms.for_each_symbol(bytes, |symbol| symbols.push(symbol));
    let pairs = &tables.pairs;
    plain::merge(&mut symbols, |left, right| pairs.join(left, right));
    symbols
}
