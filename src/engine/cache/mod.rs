//! One thread's memory of the ids that pieces have had. It has two parts:
//!
//! - The [`Log`] holds the pieces that the model has encoded, whatever their length.
//! - The [`Front`] holds the short pieces that are in use, both words and others. It answers nearly
//!   every piece of a warm text. But each piece must first miss it once, so only a thread that has
//!   encoded a lot of text gets one.
//!
//! Both grow as the [`Allowance`] permits, and otherwise evict pieces to make room.

mod allowance;
pub(super) mod front;
mod log;
#[cfg(test)]
mod tests;

use allowance::Allowance;
pub(super) use front::Front;
pub(super) use log::Log;

/// A thread gets a front after this many bytes of text.
pub(super) const FRONT_FROM: usize = 64 << 20;

pub(super) struct Cache {
    pub front: Option<Front>,
    pub log: Log,
    allowance: Allowance,
    max_front_bytes: usize,
    /// The number of bytes of text until it next asks for a front.
    front_in: usize,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        let (max_front_bytes, allowance) = (max_bytes / 4, Allowance::new());
        let log = Log::new(max_bytes - max_front_bytes);
        Self { front: None, log, allowance, max_front_bytes, front_in: FRONT_FROM }
    }

    /// Call this before looking up `len` bytes of text. It may bring a front, or a larger one.
    #[inline]
    pub fn count_text(&mut self, len: usize) {
        self.allowance.earn(len);
        match &mut self.front {
            Some(front) if front.is_crowded() => front.grow(&mut self.allowance),
            Some(_) => {}
            None if len < self.front_in => self.front_in -= len,
            None => {
                self.front = Front::new(self.max_front_bytes, &mut self.allowance);
                self.front_in = FRONT_FROM;
            }
        }
    }

    /// Stores the first `count` of `ids` in the log, for the piece `padded[..len]`.
    #[inline(always)]
    pub fn record(&mut self, hash: u32, padded: &[u8], len: usize, ids: &[u32], count: usize) {
        let Self { log, allowance, .. } = self;
        if log.wants(len) && (log.has_room(len, count) || log.make_room(len, count, allowance)) {
            log.insert(hash, padded, len, ids, count);
        }
    }
}
