//! The list of a window's misses with their answers, and the stages that look them up.

use bytemuck::Zeroable;

use crate::engine::cache::{Cache, Front, Log};
use crate::model::bpe::merge::Merger;
use crate::model::lexicon::{Lexicon, NO_ID, words};
use crate::pipeline::window::{ROOM, Window};
use crate::sys::padded::Padded;
use crate::sys::simd::{LANES, Simd};
use crate::sys::slices::leading;

/// How many records of the log are prefetched before the first is read.
const LOG_GROUP: usize = 8 * LANES;

/// Up to this many misses are hashed one by one, which is less work than a whole vector.
const FEW: usize = 4;

/// The size of the small hash table that finds repeated pieces within one window.
const RECENT_SLOTS: usize = 2048;

/// The range of [`Misses::found`] that holds the ids of one miss. It is empty while the miss is open.
#[derive(Clone, Copy, Zeroable)]
pub(crate) struct Answer {
    pub start: u16,
    pub len: u16,
}

/// Working memory for one window. The arrays are sized for the worst case, but pages that are never
/// touched cost nothing.
#[derive(Zeroable)]
pub(crate) struct Misses {
    pub count: usize,
    /// The piece index of each miss.
    pub pieces: [u32; ROOM],
    pub answers: [Answer; ROOM],
    /// The ids of the misses, in the order in which they were found. A piece may be merged twice, so
    /// there can be two for each byte.
    pub found: Padded<u32>,
    pub(super) found_count: u16,
    /// Where the bytes of each miss start and end in the window.
    starts: [u16; ROOM],
    ends: [u16; ROOM],
    /// The hash of each miss in the log, and the record that may hold each miss of a group.
    pub(super) hashes: [u32; ROOM],
    records: [u32; LOG_GROUP],
    /// The index of each open miss.
    pub(super) open: [u16; ROOM],
    pub(super) open_count: usize,
    word_ids: [u32; ROOM],
    /// A hash table of open misses, indexed by the low bits of their hashes. Each entry is the latest
    /// distinct piece with those bits, or is left from an earlier window.
    recent: [u16; RECENT_SLOTS],
    /// The miss of each piece in the merger.
    pub(super) pushed: [u16; Merger::MAX_PIECES],
    /// Each miss that repeats an earlier one, and that one.
    pub(super) repeats: [[u16; 2]; ROOM],
}

impl Misses {
    pub fn are_answered(&self) -> bool {
        self.open_count == 0
    }

    /// Returns the rest of the window from the start of a miss, and the length of its piece.
    #[inline(always)]
    pub(super) fn text<'a>(&self, window: &'a Window, miss: usize) -> (&'a [u8], usize) {
        let (start, end) = (self.starts[miss % ROOM], self.ends[miss % ROOM]);
        (&window.bytes()[start.into()..], end.wrapping_sub(start).into())
    }

    /// Takes the next `len` ids in `found`.
    #[inline(always)]
    pub(super) fn next_answer(&mut self, len: u16) -> Answer {
        self.found_count += len;
        Answer { start: self.found_count - len, len }
    }

    /// Lists a miss as open. Unless it `is_open`, the next one overwrites it.
    #[inline(always)]
    fn list(&mut self, miss: usize, is_open: bool) {
        self.open[self.open_count % ROOM] = miss as u16;
        self.open_count += usize::from(is_open);
    }

    /// The first stage. It needs only `count` and `pieces`.
    #[inline(always)]
    pub fn look_up_log(&mut self, simd: impl Simd, window: &Window, log: &mut Log) {
        let (text, count) = (window.bytes(), self.count.min(ROOM));
        for miss in 0..count {
            [self.starts[miss], self.ends[miss]] = *window.bounds().at(self.pieces[miss] as u16);
        }
        (self.found_count, self.open_count) = (0, 0);
        for first in (0..count).step_by(LOG_GROUP) {
            let len = LOG_GROUP.min(count - first);
            self.suggest_records(simd, window, log, first, len);
            for miss in first..count.min(first + LOG_GROUP) {
                let (record, piece) =
                    (self.records[miss % LOG_GROUP], self.starts[miss]..self.ends[miss]);
                let len =
                    log.copy_ids(simd, record, text, piece, &mut self.found, self.found_count);
                self.answers[miss] = self.next_answer(len);
                self.list(miss, len == 0);
            }
        }
        log.ids_found += usize::from(self.found_count);
    }

    /// Sets the hashes and records of `len` misses from `first` on.
    #[inline(always)]
    fn suggest_records(
        &mut self,
        simd: impl Simd,
        window: &Window,
        log: &Log,
        first: usize,
        len: usize,
    ) {
        if len <= FEW {
            for miss in first..first + len {
                let (text, len) = self.text(window, miss);
                (self.hashes[miss], self.records[miss - first]) = log.suggest(simd, text, len);
            }
            return;
        }
        let hashes = &mut self.hashes[first..].as_chunks_mut().0[..len.div_ceil(LANES)];
        for (at, hashes) in (first..).step_by(LANES).zip(&mut *hashes) {
            let bounds = [leading(&self.starts[at..]), leading(&self.ends[at..])];
            *hashes = log.hash_each(simd, window.bytes(), bounds);
        }
        for (hashes, records) in hashes.iter().zip(self.records.as_chunks_mut().0) {
            *records = log.suggest_each(simd, hashes);
        }
    }

    /// Answers the open misses that are words. They can be only if the first look-up was in the front.
    #[inline(always)]
    pub fn look_up_words(
        &mut self,
        simd: impl Simd,
        lexicon: &Lexicon,
        window: &Window,
        scratch: &mut words::Scratch,
    ) {
        let ids = &mut self.word_ids.as_chunks_mut().0[..self.count.div_ceil(LANES)];
        lexicon.words.look_up(simd, window.bytes(), [&self.starts, &self.ends], scratch, ids);
        for index in 0..std::mem::take(&mut self.open_count).min(ROOM) {
            let miss = usize::from(self.open[index]) % ROOM;
            let id = self.word_ids[miss];
            *self.found.at_mut(self.found_count) = [id];
            self.answers[miss] = self.next_answer(u16::from(id != NO_ID));
            self.list(miss, id == NO_ID);
        }
    }

    /// The earlier miss of this window that has the same piece, if one is at hand.
    ///
    /// A rare word often recurs within a few lines. The log cannot help with that, because all of a
    /// window's look-ups run before any of its merges.
    #[inline(always)]
    pub(super) fn repeated(&mut self, window: &Window, miss: usize) -> Option<u16> {
        let hash = self.hashes[miss % ROOM];
        let earlier = usize::from(self.recent[hash as usize % RECENT_SLOTS]) % ROOM;
        let piece = |miss| {
            let (text, len) = self.text(window, miss);
            &text[..len]
        };
        if (earlier < miss) & (self.hashes[earlier] == hash) && piece(earlier) == piece(miss) {
            return Some(earlier as u16);
        }
        self.recent[hash as usize % RECENT_SLOTS] = miss as u16;
        None
    }

    /// Gives an open miss its answer, and caches it.
    #[inline(always)]
    pub(super) fn settle(
        &mut self,
        window: &Window,
        miss: usize,
        answer: Answer,
        cache: &mut Cache,
    ) {
        let ((text, len), ids) = (self.text(window, miss), &self.found[answer.start.into()..]);
        cache.record(self.hashes[miss % ROOM], text, len, ids, answer.len.into());
        self.answers[miss % ROOM] = answer;
    }

    /// Puts the misses that are answered so far in the front. So a piece that has to be merged gets
    /// there only when it comes again, and the many that never do take no room.
    #[inline(always)]
    pub fn promote(&self, lexicon: &Lexicon, window: &Window, front: &mut Front) {
        for miss in 0..self.count.min(ROOM) {
            let ((text, len), answer) = (self.text(window, miss), self.answers[miss]);
            let (ids, count) = (self.found.at(answer.start), answer.len.into());
            if !Front::fits(len, count) {
                continue;
            }
            // A hit with one id is given the offsets of the whole piece. They would be wrong if the
            // model had dropped some of it.
            let may_be_partial = (count == 1) & (self.word_ids[miss] == NO_ID);
            if !may_be_partial || lexicon.tokens.get(ids[0]) == Some(&text[..len]) {
                front.insert(leading(text), len, ids, count);
            }
        }
    }
}
