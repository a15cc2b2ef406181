//! Counts how often each distinct piece occurs.
//!
//! Each thread counts in a small [`Tally`] of its own, which takes no lock and fits in the CPU's
//! cache. A full one is emptied into the shared [`Totals`]. So a piece is stored about once, however
//! many threads there are.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::error::{Error, Result};
use crate::pipeline::window::Window;
use crate::sys::slices::leading;
use crate::sys::threads::mutex::lock;
use crate::sys::{interrupt, memory};

/// UTF-8 never has this byte, so it can mark the end of a piece.
pub(super) const END: u8 = 0xff;

/// A piece of at most this many bytes is its own key, and needs no allocation.
const SHORT: usize = 16;

/// The bytes of a short piece, padded with [`END`]. A tuple is hashed faster than an array.
type ShortKey = (u64, u64);

fn short_key(bytes: &[u8; SHORT], len: usize) -> ShortKey {
    let padding = u128::MAX.unbounded_shl(8 * len as u32);
    let padded = u128::from_le_bytes(*bytes) | padding;
    (padded as u64, (padded >> 64) as u64)
}

#[derive(Default)]
pub(super) struct Tally {
    short: FxHashMap<ShortKey, u64>,
    long: FxHashMap<Box<[u8]>, u64>,
    long_bytes: usize,
}

impl Tally {
    /// The limits are a little below the sizes at which the tables would double.
    pub fn is_full(&self) -> bool {
        self.short.len() > 50_000 || self.long.len() > 25_000 || self.long_bytes > 1 << 20
    }

    pub fn add_window(&mut self, window: &Window) -> Result<()> {
        for index in 0..window.pieces() {
            match window.piece(index as u16) {
                (bytes, len @ ..=SHORT) => {
                    *self.short.entry(short_key(leading(bytes), len)).or_default() += 1;
                }
                (bytes, len) => self.add_long(&bytes[..len])?,
            }
        }
        Ok(())
    }

    /// Counts a piece that is too long for a short key.
    pub fn add_long(&mut self, piece: &[u8]) -> Result<()> {
        if let Some(count) = self.long.get_mut(piece) {
            *count += 1;
        } else {
            self.long.insert(memory::collect(piece.iter().copied())?.into(), 1);
            self.long_bytes += piece.len();
        }
        Ok(())
    }
}

/// The counts of all threads.
#[derive(Default)]
pub(super) struct Totals {
    short: Stripes<ShortKey>,
    long: Stripes<Box<[u8]>>,
}

/// For each count, the pieces that occur that often. Each piece is followed by [`END`].
pub(super) type PiecesByCount = BTreeMap<u64, Vec<u8>>;

impl Totals {
    /// Moves the counts of `tally` here, which leaves it empty.
    pub fn take_from(&self, tally: &mut Tally) -> Result<()> {
        tally.long_bytes = 0;
        self.short.add(tally.short.drain())?;
        self.long.add(tally.long.drain())
    }

    pub fn by_count(self) -> Result<PiecesByCount> {
        let mut groups = PiecesByCount::new();
        let mut add = |piece: &[u8], count| {
            let group = groups.entry(count).or_default();
            interrupt::poll(piece.len())?;
            memory::reserve(group, piece.len() + 1)?;
            group.extend_from_slice(piece);
            memory::push(group, END)
        };
        for ((low, high), count) in self.short.into_entries() {
            let bytes = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
            add(&bytes[..bytes.iter().position(|&byte| byte == END).unwrap_or(SHORT)], count)?;
        }
        self.long.into_entries().try_for_each(|(piece, count)| add(&piece, count))?;
        Ok(groups)
    }
}

/// With this many locks, threads seldom wait. Only one stripe grows at a time, which also keeps the
/// peak of memory low.
const STRIPES: usize = 64;

struct Stripes<Key>([Mutex<FxHashMap<Key, u64>>; STRIPES]);

impl<Key> Default for Stripes<Key> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl<Key: Hash + Eq> Stripes<Key> {
    fn add(&self, counts: impl Iterator<Item = (Key, u64)>) -> Result<()> {
        let mut shares: [Vec<_>; STRIPES] = std::array::from_fn(|_| Vec::new());
        for entry in counts {
            // A table uses the lowest and the highest bits of a hash, so take some from the middle.
            shares[(FxBuildHasher.hash_one(&entry.0) >> 40) as usize % STRIPES].push(entry);
        }
        for (stripe, share) in self.0.iter().zip(shares) {
            let mut stripe = lock(stripe);
            stripe.try_reserve(share.len()).map_err(|_| Error::OutOfMemory)?;
            share.into_iter().for_each(|(key, count)| *stripe.entry(key).or_default() += count);
        }
        Ok(())
    }

    fn into_entries(self) -> impl Iterator<Item = (Key, u64)> {
        self.0.into_iter().flat_map(|stripe| std::mem::take(&mut *lock(&stripe)))
    }
}
