//! Gives each key of a fixed set a slot of its own, so that a look-up is one probe and no loop.
//!
//! This is "hash and displace": keys fall into small buckets, and each bucket stores a pilot, the
//! first multiplier that sends all its keys to free slots. A key from outside the set lands
//! anywhere, so the table that owns the slots must compare keys.

use std::borrow::Cow;

use super::image;
use crate::error::{Result, invalid};

const KEYS_PER_BUCKET: usize = 3;
const SEEDS_TO_TRY: u64 = 64;

/// Mixes two words into one, in which every bit depends on every input bit.
#[inline(always)]
pub(crate) fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    (product >> 64) as u64 ^ product as u64
}

/// Maps a uniform 32-bit number onto `0..len` without a division.
#[inline(always)]
fn scale(uniform: u32, len: usize) -> usize {
    ((u64::from(uniform) * len as u64) >> 32) as usize
}

#[inline(always)]
fn bucket_of(hash: u64, buckets: usize) -> usize {
    scale((hash >> 32) as u32, buckets)
}

#[inline(always)]
fn slot_of(hash: u64, pilot: u16, slots: usize) -> usize {
    scale((hash as u32).wrapping_mul(pilot.into()), slots)
}

#[derive(Clone)]
pub(super) struct PerfectHash {
    seed: u64,
    pilots: Cow<'static, [u16]>,
    slots: usize,
}

/// A [`PerfectHash`] with its fields at hand, for hot loops to keep in registers.
#[derive(Clone, Copy)]
pub(super) struct Placer<'a> {
    pub seed: u64,
    pilots: &'a [u16],
    slots: usize,
}

impl Placer<'_> {
    #[inline(always)]
    pub fn slot(self, hash: u64) -> usize {
        slot_of(hash, self.pilots[bucket_of(hash, self.pilots.len())], self.slots)
    }
}

impl PerfectHash {
    /// Places distinct `keys`, and returns the slots filled with their entries.
    pub fn compile<Key, Entry: Clone>(
        keys: &[Key],
        hash: impl Fn(&Key, u64) -> u64,
        entry: impl Fn(&Key, u64) -> Entry,
        vacant: Entry,
    ) -> Result<(Self, Vec<Entry>)> {
        let slots = keys.len() + keys.len() / 8 + 8;
        for attempt in 1..=SEEDS_TO_TRY {
            let seed = attempt.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let hashes: Vec<u64> = keys.iter().map(|key| hash(key, seed)).collect();
            if let Some(pilots) = find_pilots(&hashes, slots) {
                let table = Self { seed, pilots: pilots.into(), slots };
                let mut entries = vec![vacant; slots];
                for (key, hash) in keys.iter().zip(hashes) {
                    entries[table.placer().slot(hash)] = entry(key, hash);
                }
                return Ok((table, entries));
            }
        }
        Err(invalid("the vocabulary's tokens collide under every hash seed"))
    }

    #[inline(always)]
    pub fn placer(&self) -> Placer<'_> {
        Placer { seed: self.seed, pilots: &self.pilots, slots: self.slots }
    }

    pub fn write(&self, image: &mut image::Writer) {
        image.number(self.seed);
        image.array(&self.pilots);
        image.number(self.slots as u64);
    }

    pub fn read(image: &mut image::Reader) -> Self {
        Self { seed: image.number(), pilots: image.array(), slots: image.number() as usize }
    }
}

/// Finds a pilot for each bucket. Large buckets go first, while most slots are still free.
fn find_pilots(hashes: &[u64], slots: usize) -> Option<Vec<u16>> {
    let bucket_count = hashes.len() / KEYS_PER_BUCKET + 1;
    let mut sorted = hashes.to_vec();
    sorted.sort_unstable();
    let mut buckets: Vec<&[u64]> = sorted
        .chunk_by(|&a, &b| bucket_of(a, bucket_count) == bucket_of(b, bucket_count))
        .collect();
    buckets.sort_by_key(|bucket| std::cmp::Reverse(bucket.len()));

    let mut pilots = vec![1; bucket_count];
    let mut taken = vec![false; slots];
    for bucket in buckets {
        let pilot = (1..=u16::MAX).find(|&pilot| claim(bucket, pilot, &mut taken))?;
        pilots[bucket_of(bucket[0], bucket_count)] = pilot;
    }
    Some(pilots)
}

/// Takes the slots that `pilot` gives to all of `bucket`, or none of them.
fn claim(bucket: &[u64], pilot: u16, taken: &mut [bool]) -> bool {
    let slots = taken.len();
    // Most pilots fail, and looking without a branch for each key finds that out sooner.
    if bucket.iter().fold(false, |any, &hash| any | taken[slot_of(hash, pilot, slots)]) {
        return false;
    }
    for (done, &hash) in bucket.iter().enumerate() {
        if std::mem::replace(&mut taken[slot_of(hash, pilot, slots)], true) {
            bucket[..done].iter().for_each(|&hash| taken[slot_of(hash, pilot, slots)] = false);
            return false;
        }
    }
    true
}
