//! Counts the conversations that did not become exactly one whole row.

use std::ops::AddAssign;

/// How many conversations did not become exactly one whole row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "corpus", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Changes {
    /// Those that lost tokens to the limit on length.
    pub cut: u64,
    /// Those that became several rows.
    pub split: u64,
    /// Those that the options said to leave out.
    pub dropped: u64,
}

impl AddAssign for Changes {
    fn add_assign(&mut self, other: Self) {
        self.cut += other.cut;
        self.split += other.split;
        self.dropped += other.dropped;
    }
}
