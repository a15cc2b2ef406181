//! The back of the cache: the pieces that the model has encoded, whatever their length.
//!
//! Records are appended to a *log*, so they take no more room than they need. A small *index* maps
//! a piece's hash to its record. The index only suggests a record: a hit compares all of the piece's
//! bytes. A full log that cannot grow starts its next *lap*, which overwrites the oldest records.
//! Those leave the index first, so an index entry always points to the start of a whole record.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{cast_ref, cast_slice};

use super::allowance::Allowance;
use crate::model::lexicon::words::inverted_prefix;
use crate::sys::padded::Padded;
use crate::sys::pages::Pages;
use crate::sys::simd::{LANES, Lanes, Simd, each, from_memory};
use crate::sys::slices::{copy_in_steps, leading, pick, scale};

/// Bytes are compared and copied this many at a time, so a piece must have as many after it.
const STEP: usize = 32;

/// Ids are copied this many at a time, so a list of ids must have as many after it.
const ID_STEP: usize = STEP / 4;

/// A log starts with this many words. Each size is a power of two.
const FIRST_WORDS: usize = 4 << 10;

/// A log grows fourfold to this many words whenever it is full. Beyond that it doubles, and only if
/// it has an allowance and its hits have paid for the memory.
const FREE_WORDS: usize = 1 << 20;

/// A lap evicts the old records in this many parts.
const EVICTIONS: usize = 4;

/// Storing a long piece costs this much credit. Being offered one earns 1, and finding one earns more.
const LONG_COST: u32 = 8;
const LONG_HIT_EARNS: u32 = 8 * LONG_COST;
const FULL_CREDIT: u32 = LONG_COST << 14;

/// The index has one bucket for this many words of the log, which makes it half as large.
const WORDS_PER_BUCKET: usize = 8;

/// An index entry is the position of a record, and then this many bits of its piece's hash.
const TAG_BITS: u32 = 8;
const TAG: u32 = (1 << TAG_BITS) - 1;
const MOST_WORDS: usize = 1 << (32 - TAG_BITS);

/// The newest entry comes first. A vacant entry is zero, and so points to [`NO_RECORD`].
type Bucket = [u32; 4];

/// The position of a record whose piece is empty, and which therefore matches nothing.
const NO_RECORD: u32 = 0;
const FIRST_RECORD: usize = NO_RECORD as usize + 1;

/// The end of the log stays unused, so that whole steps can be read and written.
const SLACK_WORDS: usize = 4 * ID_STEP;

/// Hashes pieces by their first sixteen bytes, their last four and their length. Bytes outside a piece
/// are ignored.
#[inline(always)]
fn hash<L: Lanes>(head: [L; 4], tail: L, len: L) -> L {
    let [a, b, c, d] = inverted_prefix(head, len);
    let tail = len.if_below(16, 0, tail).plus(len);
    let left = a.times(0x9e37_79b1).plus(c.times(0xc2b2_ae35)).plus(tail.times(0x1656_67b1));
    let right = b.times(0x85eb_ca6b).plus(d.times(0x27d4_eb2f));
    let sum = left.xor(left.shr(15)).plus(right).times(0x2c1b_3c6d);
    sum.xor(sum.shr(16))
}

/// The hash of the piece `padded[..len]`.
#[inline(always)]
fn hash_of(padded: &[u8], len: usize) -> u32 {
    let tail = u32::from_le_bytes(*leading(&padded[len.saturating_sub(4)..]));
    hash(bytemuck::cast(*leading::<_, 16>(padded)), tail, len as u32)
}

/// The position of the record that may hold the piece with this hash.
#[inline(always)]
fn suggest<L: Lanes>(bucket: [L; 4], hash: L) -> L {
    // The newest match is tried last, and so wins.
    let mut found = hash.splat(NO_RECORD);
    for entry in bucket.into_iter().rev() {
        found = entry.xor(hash).and(TAG).if_below(1, entry, found);
    }
    found.shr(TAG_BITS)
}

/// The length of a record's piece, and its number of ids.
#[inline(always)]
fn sizes(header: u32) -> (usize, usize) {
    ((header & 0xffff) as usize, (header >> 16) as usize)
}

/// The number of words in the record of a piece with this length and this many ids.
#[inline(always)]
fn record_words(len: usize, count: usize) -> usize {
    1 + len.div_ceil(4) + count
}

/// The memory that a log of this many words takes, with its index.
const fn bytes(words: usize) -> usize {
    words * size_of::<u32>() + words * size_of::<Bucket>() / WORDS_PER_BUCKET
}

pub(crate) struct Log {
    index: Pages<[Bucket]>,
    /// A record is a header, the bytes of its piece padded to whole words, and its ids.
    words: Pages<[u32]>,
    /// The words that may be written: no index entry points into them.
    vacant: Range<usize>,
    max_words: usize,
    /// The number of ids that hits have given during this lap.
    pub ids_found: usize,
    /// What it may spend on long pieces. See [`Self::wants`].
    credit: u32,
}

impl Log {
    pub(super) fn new(max_bytes: usize) -> Self {
        let max_words = 1 << (max_bytes / bytes(1)).clamp(SLACK_WORDS, MOST_WORDS).ilog2();
        let len = FIRST_WORDS.min(max_words);
        let (index, words) = (Pages::zeroed(len / WORDS_PER_BUCKET), Pages::zeroed(len));
        Self {
            index,
            words,
            vacant: FIRST_RECORD..len,
            max_words,
            ids_found: 0,
            credit: FULL_CREDIT,
        }
    }

    /// The memory that it takes.
    #[cfg(test)]
    pub(super) fn bytes(&self) -> usize {
        bytes(self.words.len())
    }

    /// Hints that a piece with this hash will soon be inserted.
    #[inline(always)]
    pub fn prefetch(&self, simd: impl Simd, hash: u32) {
        simd.prefetch(pick(&self.index, hash));
    }

    /// The hash of the piece `padded[..len]`, and the record that may hold it, which it prefetches.
    #[inline(always)]
    pub fn suggest(&self, simd: impl Simd, padded: &[u8], len: usize) -> (u32, u32) {
        let hash = hash_of(padded, len);
        let record = suggest(*pick(&self.index, hash), hash);
        simd.prefetch(self.words.as_ptr().wrapping_add(record as usize));
        (hash, record)
    }

    /// Hashes a vector of the pieces `text[starts[i]..ends[i]]`, and prefetches their buckets.
    #[inline(always)]
    pub fn hash_each(
        &self,
        simd: impl Simd,
        text: &Padded<u8>,
        [starts, ends]: [&[u16; LANES]; 2],
    ) -> [u32; LANES] {
        let head = simd.columns(|i| *text.at(from_memory(&starts[i])));
        let tail = each(|i| u32::from_le_bytes(*text.at(from_memory(&ends[i]).wrapping_sub(4))));
        let hashes = hash(head, simd.lanes(tail), simd.widen(ends).minus(simd.widen(starts)));
        simd.prefetch_each(&self.index, hashes.times_high(self.index.len() as u32));
        simd.numbers(hashes)
    }

    /// The record that may hold each piece of a vector. It prefetches those records.
    #[inline(always)]
    pub fn suggest_each(&self, simd: impl Simd, hashes: &[u32; LANES]) -> [u32; LANES] {
        let hashes = simd.lanes(*hashes);
        let buckets = simd.gather(&self.index, hashes.times_high(self.index.len() as u32));
        let records = suggest(simd.columns(|i| bytemuck::cast(*buckets.get(i))), hashes);
        simd.prefetch_each(&self.words, records);
        simd.prefetch_each(&self.words, records.plus(ID_STEP as u32 + 2));
        simd.numbers(records)
    }

    /// If `record` holds `text[piece]`, copies its ids to `out` from `to` on, and returns their number.
    /// Otherwise it returns 0. Either way, it may overwrite a step beyond them.
    #[inline(always)]
    pub fn copy_ids(
        &mut self,
        simd: impl Simd,
        record: u32,
        text: &Padded<u8>,
        piece: Range<u16>,
        out: &mut Padded<u32>,
        to: u16,
    ) -> u16 {
        let (record, len) = (record as usize, usize::from(piece.end - piece.start));
        let head: &[u32; 1 + 2 * ID_STEP] = leading(&self.words[record..]);
        let (own_len, count) = sizes(head[0]);
        let same =
            simd.equal_bytes(cast_ref(leading::<_, ID_STEP>(&head[1..])), text.at(piece.start));
        let may_be_hit = (own_len == len) & (same.trailing_ones() as usize >= len.min(STEP));
        if may_be_hit & ((len > STEP) | (count > ID_STEP)) {
            let (bytes, ids) = self.words[record + 1..].split_at(len.div_ceil(4));
            let is_hit = cast_slice::<_, u8>(bytes)[..len] == text[piece.start.into()..][..len];
            let count = if is_hit { count } else { 0 };
            self.credit = FULL_CREDIT.min(self.credit + LONG_HIT_EARNS);
            return copy_in_steps::<_, ID_STEP>(ids, &mut out[to.into()..], count) as u16;
        }
        *out.at_mut::<ID_STEP>(to) = *leading(&head[1 + len.min(STEP).div_ceil(4)..]);
        select_unpredictable(may_be_hit, count as u16, 0)
    }

    /// Whether a piece of this length is worth storing. Long ones, such as the clauses of Chinese, seldom
    /// come again. While they do not, it takes only enough of them to notice if that changes.
    #[inline(always)]
    pub(super) fn wants(&mut self, len: usize) -> bool {
        let is_long = u32::from(len > STEP);
        let is_wanted = self.credit >= is_long * LONG_COST;
        self.credit = self.credit + is_long - (is_long & u32::from(is_wanted)) * LONG_COST;
        is_wanted
    }

    /// Whether a piece of this length with this many ids can be inserted.
    #[inline(always)]
    pub(super) fn has_room(&self, len: usize, count: usize) -> bool {
        self.vacant.start + record_words(len, count) + SLACK_WORDS <= self.vacant.end
    }

    /// Stores the first `count` of `ids` for the piece `padded[..len]`. It must
    /// [have room](Self::has_room).
    #[inline(always)]
    pub(super) fn insert(
        &mut self,
        hash: u32,
        padded: &[u8],
        len: usize,
        ids: &[u32],
        count: usize,
    ) {
        let (record, words) = (&mut self.words[self.vacant.start..], record_words(len, count));
        record[0] = (count << 16 | len) as u32;
        copy_in_steps::<_, STEP>(padded, bytemuck::cast_slice_mut(&mut record[1..]), len);
        copy_in_steps::<_, ID_STEP>(ids, &mut record[words - count..], count);
        self.add_to_index(hash, self.vacant.start);
        self.vacant.start += words;
    }

    #[inline(always)]
    fn add_to_index(&mut self, hash: u32, record: usize) {
        let at = scale(hash, self.index.len());
        let [first, second, third, _] = self.index[at];
        self.index[at] = [(record as u32) << TAG_BITS | hash & TAG, first, second, third];
    }

    /// Grows or evicts, and returns whether it then [has room](Self::has_room).
    #[inline(never)]
    pub(super) fn make_room(
        &mut self,
        len: usize,
        count: usize,
        allowance: &mut Allowance,
    ) -> bool {
        if self.vacant.end < self.words.len() {
            self.evict();
        } else if self.grow(allowance).is_none() {
            self.vacant = FIRST_RECORD..FIRST_RECORD;
            self.evict();
        }
        self.has_room(len, count)
    }

    /// Forgets the oldest records, which are those that follow the vacant words.
    fn evict(&mut self) {
        let end = self.words.len().min(self.vacant.end + self.words.len() / EVICTIONS);
        let (first, len) = (self.vacant.end as u32, (end - self.vacant.end) as u32);
        for entry in self.index.as_flattened_mut() {
            *entry *= u32::from((*entry >> TAG_BITS).wrapping_sub(first) >= len);
        }
        self.vacant.end = end;
    }

    /// Tries to grow. This must be the end of a lap, when all the records lie end to end.
    fn grow(&mut self, allowance: &mut Allowance) -> Option<()> {
        let (old_len, used) = (self.words.len(), self.vacant.start);
        // About half of a log's words are ids. So this asks for as many ids found as were merged.
        let has_paid = std::mem::take(&mut self.ids_found) >= old_len / 2;
        let is_free = old_len < FREE_WORDS;
        let len = self.max_words.min(old_len * if is_free { 4 } else { 2 });
        if len == old_len || !(is_free || has_paid && allowance.take(bytes(old_len))) {
            return None;
        }
        let (index, mut words) =
            (Pages::try_zeroed(len / WORDS_PER_BUCKET)?, Pages::try_zeroed(len)?);
        words[..used].copy_from_slice(&self.words[..used]);
        (self.index, self.words, self.vacant.end) = (index, words, len);
        let mut record = FIRST_RECORD;
        while record < used {
            let (len, count) = sizes(self.words[record]);
            self.add_to_index(hash_of(cast_slice(&self.words[record + 1..]), len), record);
            record += record_words(len, count);
        }
        Some(())
    }
}
