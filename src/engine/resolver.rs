//! Turns one window of pieces into ids, in four stages:
//!
//! 1. Every piece is looked up in the word table, which has most of them. The rest are *misses*.
//! 2. Every miss is looked up in the cache, which has most of them. The rest are *open* misses.
//! 3. An open miss may be a long token, or repeat an earlier one. All the others go to the model
//!    together. Only this stage depends on the kind of model.
//! 4. The ids are put in the order of the text.
//!
//! Each stage is a short loop over all the pieces that are left. So CPU cache misses overlap, and
//! branches stay predictable.

use bytemuck::Zeroable;

use super::cache::{self, Cache};
use super::engine::Engine;
use super::sink::WindowPieces;
use crate::error::Result;
use crate::model::ModelTables;
use crate::model::bpe::merge::Merger;
use crate::model::bpe::tables::BpeTables;
use crate::model::lexicon::{Lexicon, NO_ID, words};
use crate::pipeline::window::{LIMIT, Window};
use crate::sys::simd::{BLOCK, Cpu, LANES, Simd, each, vectorized};
use crate::sys::slices::{copy_in_steps, leading};
use crate::sys::timers::{Stage, timed};

/// Ids are copied this many at a time.
const STEP: usize = 16;

/// The size of the working arrays, with room to spare above [`LIMIT`]. It is a power of two, so
/// `index % ROOM` is a cheap mask that removes the bounds check.
const ROOM: usize = (LIMIT + 2 * BLOCK).next_power_of_two();

/// An ASCII piece of more than this many bytes is looked up as a token before it is merged.
const LONG_ASCII: usize = 32;

/// The size of the small hash table that finds repeated pieces within one window.
const RECENT_SLOTS: usize = 2048;

/// How many cache records are prefetched before the first is read.
const CACHE_GROUP: usize = 128;

/// The range of [`Resolver::found`] that holds the ids of one miss.
#[derive(Clone, Copy, Zeroable)]
struct Answer {
    start: u16,
    len: u16,
}

/// An open miss: a piece that is in neither the word table nor the cache.
#[derive(Clone, Copy, Zeroable)]
struct Open {
    hash: u32,
    miss: u16,
    /// The index of the earlier open miss that this one repeats, or else its own index.
    first: u16,
}

/// Working memory for one window. The arrays are sized for the worst case, but pages that are never
/// touched cost nothing.
#[derive(Zeroable)]
pub(super) struct Resolver {
    words: words::Scratch,
    /// The id of each piece, or [`NO_ID`] for a miss.
    word_ids: [u32; ROOM],
    pieces: usize,
    /// The piece index of each miss.
    misses: [u16; ROOM],
    /// Where the ids of each miss are.
    answers: [Answer; ROOM],
    /// For each miss, the number of ids in the window up to and including its own.
    ends: [u16; ROOM],
    miss_count: usize,
    open: [Open; ROOM],
    open_count: usize,
    /// A hash table of open misses, indexed by the low bits of their hashes. Each entry is the
    /// index of the latest distinct piece with those bits.
    recent: [u16; RECENT_SLOTS],
    /// For each piece in the merger, its index in `open`.
    merging: [u16; Merger::MAX_PIECES],
    /// The ids of the misses, in the order in which they were found.
    found: [u32; ROOM + STEP],
    found_count: usize,
    ordered: [u32; ROOM],
}

impl Resolver {
    pub fn resolve(
        &mut self,
        cpu: Cpu,
        engine: &Engine,
        window: &Window,
        cache: &mut Cache,
        merger: &mut Merger,
    ) -> Result<()> {
        timed(Stage::Words, || vectorized!(cpu, |simd| self.look_up_words(simd, engine, window)));
        if self.miss_count > 0 {
            timed(Stage::Cache, || {
                vectorized!(cpu, |simd| self.look_up_cache(simd, window, cache))
            });
            if self.open_count > 0 {
                timed(Stage::Merge, || match &engine.tables.model {
                    ModelTables::Bpe(bpe) => vectorized!(cpu, |simd| self
                        .merge(simd, engine, bpe, window, cache, merger)),
                })?;
            }
            timed(Stage::Output, || vectorized!(cpu, |_| self.put_in_order()));
        }
        Ok(())
    }

    /// The ids of the window last resolved.
    pub fn ids(&self) -> &[u32] {
        let ids = if self.miss_count == 0 { &self.word_ids } else { &self.ordered };
        &ids[..self.count_ids(self.pieces, self.miss_count)]
    }

    /// The pieces of `window`, which must be the one last resolved, with their ids.
    pub fn pieces<'a>(&'a self, window: &'a Window) -> WindowPieces<'a> {
        WindowPieces {
            text: window.bytes(),
            bounds: &window.bounds()[..=self.pieces],
            ids: self.ids(),
            misses: &self.misses[..self.miss_count],
            miss_ends: &self.ends[..self.miss_count],
        }
    }

    /// Returns a function that says how many ids the first so many pieces have. Its argument must
    /// never decrease.
    pub fn ids_before(&self) -> impl FnMut(usize) -> usize {
        let mut misses = 0;
        move |pieces| {
            let later = self.misses[misses..self.miss_count].iter();
            misses += later.take_while(|&&piece| usize::from(piece) < pieces).count();
            self.count_ids(pieces, misses)
        }
    }

    /// How many ids the first `pieces` pieces have, given how many of them are misses.
    fn count_ids(&self, pieces: usize, misses: usize) -> usize {
        misses.checked_sub(1).map_or(pieces, |last| {
            usize::from(self.ends[last]) + pieces - usize::from(self.misses[last]) - 1
        })
    }

    #[inline(always)]
    fn look_up_words(&mut self, simd: impl Simd, engine: &Engine, window: &Window) {
        (self.pieces, self.miss_count) = (window.pieces(), 0);
        let ids = &mut self.word_ids.as_chunks_mut().0[..self.pieces.div_ceil(LANES)];
        let (text, bounds) = (leading(window.bytes()), window.bounds());
        engine.tables.lexicon.words.look_up(simd, text, bounds, &mut self.words, ids);
        for (first, ids) in
            (0..self.pieces).step_by(BLOCK).zip(self.word_ids.as_chunks::<BLOCK>().0)
        {
            // Only `NO_ID` has its top bit set.
            let missed = each(|i| simd.top_bits(simd.lanes(*leading(&ids[i * LANES..]))));
            let missed: u64 = bytemuck::cast::<[u16; BLOCK / LANES], _>(missed);
            let pieces = u64::MAX >> BLOCK.saturating_sub(self.pieces - first);
            self.miss_count +=
                simd.write_positions(missed & pieces, first, &mut self.misses[self.miss_count..]);
        }
    }

    #[inline(always)]
    fn look_up_cache(&mut self, simd: impl Simd, window: &Window, cache: &mut Cache) {
        let (mut found_count, mut open_count) = (0, 0);
        let (mut hashes, mut records) = ([0; CACHE_GROUP], [0; CACHE_GROUP]);
        let groups = self.misses[..self.miss_count].chunks(CACHE_GROUP);
        for (first, pieces) in (0..).step_by(CACHE_GROUP).zip(groups) {
            for (&piece, hash) in pieces.iter().zip(&mut hashes) {
                let (text, len) = window.piece(piece);
                *hash = cache::hash(text, len);
                simd.prefetch(cache.bucket(*hash));
            }
            for (&hash, record) in hashes[..pieces.len()].iter().zip(&mut records) {
                *record = cache.suggest(hash);
                let [first, .., last] = cache.start_of(*record);
                simd.prefetch(first);
                simd.prefetch(last);
            }
            for (i, &piece) in pieces.iter().enumerate() {
                let ((text, len), miss) = (window.piece(piece), first + i);
                let out = &mut self.found[found_count % ROOM..];
                let count = cache.copy_ids(records[i % CACHE_GROUP], text, len, out);
                self.answers[miss % ROOM] = Answer { start: found_count as u16, len: count as u16 };
                found_count += count;
                // Every miss is listed as open, but the next overwrites one that the cache has.
                let hash = hashes[i % CACHE_GROUP];
                self.open[open_count % ROOM] = Open { hash, miss: miss as u16, first: 0 };
                open_count += usize::from(count == 0);
            }
        }
        cache.ids_found += found_count;
        (self.found_count, self.open_count) = (found_count, open_count);
    }

    /// Returns the rest of the window from the start of an open miss, and the length of its piece.
    #[inline(always)]
    fn text_of<'a>(&self, window: &'a Window, index: usize) -> (&'a [u8], usize) {
        window.piece(self.misses[usize::from(self.open[index % ROOM].miss) % ROOM])
    }

    /// Answers the open misses by byte-pair encoding.
    #[inline(always)]
    fn merge(
        &mut self,
        simd: impl Simd,
        engine: &Engine,
        tables: &BpeTables,
        window: &Window,
        cache: &mut Cache,
        merger: &mut Merger,
    ) -> Result<()> {
        let (lexicon, mut next) = (&engine.tables.lexicon, 0);
        while next < self.open_count {
            merger.clear();
            while next < self.open_count && !merger.is_full() {
                let (text, len) = self.text_of(window, next);
                if !self.is_repeat(window, next) {
                    if let Some(count) = self.look_up_long(lexicon, tables, &text[..len]) {
                        self.settle(window, next, count, cache);
                    } else {
                        self.merging[merger.len()] = next as u16;
                        merger.push(simd, tables, text, len);
                    }
                }
                next += 1;
            }
            merger.run(simd, tables);
            for &index in &self.merging[..merger.len()] {
                simd.prefetch(cache.bucket(self.open[usize::from(index) % ROOM].hash));
            }
            merger.convert_to_ids(simd, tables);
            for job in 0..merger.len() {
                let (index, out) = (self.merging[job].into(), &mut self.found[self.found_count..]);
                let (ids, count) = merger.result(job);
                let mut count = copy_in_steps::<_, STEP>(ids, out, count);
                if tables.ids.is_partial() && out[..count].contains(&NO_ID) {
                    count = self.merge_alone(engine, window, index)?;
                }
                self.settle(window, index, count, cache);
            }
        }
        self.answer_repeats();
        Ok(())
    }

    /// Gives each open miss that [repeats](Self::is_repeat) an earlier one the answer of that one.
    #[inline(always)]
    fn answer_repeats(&mut self) {
        for open in &self.open[..self.open_count] {
            let first = &self.open[usize::from(open.first) % ROOM];
            self.answers[usize::from(open.miss) % ROOM] =
                self.answers[usize::from(first.miss) % ROOM];
        }
    }

    /// Whether this open miss repeats an earlier one in the window. It also sets the miss's
    /// `first`.
    ///
    /// A rare word often recurs within a few lines. The cache cannot help with that, because all of
    /// a window's cache look-ups run before any of its merges.
    #[inline(always)]
    fn is_repeat(&mut self, window: &Window, index: usize) -> bool {
        let hash = self.open[index % ROOM].hash;
        let earlier = usize::from(self.recent[hash as usize % RECENT_SLOTS]) % ROOM;
        let piece = |index| {
            let (text, len) = self.text_of(window, index);
            &text[..len]
        };
        let is_repeat =
            (earlier < index) & (self.open[earlier].hash == hash) && piece(earlier) == piece(index);
        let recent = &mut self.recent[hash as usize % RECENT_SLOTS];
        if !is_repeat {
            *recent = index as u16;
        }
        self.open[index % ROOM].first = *recent;
        is_repeat
    }

    /// Tries to find the ids of a piece that is too long for the word table, without merging it. On
    /// success, it writes them at the end of `found` and returns their number.
    #[inline(always)]
    fn look_up_long(
        &mut self,
        lexicon: &Lexicon,
        tables: &BpeTables,
        piece: &[u8],
    ) -> Option<usize> {
        // Long ASCII pieces, such as `-----` lines and indentation, have long tokens, which lanes
        // handle badly. So they are always looked up. Any other piece is looked up only if it could
        // be a token that merging cannot reach.
        let is_long_ascii = piece.len() > LONG_ASCII && piece[piece.len() / 2].is_ascii();
        let searched = words::KEY_BYTES + 1..=tables.longest_unreachable;
        if !(is_long_ascii || searched.contains(&piece.len())) {
            return None;
        }
        self.found[self.found_count] = lexicon.long_piece_id(piece)?;
        Some(1)
    }

    #[cold]
    fn merge_alone(&mut self, engine: &Engine, window: &Window, index: usize) -> Result<usize> {
        let (text, len) = self.text_of(window, index);
        let ids = engine.encode_from_atoms(&text[..len])?;
        self.found[self.found_count..][..ids.len()].copy_from_slice(&ids);
        Ok(ids.len())
    }

    /// Records the next `count` ids in `found` as the answer for an open miss, and caches them.
    #[inline(always)]
    fn settle(&mut self, window: &Window, index: usize, count: usize, cache: &mut Cache) {
        let (open, start) = (&self.open[index % ROOM], self.found_count % ROOM);
        self.answers[usize::from(open.miss) % ROOM] =
            Answer { start: start as u16, len: count as u16 };
        let (text, len) = self.text_of(window, index);
        cache.insert(open.hash, text, len, &self.found[start..], count);
        self.found_count += count;
    }

    #[inline(always)]
    fn put_in_order(&mut self) {
        let (copy, mut len, mut next_piece) = (copy_in_steps::<_, STEP>, 0, 0);
        for miss in 0..self.miss_count.min(ROOM) {
            let (piece, answer) = (usize::from(self.misses[miss]), self.answers[miss]);
            len += copy(&self.word_ids[next_piece..], &mut self.ordered[len..], piece - next_piece);
            len += copy(
                &self.found[answer.start.into()..],
                &mut self.ordered[len..],
                answer.len.into(),
            );
            (self.ends[miss], next_piece) = (len as u16, piece + 1);
        }
        copy(&self.word_ids[next_piece..], &mut self.ordered[len..], self.pieces - next_piece);
    }
}
