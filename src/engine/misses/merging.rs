//! Answers the open misses of a BPE. One may be a long token, or repeat an earlier one. All the others
//! are merged together, and then go into the log.

use super::misses::{Answer, Misses};
use crate::engine::cache::Cache;
use crate::engine::engine::Engine;
use crate::error::Result;
use crate::model::bpe::merge::Merger;
use crate::model::bpe::tables::BpeTables;
use crate::model::lexicon::{Lexicon, NO_ID, words};
use crate::pipeline::window::{ROOM, Window};
use crate::sys::simd::{LANES, Simd};
use crate::sys::slices::leading;

/// An ASCII piece of more than this many bytes is looked up as a token before it is merged.
const LONG_ASCII: usize = 32;

impl Misses {
    /// Answers the open misses by byte-pair encoding.
    #[inline(always)]
    pub fn merge(
        &mut self,
        simd: impl Simd,
        engine: &Engine,
        tables: &BpeTables,
        window: &Window,
        cache: &mut Cache,
        merger: &mut Merger,
    ) -> Result<()> {
        let (mut next, mut repeats) = (0, 0);
        while next < self.open_count {
            merger.clear();
            while next < self.open_count && !merger.is_full() {
                let miss = usize::from(self.open[next % ROOM]);
                let (text, len) = self.text(window, miss);
                if let Some(first) = self.repeated(window, miss) {
                    self.repeats[repeats % ROOM] = [miss as u16, first];
                    repeats += 1;
                } else if let Some(id) = long_token(&engine.tables.lexicon, tables, &text[..len]) {
                    *self.found.at_mut(self.found_count) = [id];
                    let answer = self.next_answer(1);
                    self.settle(window, miss, answer, cache);
                } else {
                    self.pushed[merger.len()] = miss as u16;
                    merger.push(simd, tables, text, len);
                }
                next += 1;
            }
            merger.run(simd, tables);
            self.collect(simd, engine, tables, window, cache, merger)?;
        }
        // These are in order, so even a repeat of a repeat gets its answer.
        for &[miss, first] in &self.repeats[..repeats] {
            self.answers[usize::from(miss) % ROOM] = self.answers[usize::from(first) % ROOM];
        }
        Ok(())
    }

    /// Answers the misses that `merger` has merged.
    #[inline(always)]
    fn collect(
        &mut self,
        simd: impl Simd,
        engine: &Engine,
        tables: &BpeTables,
        window: &Window,
        cache: &mut Cache,
        merger: &Merger,
    ) -> Result<()> {
        let ((symbols, count), base) = (merger.merged(), self.found_count);
        for first in (0..count).step_by(LANES) {
            *self.found.at_mut(base + first as u16) =
                tables.ids.ids(simd, *leading(&symbols[first..]));
        }
        self.found_count += count as u16;
        for &miss in &self.pushed[..merger.len()] {
            cache.log.prefetch(simd, self.hashes[usize::from(miss) % ROOM]);
        }
        for index in 0..merger.len() {
            let (miss, range) = (self.pushed[index].into(), merger.range(index));
            let mut answer = Answer { start: base + range.start, len: range.end - range.start };
            if tables.ids.is_partial() && self.ids(answer).contains(&NO_ID) {
                answer = self.merge_alone(engine, window, miss)?;
            }
            self.settle(window, miss, answer, cache);
        }
        Ok(())
    }

    fn ids(&self, Answer { start, len }: Answer) -> &[u32] {
        &self.found[start.into()..][..len.into()]
    }

    #[cold]
    fn merge_alone(&mut self, engine: &Engine, window: &Window, miss: usize) -> Result<Answer> {
        let (text, len) = self.text(window, miss);
        let ids = engine.encode_from_atoms(&text[..len])?;
        self.found[self.found_count.into()..][..ids.len()].copy_from_slice(&ids);
        Ok(self.next_answer(ids.len() as u16))
    }
}

/// The id of a piece that is too long for the word table, if it is a token that is worth looking for.
#[inline(always)]
fn long_token(lexicon: &Lexicon, tables: &BpeTables, piece: &[u8]) -> Option<u32> {
    // Long ASCII pieces, such as `-----` lines and indentation, have long tokens, which lanes handle
    // badly. So they are always looked up. Any other piece is looked up only if it could be a token
    // that merging cannot reach.
    let is_long_ascii = piece.len() > LONG_ASCII && piece[piece.len() / 2].is_ascii();
    let searched = words::KEY_BYTES + 1..=tables.longest_unreachable;
    (is_long_ascii || searched.contains(&piece.len())).then(|| lexicon.long_piece_id(piece))?
}
