//! A perfect hash table. Each key of a fixed set gets its own slot, so a look-up is a single probe.
//!
//! The method is "hash and displace". Keys are hashed into small buckets. Each bucket stores a
//! *pilot*, a multiplier that sends all of the bucket's keys to free slots. A key from outside the
//! set can land in any slot, so the caller must compare keys.
//!
//! Many pilots would work for a bucket. The builder prefers one that puts the most common keys at
//! the front of the table, where they share cache lines and pages.

use std::panic::RefUnwindSafe;

use bytemuck::{Pod, Zeroable};

use super::image::{ImageReader, ImageWriter};
use crate::error::{Result, invalid};
use crate::sys::array::Array;
use crate::sys::simd::{Gathered, LANES, Lanes, Simd, each};
use crate::sys::slices::{pick, scale};

/// One key in this many counts as common.
const COMMON_SHARE: usize = 6;

/// Mixes two words into one, in which every bit depends on every input bit.
#[inline(always)]
pub(crate) fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    (product >> 64) as u64 ^ product as u64
}

/// Two uniform hashes of a key. The first picks its bucket, and the second picks its slot.
pub(super) type Hash<L = u32> = [L; 2];

fn bucket_of([bucket_hash, _]: Hash, buckets: usize) -> usize {
    scale(bucket_hash, buckets)
}

fn slot_of([_, slot_hash]: Hash, pilot: u16, slots: usize) -> usize {
    scale(slot_hash.wrapping_mul(pilot.into()), slots)
}

/// What a table keeps for each bucket.
pub(super) trait Bucket: Pod + Into<u32> + Send + Sync + RefUnwindSafe {
    /// The average number of keys in a bucket. Larger buckets save memory, but take longer to
    /// place.
    const KEYS: usize;

    /// Whether the buckets are too many to stay near the CPU, so that prefetching them pays.
    const IS_PREFETCHED: bool;

    fn new(pilot: u16, keys: &[Hash]) -> Self;

    /// Applies a bucket's pilot to a key's slot hash. Passing the result to [`pick`] gives the key's
    /// entry.
    fn steer<L: Lanes>(bucket: L, slot_hash: L) -> L;
}

/// A bucket that holds only its pilot, and so takes the least room in the CPU cache. It suits a
/// table whose look-ups mostly succeed.
impl Bucket for u16 {
    const KEYS: usize = 4;
    const IS_PREFETCHED: bool = false;

    fn new(pilot: u16, _: &[Hash]) -> Self {
        pilot
    }

    #[inline(always)]
    fn steer<L: Lanes>(pilot: L, slot_hash: L) -> L {
        slot_hash.times(pilot)
    }
}

/// A bucket with its pilot in the low 16 bits, and a Bloom filter of its keys in the high 16 bits.
///
/// The filter rejects most keys from outside the set before they cost a cache miss. A rejected key
/// is sent to the first entry, which stays in the CPU cache.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Filtered(u32);

impl From<Filtered> for u32 {
    #[inline(always)]
    fn from(bucket: Filtered) -> Self {
        bucket.0
    }
}

impl Filtered {
    #[inline(always)]
    fn bits<L: Lanes>(slot_hash: L) -> L {
        let lowest = slot_hash.splat(0x1_0000);
        lowest.shl(slot_hash.shr(28)).or(lowest.shl(slot_hash.shr(24).and(15)))
    }
}

impl Bucket for Filtered {
    const KEYS: usize = 3;
    const IS_PREFETCHED: bool = true;

    fn new(pilot: u16, keys: &[Hash]) -> Self {
        Self(keys.iter().fold(pilot.into(), |bits, &[_, slot_hash]| bits | Self::bits(slot_hash)))
    }

    #[inline(always)]
    fn steer<L: Lanes>(bucket: L, slot_hash: L) -> L {
        let missing_bits = Self::bits(slot_hash).and(bucket.xor(u32::MAX));
        missing_bits.if_below(1, slot_hash.times(bucket.and(0xffff)), 0)
    }
}

/// In [`Placed::locate_all`], a vector's buckets are read this many turns after its keys are hashed,
/// and its entries this many more turns after that. Meanwhile they are being prefetched.
const BUCKET_LAG: usize = 3;
const ENTRY_LAG: usize = 8;

/// Working memory for [`Placed::locate_all`]: a ring of the vectors of keys that are under way.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Underway<const WORDS: usize>(
    [Probes<WORDS>; (BUCKET_LAG + ENTRY_LAG + 1).next_power_of_two()],
);

#[derive(Zeroable)]
struct Probes<const WORDS: usize> {
    keys: [[u32; LANES]; WORDS],
    slot_hashes: [u32; LANES],
    /// First of the buckets, and then of the entries.
    indexes: [u32; LANES],
}

#[derive(Clone)]
pub(super) struct Placed<B: Bucket, Entry: Pod> {
    pub seed: u64,
    pub buckets: Array<B>,
    pub entries: Array<Entry>,
}

impl<B: Bucket, Entry: Pod> Placed<B, Entry> {
    /// The only entry that can hold the key with this hash.
    #[inline(always)]
    pub fn locate(&self, [bucket_hash, slot_hash]: Hash) -> Entry {
        *pick(&self.entries, B::steer((*pick(&self.buckets, bucket_hash)).into(), slot_hash))
    }

    /// Runs [`Self::locate`] on `count` vectors of keys. `keys(i)` gives vector `i` and its hashes.
    /// `visit` gets each vector in order, with its number and its entries.
    ///
    /// The three steps of a look-up run at once, on different vectors. So the CPU computes while it
    /// waits for memory.
    #[inline(always)]
    pub fn locate_all<S: Simd, const WORDS: usize>(
        &self,
        simd: S,
        count: usize,
        Underway(ring): &mut Underway<WORDS>,
        keys: impl Fn(usize) -> ([S::Lanes; WORDS], Hash<S::Lanes>),
        mut visit: impl FnMut(usize, [S::Lanes; WORDS], Gathered<'_, Entry>),
    ) {
        let (buckets, entries) = (&*self.buckets, &*self.entries);
        let (bucket_lag, entry_lag) = (BUCKET_LAG.min(count), ENTRY_LAG.min(count));
        for turn in 0..count + bucket_lag + entry_lag {
            if turn < count {
                let probes = &mut ring[turn % ring.len()];
                let (keys, [bucket_hash, slot_hash]) = keys(turn);
                probes.keys = each(|word| simd.numbers(keys[word]));
                probes.slot_hashes = simd.numbers(slot_hash);
                let indexes = bucket_hash.times_high(buckets.len() as u32);
                probes.indexes = simd.numbers(indexes);
                if B::IS_PREFETCHED {
                    simd.prefetch_each(buckets, indexes);
                }
            }
            let vector = turn.wrapping_sub(bucket_lag);
            if vector < count {
                let probes = &mut ring[vector % ring.len()];
                let found = simd.look_up(buckets, simd.lanes(probes.indexes));
                let steered = B::steer(found, simd.lanes(probes.slot_hashes));
                probes.indexes = simd.numbers(steered.times_high(entries.len() as u32));
            }
            if vector.wrapping_sub(1) < count {
                simd.prefetch_each(entries, simd.lanes(ring[(vector - 1) % ring.len()].indexes));
            }
            let vector = vector.wrapping_sub(entry_lag);
            if vector < count {
                let probes = &ring[vector % ring.len()];
                let keys = each(|word| simd.lanes(probes.keys[word]));
                visit(vector, keys, simd.gather(entries, simd.lanes(probes.indexes)));
            }
        }
    }

    pub fn write(&self, image: &mut ImageWriter) {
        image.number(self.seed);
        image.array(&self.buckets);
        image.array(&self.entries);
    }

    pub fn read(image: &mut ImageReader) -> Self {
        Self { seed: image.number(), buckets: image.array(), entries: image.array() }
    }
}

/// The seeds to try, in order.
pub(super) fn seeds() -> impl Iterator<Item = u64> {
    (1..=64).map(|attempt| fold(attempt ^ 0x2d35_8dcc_aa6c_78a5, 0x9e37_79b9_7f4a_7c15))
}

/// Builds a table of `keys`, which must be distinct and have the most common first. `hash` takes a
/// key and a seed.
pub(super) fn place<Key, B: Bucket, Entry: Pod + Send + Sync + RefUnwindSafe>(
    keys: &[Key],
    hash: impl Fn(&Key, u64) -> Hash,
    entry: impl Fn(&Key) -> Entry,
    vacant: Entry,
) -> Result<Placed<B, Entry>> {
    // A fifth of the slots stay free. In a fuller table, the last buckets would take long to place.
    let (count, slots) = (keys.len() / B::KEYS + 1, keys.len() + keys.len() / 4 + 8);
    for seed in seeds() {
        let hashes: Vec<Hash> = keys.iter().map(|key| hash(key, seed)).collect();
        let buckets = Buckets::new(&hashes, count);
        if let Some(pilots) = find_pilots(&hashes, &buckets, slots) {
            let mut entries = vec![vacant; slots];
            for (key, hash) in keys.iter().zip(hashes) {
                entries[slot_of(hash, pilots[bucket_of(hash, count)], slots)] = entry(key);
            }
            let buckets: Vec<B> =
                (0..count).map(|bucket| B::new(pilots[bucket], buckets.get(bucket))).collect();
            return Ok(Placed { seed, buckets: buckets.into(), entries: entries.into() });
        }
    }
    Err(invalid("the vocabulary's tokens collide under every hash seed"))
}

/// The hashes, grouped by bucket. Within a bucket they keep their original order.
struct Buckets {
    starts: Vec<usize>,
    hashes: Vec<Hash>,
}

impl Buckets {
    fn new(hashes: &[Hash], count: usize) -> Self {
        let mut starts = vec![0; count + 1];
        hashes.iter().for_each(|&hash| starts[bucket_of(hash, count)] += 1);
        (1..=count).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        let mut grouped = vec![[0; 2]; hashes.len()];
        for &hash in hashes.iter().rev() {
            let start = &mut starts[bucket_of(hash, count)];
            *start -= 1;
            grouped[*start] = hash;
        }
        Self { starts, hashes: grouped }
    }

    fn get(&self, bucket: usize) -> &[Hash] {
        &self.hashes[self.starts[bucket]..self.starts[bucket + 1]]
    }
}

fn find_pilots(hashes: &[Hash], buckets: &Buckets, slots: usize) -> Option<Vec<u16>> {
    const UNSET: u16 = 0;
    let count = buckets.starts.len() - 1;
    let mut pilots = vec![UNSET; count];
    let mut taken = vec![false; slots];

    // Place the common keys first. The key of rank `r` should get a slot below `reach(r)`, near the
    // front. The other keys of its bucket should land past the front region, which leaves room
    // there for the remaining common keys.
    let common = &hashes[..hashes.len() / COMMON_SHARE];
    let reach = |rank: usize| rank + rank / 4 + slots / 128;
    // A less common key is worth fewer tries.
    let tries = |rank: usize| ((1 << 21) / (rank + 1)).clamp(128, 4096) as u16;
    for (rank, &hash) in common.iter().enumerate() {
        let bucket = bucket_of(hash, count);
        if let [first, others @ ..] = buckets.get(bucket)
            && *first == hash
        {
            // These are `slot_of(..) < reach`, with the division done once.
            let [near, front] = [rank, common.len()]
                .map(|rank| ((reach(rank) as u64) << 32).div_ceil(slots as u64));
            let is_below = |[_, hash]: Hash, pilot: u16, limit| {
                u64::from(hash.wrapping_mul(pilot.into())) < limit
            };
            let found = (1..tries(rank)).find(|&pilot| {
                is_below(hash, pilot, near)
                    && !taken[slot_of(hash, pilot, slots)]
                    && !others.iter().fold(false, |any, &other| any | is_below(other, pilot, front))
                    && claim(buckets.get(bucket), pilot, &mut taken)
            });
            pilots[bucket] = found.unwrap_or(UNSET);
        }
    }

    // Place the remaining buckets from largest to smallest, so that the large ones go in while most
    // slots are still free.
    let mut rest: Vec<usize> = (0..count).filter(|&bucket| pilots[bucket] == UNSET).collect();
    rest.sort_by_key(|&bucket| std::cmp::Reverse(buckets.get(bucket).len()));
    for bucket in rest {
        pilots[bucket] =
            (1..=u16::MAX).find(|&pilot| claim(buckets.get(bucket), pilot, &mut taken))?;
    }
    Some(pilots)
}

/// Tries to take the slots that `pilot` gives to the keys of `bucket`. It takes either all or none.
fn claim(bucket: &[Hash], pilot: u16, taken: &mut [bool]) -> bool {
    let slots = taken.len();
    // Most pilots fail. Testing all the slots at once finds that out sooner than a branch for each
    // key.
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
