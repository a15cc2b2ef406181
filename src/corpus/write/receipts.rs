//! What an unfinished job has done. A receipt is written after its shard, so it never lies.

use std::fmt;
use std::fs;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::manifest::Shard;
use crate::atomic_file;
use crate::corpus::plan::{Place, Unit};

/// A shard's name. Names sort in the order of the documents.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub unit: usize,
    pub shard: usize,
}

impl Name {
    pub const PREFIX: &str = "shard-";
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:06}-{:06}", Self::PREFIX, self.unit, self.shard)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub shard: Option<Shard>,
    pub has_skips: bool,
    /// The end of its last record.
    pub end: Option<Place>,
    /// Whether its unit is finished.
    pub is_last: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Receipts<'a>(pub &'a Folder);

impl Receipts<'_> {
    fn path(self, name: Name) -> PathBuf {
        self.0.state.join(format!("{name}.receipt"))
    }

    /// The file of the records that were skipped along with a shard, one JSON object a line.
    pub fn skips_path(self, name: Name) -> PathBuf {
        self.path(name).with_extension("skips")
    }

    pub fn write(self, name: Name, receipt: &Receipt) -> io::Result<()> {
        atomic_file::write(&self.path(name), &serde_json::to_vec(receipt)?)
    }

    /// A unit's receipts in order, as far as they go.
    pub fn of_unit(self, unit: usize) -> impl Iterator<Item = (Name, Receipt)> {
        let mut is_finished = false;
        (0..).map_while(move |shard| {
            let name = Some(Name { unit, shard }).filter(|_| !is_finished)?;
            let receipt: Receipt = serde_json::from_slice(&fs::read(self.path(name)).ok()?).ok()?;
            is_finished = receipt.is_last;
            Some((name, receipt))
        })
    }

    pub fn is_finished(self, unit: usize) -> bool {
        self.of_unit(unit).any(|(_, receipt)| receipt.is_last)
    }

    /// What is left of `unit`, and the number of its next shard. A shard that has since been lost or
    /// damaged is made again, with those after it.
    pub fn resume(self, unit: &Unit) -> Option<(Unit, usize)> {
        let (mut left, mut next) = (unit.clone(), 0);
        for (name, receipt) in self.of_unit(unit.index) {
            let mut files = receipt.shard.iter().flat_map(Shard::files);
            if !files.all(|file| file.is_intact(&self.0.path)) {
                // Until then, the unit must not look finished to another rank.
                drop(fs::remove_file(self.path(name)));
                break;
            }
            if receipt.is_last {
                return None;
            }
            (left.done, next) = (receipt.end, name.shard + 1);
        }
        Some((left, next))
    }
}
