//! A per-thread cache from pieces to the ids that the model gave them. It takes pieces of any length.
//!
//! Records are appended to a *log*, so they take no more room than they need. A small *index* maps
//! a piece's hash to its record. The index only suggests a record: a hit compares all of the piece's
//! bytes. A full log is either enlarged or emptied, and the index with it, so an index entry always
//! points to the start of a record.

use std::hint::select_unpredictable;

use crate::model::perfect_hash::fold;
use crate::sys::pages::Pages;
use crate::sys::slices::{copy_in_steps, leading, pick, scale};

/// Bytes are compared and copied this many at a time, so a piece must have as many after it.
const STEP: usize = 32;

/// Ids are copied this many at a time, so a list of ids must have as many after it.
const ID_STEP: usize = STEP / 4;

/// A log starts with this many words. Each size is a power of two.
const FIRST_WORDS: usize = 4 << 10;

/// A log grows fourfold to this many words whenever it is full. Beyond that it doubles, and only if
/// its hits have paid for the memory.
const FREE_WORDS: usize = 1 << 20;

/// The index has one bucket for this many words of the log, which makes it a quarter as large.
const WORDS_PER_BUCKET: usize = 16;

/// An index entry is the position of a record, and then this many bits of its piece's hash.
const TAG_BITS: u32 = 9;
const TAG: u32 = (1 << TAG_BITS) - 1;
const MOST_WORDS: usize = 1 << (32 - TAG_BITS);

/// The newest entry comes first. A vacant entry is zero, and so points to [`NO_RECORD`].
type Bucket = [u32; 4];

/// The position of a record whose piece is empty, and which therefore matches nothing.
const NO_RECORD: u32 = 0;

/// The end of the log stays unused, so that whole steps can be read and written.
const SLACK_WORDS: usize = 2 * ID_STEP;

/// The first [`STEP`] bytes of `padded`, with those from `len` on set to zero.
#[inline(always)]
fn head(padded: &[u8], len: usize) -> [u64; STEP / 8] {
    const ONES_THEN_ZEROS: [[u8; STEP]; 2] = [[0xff; STEP], [0; STEP]];
    let words = |bytes: &[u8]| bytemuck::cast::<[u8; STEP], [u64; STEP / 8]>(*leading(bytes));
    let mask = words(&ONES_THEN_ZEROS.as_flattened()[STEP - len.min(STEP)..]);
    let bytes = words(padded);
    std::array::from_fn(|i| bytes[i] & mask[i])
}

/// The hash of the piece `padded[..len]`. To need no loop, it reads only the first, middle and last
/// eight bytes.
#[inline(always)]
pub(super) fn hash(padded: &[u8], len: usize) -> u32 {
    let (last, mask) = (len.saturating_sub(8), !u64::MAX.unbounded_shl(8 * len as u32));
    let word = |at: usize| u64::from_le_bytes(*leading(&padded[at..])) & mask;
    let ends = fold(word(0) ^ 0xa076_1d64_78bd_642f, word(last) ^ 0xe703_7ed1_a0b4_28db);
    fold(ends ^ word(last / 2), 0x8ebc_6af0_9c88_c6e3 + 2 * len as u64) as u32
}

/// The length of a record's piece, and its number of ids.
#[inline(always)]
fn sizes(header: u32) -> (usize, usize) {
    ((header & 0xffff) as usize, (header >> 16) as usize)
}

pub(super) struct Cache {
    index: Pages<[Bucket]>,
    /// A record is a header, the bytes of its piece padded to whole words, and its ids.
    log: Pages<[u32]>,
    used: usize,
    max_words: usize,
    /// The number of ids that hits have given, since the log was last enlarged or emptied.
    pub ids_found: usize,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        let fitting = max_bytes / (size_of::<u32>() + size_of::<Bucket>() / WORDS_PER_BUCKET);
        let max_words = 1 << fitting.clamp(SLACK_WORDS, MOST_WORDS).ilog2();
        let words = FIRST_WORDS.min(max_words);
        let (index, log) = (Pages::zeroed(words / WORDS_PER_BUCKET), Pages::zeroed(words));
        Self { index, log, used: NO_RECORD as usize + 1, max_words, ids_found: 0 }
    }

    /// The memory that [`Self::suggest`] will read.
    #[inline(always)]
    pub fn bucket(&self, hash: u32) -> &Bucket {
        pick(&self.index, hash)
    }

    /// The position of the record that may hold the piece with this hash.
    #[inline(always)]
    pub fn suggest(&self, hash: u32) -> u32 {
        // This turns a matching tag into ones, and moves it above the position. So the largest
        // number is the newest match, if there is one.
        let rank = |entry: u32| (entry ^ !hash & TAG).rotate_right(TAG_BITS);
        let [a, b, c, d] = *self.bucket(hash);
        let best = rank(a).max(rank(b)).max(rank(c).max(rank(d)));
        best.saturating_sub(TAG.rotate_right(TAG_BITS))
    }

    /// The memory that [`Self::copy_ids`] will read, unless the record is long.
    #[inline(always)]
    pub fn start_of(&self, record: u32) -> &[u32; SLACK_WORDS] {
        leading(&self.log[record as usize..])
    }

    /// If `record` holds the piece `padded[..len]`, copies its ids to `out` and returns their
    /// number. Otherwise it returns 0. Either way, it may overwrite a step beyond them.
    #[inline(always)]
    pub fn copy_ids(&self, record: u32, padded: &[u8], len: usize, out: &mut [u32]) -> usize {
        let record = &self.log[record as usize..];
        let ((own_len, count), rest) = (sizes(record[0]), &record[1..]);
        let bytes: &[u8] = bytemuck::cast_slice(rest);
        let (own, wanted) = (head(bytes, len), head(padded, len));
        let difference = (0..own.len()).fold(0, |bits, i| bits | own[i] ^ wanted[i]);
        let mut is_hit = (difference == 0) & (own_len == len);
        if is_hit & (len > STEP) {
            is_hit = bytes[STEP..len] == padded[STEP..len];
        }
        let count = select_unpredictable(is_hit, count, 0);
        copy_in_steps::<_, ID_STEP>(&rest[own_len.div_ceil(4)..], out, count)
    }

    /// Stores the first `count` of `ids` for the piece `padded[..len]`.
    #[inline(always)]
    pub fn insert(&mut self, hash: u32, padded: &[u8], len: usize, ids: &[u32], count: usize) {
        let words = 1 + len.div_ceil(4) + count;
        if self.used + words + SLACK_WORDS > self.log.len() {
            self.make_room();
            if self.used + words + SLACK_WORDS > self.log.len() {
                return;
            }
        }
        let record = &mut self.log[self.used..];
        record[0] = (count << 16 | len) as u32;
        copy_in_steps::<_, STEP>(padded, bytemuck::cast_slice_mut(&mut record[1..]), len);
        copy_in_steps::<_, ID_STEP>(ids, &mut record[words - count..], count);
        self.add_to_index(hash, self.used);
        self.used += words;
    }

    #[inline(always)]
    fn add_to_index(&mut self, hash: u32, record: usize) {
        let at = scale(hash, self.index.len());
        let [first, second, third, _] = self.index[at];
        self.index[at] = [(record as u32) << TAG_BITS | hash & TAG, first, second, third];
    }

    #[cold]
    fn make_room(&mut self) {
        // About half of a log's words are ids. So this asks for as many ids found as were merged.
        let has_paid = std::mem::take(&mut self.ids_found) >= self.log.len() / 2;
        let growth = if self.log.len() < FREE_WORDS { 4 } else { 1 + usize::from(has_paid) };
        let words = self.max_words.min(growth * self.log.len());
        if words == self.log.len() || self.grow_to(words).is_none() {
            self.index.fill(Bucket::default());
            self.used = NO_RECORD as usize + 1;
        }
    }

    fn grow_to(&mut self, words: usize) -> Option<()> {
        let (index, mut log) =
            (Pages::try_zeroed(words / WORDS_PER_BUCKET)?, Pages::try_zeroed(words)?);
        log[..self.used].copy_from_slice(&self.log[..self.used]);
        (self.index, self.log) = (index, log);
        let mut record = NO_RECORD as usize + 1;
        while record < self.used {
            let (len, count) = sizes(self.log[record]);
            self.add_to_index(hash(bytemuck::cast_slice(&self.log[record + 1..]), len), record);
            record += 1 + len.div_ceil(4) + count;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn padded(piece: &[u8]) -> Vec<u8> {
        [piece, &[b'?'; STEP]].concat()
    }

    fn insert(cache: &mut Cache, piece: &[u8], ids: &[u32]) {
        let (text, padded_ids) = (padded(piece), [ids, &[0; ID_STEP]].concat());
        cache.insert(hash(&text, piece.len()), &text, piece.len(), &padded_ids, ids.len());
    }

    fn get(cache: &Cache, piece: &[u8]) -> Vec<u32> {
        let (text, mut out) = (padded(piece), [0; 64]);
        let record = cache.suggest(hash(&text, piece.len()));
        let count = cache.copy_ids(record, &text, piece.len(), &mut out);
        out[..count].to_vec()
    }

    #[test]
    fn pieces_that_differ_only_where_the_hash_does_not_look_are_told_apart() {
        let (mut cache, piece, ids) = (Cache::new(1 << 20), [b'a'; 100], Vec::from_iter(0..20));
        insert(&mut cache, &piece, &ids);
        assert_eq!(get(&cache, &piece), ids);
        for at in 0..piece.len() {
            let mut other = piece;
            other[at] = b'b';
            assert_eq!(
                (get(&cache, &other), get(&cache, &piece[..at + 1]).len()),
                (vec![], 20 * (at / 99))
            );
        }
    }

    #[test]
    fn it_grows_past_its_free_size_only_while_hits_pay_and_never_past_its_limit() {
        for (ids_found_each, max_bytes, words) in
            [(0, 20 << 20, FREE_WORDS), (9, 10 << 20, 2 * FREE_WORDS)]
        {
            let mut cache = Cache::new(max_bytes);
            for number in 0..300_000u32 {
                insert(&mut cache, format!("{number:30}").as_bytes(), &[number; 8]);
                cache.ids_found += ids_found_each;
                let earlier = get(&cache, format!("{:30}", number / 2).as_bytes());
                assert!(earlier == [number / 2; 8] || earlier.is_empty() && number > 100);
            }
            assert_eq!(cache.log.len(), words);
        }
    }
}
