//! Finds what adjacent symbols would become, in a script whose characters mostly have
//! [seams](crate::model::bpe::tables::NeighbourTable) between them.
//!
//! A *link* is a place between two symbols that is neither a seam nor beside a wall. Only links are
//! looked up in the pair table. A link with no link beside it is a part of two symbols. Nothing else
//! can touch those, so they are merged here, and no lane has to.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Zeroable;

use super::start::{Padded, ROOM, first_lanes};
use crate::model::bpe::plain::{BYTE_SYMBOLS, NO_MERGE, Symbol};
use crate::model::bpe::tables::{BpeTables, PairScratch, WALL};
use crate::sys::simd::{LANES, Lanes, Simd, each};
use crate::sys::slices::{leading, leading_mut};

/// It takes the place of a symbol that has been merged into the one before it. Unlike any symbol, it has
/// its top bit set.
pub(super) const GONE: Symbol = u32::MAX;

/// Working memory, with an item for each link.
#[derive(Zeroable)]
pub(super) struct Links {
    /// The index of the symbol before each link. The first link is item 1.
    places: Padded<u32>,
    lefts: Padded<Symbol>,
    rights: Padded<Symbol>,
    joined: Padded<Symbol>,
}

impl Links {
    /// Sets `joined[range]` as the lanes need it, and merges the parts of two in `symbols[range]`.
    /// Those must be bytes, whole characters and walls, and start with a wall.
    #[inline(always)]
    pub fn join_all(
        &mut self,
        simd: impl Simd,
        tables: &BpeTables,
        range: Range<usize>,
        scratch: &mut PairScratch,
        symbols: &mut Padded<Symbol>,
        joined: &mut Padded<Symbol>,
    ) {
        let count = self.find(simd, tables, range.clone(), symbols);
        tables.pairs.join_all(simd, [&self.lefts, &self.rights], count, scratch, &mut self.joined);
        joined[range].fill(NO_MERGE);
        // These two are beside no link.
        (self.places[0], self.places[count + 1]) = (u32::MAX, 0);
        for link in 0..count.min(ROOM) {
            let ([before, at, after], symbol) = (*leading(&self.places[link..]), self.joined[link]);
            let is_final = (before != at - 1) & (after != at + 1) & (symbol != NO_MERGE);
            let at = at as usize % ROOM;
            symbols[at] = select_unpredictable(is_final, symbol, self.lefts[link]);
            symbols[at + 1] = select_unpredictable(is_final, GONE, self.rights[link]);
            joined[at] = select_unpredictable(is_final, NO_MERGE, symbol);
        }
    }

    /// Lists the links, and returns their number.
    #[inline(always)]
    fn find(
        &mut self,
        simd: impl Simd,
        tables: &BpeTables,
        range: Range<usize>,
        symbols: &Padded<Symbol>,
    ) -> usize {
        let mut count = 0;
        for first in range.clone().step_by(LANES) {
            let near: &[Symbol; LANES + 1] = leading(&symbols[first % ROOM..]);
            let (left, right) = (simd.lanes(*leading(near)), simd.lanes(*leading(&near[1..])));
            // The table knows only whole characters. A subtraction sets the top bit of what is less.
            let has_byte = left.at_most(right).minus(BYTE_SYMBOLS);
            let may_join = tables.neighbours.may_join(simd, left, right).or(has_byte);
            let are_links = may_join.and(left.minus(WALL)).and(right.minus(WALL));
            let kept = simd.top_bits(are_links) & first_lanes(range.end - 1 - first);
            let (places, at) =
                (simd.lanes(each(|lane| lane as u32)).plus(first as u32), count % ROOM);
            simd.write_kept(left, kept, leading_mut(&mut self.lefts[at..]));
            simd.write_kept(right, kept, leading_mut(&mut self.rights[at..]));
            count += simd.write_kept(places, kept, leading_mut(&mut self.places[at + 1..]));
        }
        count
    }
}
