//! One window of pieces to ids. Each stage is a short loop over every piece still open, so that
//! cache misses overlap and branches stay predictable:
//!
//! 1. the word table settles most pieces, and lists the rest as *misses*;
//! 2. the cache settles most misses;
//! 3. the others are long tokens, or are merged together;
//! 4. the ids are put in order.

use super::Model;
use super::cache::{self, Cache};
use crate::error::Result;
use crate::merge::Merger;
use crate::simd::{Cpu, Simd, vectorized};
use crate::split::window::{LIMIT, Window};
use crate::stages::{Stage, timed};
use crate::tables::{NO_ID, words};

/// Ids are copied this many at a time, so arrays of them have this much to spare.
const STEP: usize = 16;

/// A power of two above [`LIMIT`], so that masking an index proves it in bounds.
const ROOM: usize = (LIMIT + STEP).next_power_of_two();

/// How many word-table entries are prefetched before the first is read.
const GROUP: usize = 128;

/// Where in [`Resolver::found`] the ids of a miss are.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Answer {
    start: u16,
    len: u16,
}

/// Working memory. Most of it is never touched, and so costs nothing.
#[derive(bytemuck::Zeroable)]
pub(super) struct Resolver {
    /// By piece of one group: its key in the word table, and the hash of that.
    word_keys: [words::Key; GROUP],
    lens: [u8; GROUP],
    /// By piece: its id, unless it is a miss.
    word_ids: [u32; ROOM],
    /// The index of each piece that is a miss.
    misses: [u16; ROOM],
    miss_count: usize,
    /// By miss: its cache key, its cache slot and its answer.
    keys: [cache::Key; ROOM],
    slots: [u32; ROOM],
    answers: [Answer; ROOM],
    /// The index of each miss that the cache did not settle.
    open: [u16; ROOM],
    open_count: usize,
    /// The ids of the misses, in the order found.
    found: [u32; 2 * ROOM],
    found_count: usize,
    ordered: [u32; ROOM],
}

impl Resolver {
    /// The ids of the pieces in `window`.
    pub fn resolve(
        &mut self,
        cpu: Cpu,
        model: &Model,
        window: &Window,
        cache: &mut Cache,
        merger: &mut Merger,
    ) -> Result<&[u32]> {
        timed(Stage::Words, || vectorized!(cpu, |simd| self.look_up_words(simd, model, window)));
        let pieces = window.bounds().len() - 1;
        if self.miss_count == 0 {
            return Ok(&self.word_ids[..pieces]);
        }
        timed(Stage::Cache, || vectorized!(cpu, |simd| self.look_up_cache(simd, window, cache)));
        if self.open_count > 0 {
            timed(Stage::Merge, || {
                vectorized!(cpu, |simd| self.merge(simd, model, window, cache, merger))
            })?;
            timed(Stage::Cache, || cache.grow_if_crowded());
        }
        let len = timed(Stage::Output, || vectorized!(cpu, |_| self.put_in_order(pieces)));
        Ok(&self.ordered[..len])
    }

    #[inline(always)]
    fn look_up_words(&mut self, simd: impl Simd, model: &Model, window: &Window) {
        let table = model.tables.words.view();
        let pieces = window.bounds().len() - 1;
        let mut probes = [&[0; 2]; GROUP];
        let mut miss_count = 0;
        for first in (0..pieces).step_by(GROUP) {
            let count = GROUP.min(pieces - first);
            let bounds: &[u16; GROUP + 1] = &window.padded_bounds()[first..].as_chunks().0[0];
            let (bytes, keys, entries) = (window.bytes(), &mut self.word_keys, &mut probes);
            let lens = &mut self.lens;
            for i in 0..GROUP {
                lens[i] = words::capped(bounds[i + 1].wrapping_sub(bounds[i]));
            }
            simd.run(
                #[inline(always)]
                || locate(simd, table, bytes, bounds, lens, count, keys, entries),
            );
            let ids = &mut self.word_ids[first..].as_chunks_mut::<GROUP>().0[0];
            let misses = &mut self.misses[miss_count..].as_chunks_mut::<{ 2 * GROUP }>().0[0];
            miss_count += simd.run(
                #[inline(always)]
                || read(keys, entries, first as u16, count, ids, misses),
            );
        }
        self.miss_count = miss_count;
    }

    /// The text from the start of a miss on, and the length of its piece.
    #[inline(always)]
    fn text_of<'a>(&self, window: &'a Window, miss: usize) -> (&'a [u8], usize) {
        let piece = usize::from(self.misses[miss % ROOM]);
        let [start, end] = window.bounds()[piece..].as_chunks().0[0];
        (&window.bytes()[start.into()..], end.wrapping_sub(start).into())
    }

    #[inline(always)]
    fn look_up_cache(&mut self, simd: impl Simd, window: &Window, cache: &Cache) {
        let misses = 0..self.miss_count.min(ROOM);
        for miss in misses.clone() {
            let (text, len) = self.text_of(window, miss);
            self.keys[miss] = cache::key(&text.as_chunks().0[0], len);
            let index = cache.index(&self.keys[miss]);
            self.slots[miss] = index as u32;
            simd.prefetch(cache.slot(index));
        }
        let (mut found_count, mut open_count) = (0, 0);
        for miss in misses {
            let slot = cache.slot(self.slots[miss] as usize);
            let is_known = slot.answers(&self.keys[miss]);
            let len = slot.ids[cache::MAX_IDS] as usize * usize::from(is_known);
            self.found[found_count % ROOM..].as_chunks_mut().0[0] = slot.ids;
            self.answers[miss] = Answer { start: found_count as u16, len: len as u16 };
            found_count += len;
            self.open[open_count % ROOM] = miss as u16;
            open_count += usize::from(!is_known);
        }
        (self.found_count, self.open_count) = (found_count, open_count);
    }

    #[inline(always)]
    fn merge(
        &mut self,
        simd: impl Simd,
        model: &Model,
        window: &Window,
        cache: &mut Cache,
        merger: &mut Merger,
    ) -> Result<()> {
        let tables = &model.tables;
        merger.clear();
        let mut merging = 0;
        for i in 0..self.open_count.min(ROOM) {
            let miss = usize::from(self.open[i]);
            let (text, len) = self.text_of(window, miss);
            if len > words::KEY_BYTES
                && let Some(id) = tables.long_piece_id(model.tokens(), &text[..len])
            {
                self.found[self.found_count] = id;
                self.settle(miss, 1, cache);
            } else if let Some(count) = self.recall_long(model, &text[..len], miss, cache) {
                self.settle(miss, count, cache);
            } else {
                merger.push(simd, tables, text, len);
                self.open[merging] = miss as u16;
                merging += 1;
            }
        }
        merger.run(simd, tables);
        for index in 0..merging {
            let miss = usize::from(self.open[index]);
            let out = &mut self.found[self.found_count..];
            let count = match merger.collect(index, out, |symbol| tables.ids.id(symbol)) {
                Some(count) if !(tables.ids.lacks_bytes() && out[..count].contains(&NO_ID)) => {
                    count
                }
                _ => self.merge_plainly(model, window, miss)?,
            };
            self.settle(miss, count, cache);
        }
        Ok(())
    }

    /// Rules and indents recur, and their long tokens suit lanes badly, so ASCII that is too long
    /// for a key is cached under its hash. The ids vouch for a hit: they must spell the piece.
    #[inline(always)]
    fn recall_long(
        &mut self,
        model: &Model,
        piece: &[u8],
        miss: usize,
        cache: &Cache,
    ) -> Option<usize> {
        if piece.len() <= cache::KEY_BYTES || !piece[piece.len() / 2].is_ascii() {
            return None;
        }
        let key = cache::key_of_long(piece);
        let index = cache.index(&key);
        (self.keys[miss], self.slots[miss]) = (key, index as u32);
        let slot = Some(cache.slot(index)).filter(|slot| slot.answers(&key))?;
        let ids = &slot.ids[..slot.ids[cache::MAX_IDS] as usize];
        let rest =
            ids.iter().try_fold(piece, |rest, &id| rest.strip_prefix(model.tokens().get(id)?))?;
        self.found[self.found_count..][..ids.len()].copy_from_slice(ids);
        rest.is_empty().then_some(ids.len())
    }

    #[cold]
    fn merge_plainly(&mut self, model: &Model, window: &Window, miss: usize) -> Result<usize> {
        let (text, len) = self.text_of(window, miss);
        let ids = model.merge_plainly(&text[..len])?;
        self.found[self.found_count..][..ids.len()].copy_from_slice(&ids);
        Ok(ids.len())
    }

    /// Records that the next `count` ids in `found` are those of `miss`.
    #[inline(always)]
    fn settle(&mut self, miss: usize, count: usize, cache: &mut Cache) {
        let (miss, start) = (miss % ROOM, self.found_count % ROOM);
        self.answers[miss] = Answer { start: start as u16, len: count as u16 };
        let ids = &self.found[start..].as_chunks().0[0];
        cache.insert(self.slots[miss] as usize, &self.keys[miss], ids, count);
        self.found_count += count;
    }

    #[inline(always)]
    fn put_in_order(&mut self, pieces: usize) -> usize {
        let (mut len, mut next_piece) = (0, 0);
        for (&piece, answer) in self.misses[..self.miss_count].iter().zip(&self.answers) {
            let words = usize::from(piece) - next_piece;
            len += copy(&self.word_ids[next_piece..], &mut self.ordered[len..], words);
            let ids = &self.found[answer.start.into()..];
            len += copy(ids, &mut self.ordered[len..], answer.len.into());
            next_piece = usize::from(piece) + 1;
        }
        len + copy(&self.word_ids[next_piece..], &mut self.ordered[len..], pieces - next_piece)
    }
}

/// Copies `count` ids, and perhaps some more, and returns `count`.
#[inline(always)]
fn copy(from: &[u32], to: &mut [u32], count: usize) -> usize {
    let mut done = 0;
    loop {
        to[done..done + STEP].copy_from_slice(&from[done..done + STEP]);
        done += STEP;
        if done >= count {
            return count;
        }
    }
}

#[inline(always)]
fn locate<'a>(
    simd: impl Simd,
    table: words::Words<'a>,
    bytes: &crate::split::window::Padded,
    bounds: &[u16; GROUP + 1],
    lens: &[u8; GROUP],
    count: usize,
    keys: &mut [words::Key; GROUP],
    entries: &mut [&'a words::Key; GROUP],
) {
    for i in 0..count.min(GROUP) {
        let key = words::key(&bytes[bounds[i].into()..].as_chunks().0[0], lens[i]);
        let entry = table.locate(key);
        (keys[i], entries[i]) = (key, entry);
        simd.prefetch(entry);
    }
}

#[inline(always)]
fn read(
    keys: &[words::Key; GROUP],
    entries: &[&words::Key; GROUP],
    first: u16,
    count: usize,
    ids: &mut [u32; GROUP],
    misses: &mut [u16; 2 * GROUP],
) -> usize {
    let mut miss_count = 0u8;
    for i in 0..count.min(GROUP) {
        let is_word;
        (ids[i], is_word) = words::read_entry(entries[i], keys[i]);
        misses[usize::from(miss_count)] = first + i as u16;
        miss_count += u8::from(!is_word);
    }
    miss_count.into()
}
