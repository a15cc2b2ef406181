//! Turns one window of pieces into ids, in three steps:
//!
//! 1. Every piece is looked up in one table, which writes the ids that it has in the order of the text.
//!    That is the word table at first, and the front of the cache once the thread has earned one.
//! 2. The other pieces, the [misses](Misses), are looked up elsewhere or go to the model.
//! 3. Their ids are put between the others.

use bytemuck::Zeroable;

use super::cache::{Cache, Front, front};
use super::engine::Engine;
use super::misses::{Answer, Misses};
use super::sink::WindowPieces;
use crate::error::Result;
use crate::model::lexicon::{Lexicon, words};
use crate::model::{ModelTables, Workshop};
use crate::pipeline::window::{ROOM, Window};
use crate::sys::padded::Padded;
use crate::sys::simd::{Cpu, LANES, Lanes, Simd, each, vectorized};
use crate::sys::slices::leading;
use crate::sys::timers::{Stage, timed};

/// Working memory for one window. The arrays are sized for the worst case, but pages that are never
/// touched cost nothing.
#[derive(Zeroable)]
pub(super) struct Resolver {
    pieces: usize,
    words: words::Scratch,
    front: front::Scratch,
    hits: Hits,
    misses: Misses,
    /// What the first so many misses add to the number of ids. It wraps if they take some away.
    gains: [u16; ROOM],
    ordered: Padded<u32>,
    /// The arrays of a [`WindowPieces`].
    others: [u32; ROOM],
    other_ends: [u16; ROOM],
}

/// What the first look-up found. Piece `i` has `ids[bounds[i]..bounds[i + 1]]`, unless it is a miss.
#[derive(Zeroable)]
struct Hits {
    ids: Padded<u32>,
    bounds: Padded<u16>,
    /// If so, a miss has no ids here. Otherwise every piece has one.
    are_from_front: bool,
}

impl Hits {
    /// How many ids each piece has, in the vector that starts at `first`.
    #[inline(always)]
    fn counts<S: Simd>(&self, simd: S, first: usize) -> S::Lanes {
        let bounds: &[u16; LANES + 1] = self.bounds.at(first as u16);
        simd.widen(leading(&bounds[1..])).minus(simd.widen(leading(bounds)))
    }
}

impl Resolver {
    pub fn resolve(
        &mut self,
        cpu: Cpu,
        engine: &Engine,
        window: &Window,
        cache: &mut Cache,
        Workshop { merger, segments }: &mut Workshop,
    ) -> Result<()> {
        let lexicon = &engine.tables.lexicon;
        cache.count_text(window.len());
        (self.pieces, self.hits.are_from_front) = (window.pieces(), cache.front.is_some());
        timed(Stage::LookUp, || match &cache.front {
            Some(front) => vectorized!(cpu, |simd| self.look_up_front(simd, front, window)),
            None => vectorized!(cpu, |simd| self.look_up_words(simd, lexicon, window)),
        });
        let misses = &mut self.misses;
        if misses.count == 0 {
            return Ok(());
        }
        timed(Stage::Misses, || {
            vectorized!(cpu, |simd| misses.look_up_log(simd, window, &mut cache.log));
            if let Some(front) = &mut cache.front {
                vectorized!(cpu, |simd| {
                    misses.look_up_words(simd, lexicon, window, &mut self.words);
                    misses.promote(lexicon, window, front);
                });
            }
        });
        if !misses.are_answered() {
            timed(Stage::Merge, || match &engine.tables.model {
                ModelTables::Bpe(bpe) => {
                    vectorized!(cpu, |simd| misses.merge(simd, engine, bpe, window, cache, merger))
                }
                ModelTables::WordPiece(model) => misses.segment(model, window, cache, segments),
                ModelTables::Unigram(model) => misses.segment(model, window, cache, segments),
            })?;
        }
        timed(Stage::Output, || vectorized!(cpu, |_| self.put_in_order()));
        Ok(())
    }

    #[inline(always)]
    fn look_up_words(&mut self, simd: impl Simd, lexicon: &Lexicon, window: &Window) {
        let (Hits { ids, bounds, .. }, vectors) = (&mut self.hits, self.pieces.div_ceil(LANES));
        let pieces = [&window.bounds()[..], &window.bounds()[1..]];
        let out = &mut ids.as_chunks_mut().0[..vectors];
        lexicon.words.look_up(simd, window.bytes(), pieces, &mut self.words, out);
        for first in (0..self.pieces as u16).step_by(LANES) {
            *bounds.at_mut::<LANES>(first + 1) = each(|lane| first + 1 + lane as u16);
        }
        // Only `NO_ID` has its top bit set.
        self.misses.count = simd.write_indexes(
            self.pieces,
            #[inline(always)]
            |first| simd.lanes(*ids.at(first as u16)),
            &mut self.misses.pieces,
        );
    }

    #[inline(always)]
    fn look_up_front(&mut self, simd: impl Simd, front: &Front, window: &Window) {
        front.look_up(simd, window, &mut self.front, &mut self.hits.ids, &mut self.hits.bounds);
        self.misses.count = simd.write_indexes(
            self.pieces,
            #[inline(always)]
            |first| self.hits.counts(simd, first).minus(1),
            &mut self.misses.pieces,
        );
    }

    #[inline(always)]
    fn put_in_order(&mut self) {
        // Few runs of hits, and few misses, have more ids than this.
        const RUN: usize = 32;
        const MISS: usize = 8;
        let (Hits { ids, bounds, .. }, misses) = (&self.hits, &self.misses);
        let (mut end, mut done) = (0, 0);
        for miss in 0..misses.count.min(ROOM - 1) {
            let [before, after] = *bounds.at(misses.pieces[miss] as u16);
            let Answer { start, len } = misses.answers[miss];
            end = self.ordered.copy::<RUN>(end, ids, done, before - done);
            end = self.ordered.copy::<MISS>(end, &misses.found, start, len);
            (self.gains[miss + 1], done) = (end.wrapping_sub(after), after);
        }
        self.ordered.copy::<RUN>(end, ids, done, bounds[self.pieces] - done);
    }

    /// The ids of the window last resolved.
    pub fn ids(&self) -> &[u32] {
        let ids = if self.misses.count == 0 { &self.hits.ids } else { &self.ordered };
        &ids[..self.count_ids(self.pieces, self.misses.count)]
    }

    /// The pieces of `window`, which must be the one last resolved, with their ids.
    pub fn pieces<'a>(&'a mut self, cpu: Cpu, window: &'a Window) -> WindowPieces<'a> {
        let misses = &self.misses.pieces[..self.misses.count];
        let mut others = misses;
        if self.hits.are_from_front {
            let count = vectorized!(cpu, |simd| simd.write_indexes(
                self.pieces,
                #[inline(always)]
                |first| self.hits.counts(simd, first).xor(1).if_below(1, 0, u32::MAX),
                &mut self.others,
            ));
            others = &self.others[..count];
        }
        let mut missed = 0;
        for (index, piece) in others.iter().enumerate() {
            missed += usize::from(misses.get(missed) == Some(piece));
            self.other_ends[index] = self.count_ids(*piece as usize + 1, missed) as u16;
        }
        WindowPieces {
            text: &window.bytes()[..],
            bounds: &window.bounds()[..=self.pieces],
            ids: self.ids(),
            others,
            other_ends: &self.other_ends[..others.len()],
        }
    }

    /// Returns a function that says how many ids the first so many pieces have. Its argument must
    /// never decrease.
    pub fn ids_before(&self) -> impl FnMut(usize) -> usize {
        let mut misses = 0;
        move |pieces| {
            let later = self.misses.pieces[misses..self.misses.count].iter();
            misses += later.take_while(|&&piece| (piece as usize) < pieces).count();
            self.count_ids(pieces, misses)
        }
    }

    /// How many ids the first `pieces` pieces have, given how many of them are misses.
    fn count_ids(&self, pieces: usize, misses: usize) -> usize {
        self.hits.bounds[pieces].wrapping_add(self.gains[misses]).into()
    }
}
