//! Receipts record the progress of an unfinished job, with one small file for each finished shard.
//!
//! A receipt is written only after its shard is in place, so it never describes unfinished work.
//! Its file name contains the job's id, so a job never mistakes another job's receipts for its own,
//! even on a file system without locks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::manifest::Shard;
use super::summed_file::Stored;
use crate::chat::Changes;
use crate::chat::read::columns::NamedSet;
use crate::corpus::names::{Name, folder_of};
use crate::corpus::plan::{RecordEnd, Unit};
use crate::corpus::read::PartSum;
use crate::corpus::split::Split;
use crate::error::Result;
use crate::sys::atomic_file;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The shard of each split.
    pub shards: [Option<Shard>; 2],
    /// Whether the receipt covers any document. This can be true without a shard, because empty
    /// documents alone make no shard in a flat format.
    pub has_documents: bool,
    pub has_skips: bool,
    /// What became of the conversations of each split. Those that were dropped count for training.
    pub changes: [Changes; 2],
    /// The fields that the user named, and that some record of this unit had.
    pub named_fields: NamedSet,
    /// The position in the inputs at which its last record ends.
    pub end: Option<RecordEnd>,
    /// Whether this is the unit's last receipt. If so, `sums` has a checksum for each part of the
    /// unit that comes from a regular file.
    pub is_last: bool,
    pub sums: Vec<PartSum>,
}

impl Receipt {
    /// Each file of its shards, with the folder that it lies in if the output is `folder`.
    pub fn files(&self, folder: &Path) -> impl Iterator<Item = (&Stored, PathBuf)> {
        self.shards.iter().zip(Split::BOTH).flat_map(move |(shard, split)| {
            shard.iter().flat_map(Shard::files).map(move |file| (file, folder_of(split, folder)))
        })
    }
}

/// The work that remains in a unit.
#[derive(Clone)]
pub(super) struct Remainder {
    pub unit: Unit,
    pub next_shard: usize,
}

pub(super) struct Receipts {
    state: PathBuf,
    job_id: String,
}

impl Receipts {
    pub fn new(state: &Path, job_id: String) -> Self {
        Self { state: state.into(), job_id }
    }

    fn path(&self, name: Name) -> PathBuf {
        self.state.join(format!("{name}.{}.receipt", self.job_id))
    }

    /// The path of the file that lists the records skipped while this shard was written, as JSON
    /// Lines.
    pub fn skips_path(&self, name: Name) -> PathBuf {
        self.path(name).with_extension("skips")
    }

    pub fn write(&self, name: Name, receipt: &Receipt) -> io::Result<()> {
        atomic_file::write(&self.path(name), &serde_json::to_vec(receipt)?)
    }

    fn read(&self, name: Name) -> io::Result<Receipt> {
        Ok(serde_json::from_slice(&fs::read(self.path(name))?)?)
    }

    /// Lists receipt and skip files. `is_wanted` gets the part of each file name after the shard's
    /// name, such as `ID.receipt`.
    fn files(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<(Name, PathBuf)>> {
        let mut files = Vec::new();
        for entry in self.state.read_dir()? {
            let entry = entry?;
            if let Some((name, rest)) = Name::parse(&entry.file_name())
                && is_wanted(rest)
            {
                files.push((name, entry.path()));
            }
        }
        Ok(files)
    }

    /// The shards that have a receipt from this job. This lists the folder instead of looking up
    /// each name. An NFS client may cache a missing name for a minute, but a listing makes it ask
    /// the server again.
    pub fn list(&self) -> io::Result<BTreeSet<Name>> {
        let files = self.files(|rest| rest.strip_suffix(".receipt") == Some(&self.job_id))?;
        Ok(files.into_iter().map(|(name, _)| name).collect())
    }

    /// Whether there is any receipt or skip file, from this job or another.
    pub fn has_any(&self) -> io::Result<bool> {
        Ok(!self.files(|_| true)?.is_empty())
    }

    pub fn remove_own(&self) -> io::Result<()> {
        self.remove(|rest| rest.starts_with(&self.job_id))
    }

    pub fn remove_others(&self) -> io::Result<()> {
        self.remove(|rest| !rest.starts_with(&self.job_id))
    }

    fn remove(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        self.files(is_wanted)?.iter().try_for_each(|(_, path)| fs::remove_file(path))
    }

    /// The receipts of the first `units` units in order, if all of them are finished.
    pub fn of_finished(&self, units: usize) -> io::Result<Option<Vec<(Name, Receipt)>>> {
        let (listed, mut receipts) = (self.list()?, Vec::new());
        if !(0..units).all(|unit| listed.contains(&Name { unit, shard: 0 })) {
            return Ok(None);
        }
        let mut name = Name { unit: 0, shard: 0 };
        while name.unit < units {
            let receipt = match self.read(name) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
                read => read?,
            };
            let next = match receipt.is_last {
                true => Name { unit: name.unit + 1, shard: 0 },
                false => Name { shard: name.shard + 1, ..name },
            };
            receipts.push((std::mem::replace(&mut name, next), receipt));
        }
        Ok(Some(receipts))
    }

    /// Returns the work that remains in `unit`, given the `listed` receipts, or `None` if the unit
    /// is finished. If a shard in `folder` has been lost or damaged, that shard and the unit's
    /// later shards are removed, so that they are written again.
    pub fn resume(
        &self,
        unit: &Unit,
        listed: &BTreeSet<Name>,
        folder: &Path,
    ) -> Result<Option<Remainder>> {
        let mut left = Remainder { unit: unit.clone(), next_shard: 0 };
        let name = |shard| Name { unit: unit.index, shard };
        while listed.contains(&name(left.next_shard)) {
            let Some(receipt) = self.read_if_intact(name(left.next_shard), folder)? else { break };
            if receipt.is_last {
                return Ok(None);
            }
            (left.unit.done, left.next_shard) = (receipt.end, left.next_shard + 1);
        }
        // Remove the last receipt first, so that the unit never looks finished to another rank.
        for &stale in listed.range(name(left.next_shard)..name(usize::MAX)).rev() {
            let receipt = self.read(stale).unwrap_or_default();
            fs::remove_file(self.path(stale))?;
            for (file, folder) in receipt.files(folder) {
                // Errors are ignored, because this may be the file that was lost.
                drop(fs::remove_file(folder.join(&file.path)));
            }
        }
        Ok(Some(left))
    }

    fn read_if_intact(&self, name: Name, folder: &Path) -> Result<Option<Receipt>> {
        let Ok(receipt) = serde_json::from_slice::<Receipt>(&fs::read(self.path(name))?) else {
            return Ok(None);
        };
        for (file, folder) in receipt.files(folder) {
            if !file.is_intact(&folder)? {
                return Ok(None);
            }
        }
        Ok((!receipt.has_skips || self.skips_path(name).try_exists()?).then_some(receipt))
    }
}
