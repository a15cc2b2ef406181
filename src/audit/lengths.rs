//! How many documents have each length.
//!
//! Lengths up to 65,536 are counted one by one. A longer one is rounded up to 16 significant bits,
//! which only percentiles can show. Powers of two are never rounded, so the histogram is exact.

use serde::Serialize;

const EXACT_BITS: u32 = 16;

/// The lengths of some documents, in tokens.
#[derive(Clone, Default)]
pub struct Lengths {
    /// The number of documents in each [`slot`].
    counts: Vec<u64>,
    /// The number of documents.
    pub documents: u64,
    /// The sum of their lengths.
    pub tokens: u64,
    /// The least length, if there is a document.
    pub shortest: Option<u64>,
    /// The greatest length.
    pub longest: Option<u64>,
    /// What a limit would cut, if one is given.
    pub cut: Option<Truncation>,
}

/// What truncating every document to `max_tokens` would do.
#[derive(Clone, Copy, Serialize)]
pub struct Truncation {
    /// The limit.
    pub max_tokens: u64,
    /// How many documents are longer.
    pub documents: u64,
    /// How many tokens they would lose.
    pub tokens: u64,
}

/// One bar of a histogram.
#[derive(Clone, Copy, Serialize)]
pub struct Bin {
    /// The least length in it.
    pub from: u64,
    /// The greatest length in it.
    pub to: u64,
    /// How many documents it has.
    pub documents: u64,
}

fn slot(length: u64) -> usize {
    let Some(below) = length.checked_sub(1) else { return 0 };
    let dropped_bits = (u64::BITS - below.leading_zeros()).saturating_sub(EXACT_BITS);
    1 + ((dropped_bits as usize) << (EXACT_BITS - 1)) + (below >> dropped_bits) as usize
}

/// The greatest length in a slot.
fn length_of(slot: usize) -> u64 {
    let Some(index) = (slot as u64).checked_sub(1) else { return 0 };
    let dropped_bits = (index >> (EXACT_BITS - 1)).saturating_sub(1);
    (index - (dropped_bits << (EXACT_BITS - 1)) + 1) << dropped_bits
}

impl Lengths {
    pub(super) fn new(max_tokens: Option<u64>) -> Self {
        let cut = max_tokens.map(|max_tokens| Truncation { max_tokens, documents: 0, tokens: 0 });
        Self { cut, ..Self::default() }
    }

    pub(super) fn add(&mut self, length: u64) {
        let slot = slot(length);
        self.counts.resize(self.counts.len().max(slot + 1), 0);
        self.counts[slot] += 1;
        (self.documents, self.tokens) = (self.documents + 1, self.tokens + length);
        self.shortest = Some(self.shortest.unwrap_or(length).min(length));
        self.longest = self.longest.max(Some(length));
        if let Some(cut) = self.cut.as_mut().filter(|cut| length > cut.max_tokens) {
            cut.documents += 1;
            cut.tokens += length - cut.max_tokens;
        }
    }

    /// The least length that at least this many thousandths of the documents do not exceed.
    pub fn percentile(&self, thousandths: u64) -> Option<u64> {
        let wanted = (u128::from(self.documents) * u128::from(thousandths)).div_ceil(1000).max(1);
        let mut seen = 0;
        let slot = self.counts.iter().position(|&count| {
            seen += u128::from(count);
            seen >= wanted
        })?;
        self.longest.min(Some(length_of(slot)))
    }

    /// The bars from the one with the length `from` to the one with `to`.
    pub fn histogram(&self, from: u64, to: u64) -> Vec<Bin> {
        let ends = [0].into_iter().chain((0..u64::BITS).map(|bits| 1 << bits));
        let bins = ends.map(|end: u64| (end.min(end / 2 + 1), end));
        bins.filter(|&(first, last)| last >= from && first <= to)
            .map(|ends| self.bin(ends))
            .collect()
    }

    /// Like [`Self::histogram`], but each bar is divided into as many as `parts`. They are equally wide
    /// on a logarithmic scale.
    pub fn finer_histogram(&self, from: u64, to: u64, parts: u64) -> Vec<Bin> {
        let mut bins = Vec::new();
        for Bin { mut from, to, .. } in self.histogram(from, to) {
            for later_parts in (0..parts).rev() {
                let end = (to as f64 / 2f64.powf(later_parts as f64 / parts as f64)) as u64;
                if from <= end {
                    bins.push(self.bin((std::mem::replace(&mut from, end + 1), end)));
                }
            }
        }
        bins
    }

    fn bin(&self, (from, to): (u64, u64)) -> Bin {
        Bin { from, to, documents: self.counts.iter().take(slot(to) + 1).skip(slot(from)).sum() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_list() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..100 {
            let length = |_| ((1u64 << random.u32(..24)) + random.u64(..3)) - 1;
            let mut all = Vec::from_iter((0..150).map(length));
            let mut lengths = Lengths::new(None);
            all.iter().for_each(|&length| lengths.add(length));
            all.sort();
            for (thousandths, index) in [(0, 0), (10, 1), (500, 74), (900, 134), (999, 149)] {
                let (found, exact) = (lengths.percentile(thousandths).unwrap(), all[index]);
                let slack = if exact > 1 << EXACT_BITS { exact >> (EXACT_BITS - 1) } else { 0 };
                assert!((exact..=exact + slack).contains(&found), "{found} for {exact}");
            }
            let bins = lengths.histogram(all[0], all[149]);
            assert_eq!(bins.iter().map(|bin| bin.documents).sum::<u64>(), 150);
            for Bin { from, to, documents } in bins {
                let inside = all.iter().filter(|length| (from..=to).contains(length));
                assert_eq!(inside.count() as u64, documents);
            }
        }
    }
}
