//! All the shards of a folder, as one list of documents and one run of ids.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flat::FlatShard;
use crate::corpus::write::manifest::Manifest;
use crate::error::{Error, Result, refused};
use crate::sys::memory;

/// Linux allows a process about 65,000 mappings. So only this many shards stay mapped.
const MOST_MAPPED: usize = 4096;

/// The shards that a job wrote in the format `bin`, `npy`, `llmc` or `megatron`, mapped into memory.
/// Cloning is cheap. The files must not be edited in place while they are open.
///
/// Ids come as any type that can hold a `u32`, such as the `i64` that tensors need.
///
/// ```
/// use corebpe::corpus::Shards;
///
/// # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/v1/shards");
/// let shards = Shards::open(folder)?;
/// let first: Vec<u32> = shards.get(0)?;
///
/// let (rank, world_size) = (0, 2);
/// for window in shards.windows(4)?.shuffled(7).for_rank(rank, world_size)?.iter() {
///     let ids: Vec<i64> = window?;
///     let (inputs, targets) = (&ids[..3], &ids[1..]);
/// }
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone)]
pub struct Shards(Arc<Inner>);

struct Inner {
    folder: PathBuf,
    shards: Vec<FlatShard>,
    /// How many documents come before each shard, and then their total.
    documents_before: Vec<u64>,
    /// The same for tokens.
    tokens_before: Vec<u64>,
}

impl Shards {
    /// Opens the output folder of a finished job. It checks the size of each file, but no checksum.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder.as_ref(), MOST_MAPPED)
    }

    fn open_with(folder: &Path, most_mapped: usize) -> Result<Self> {
        let folder =
            std::path::absolute(folder).map_err(|cause| Error::Io(cause).in_file(folder))?;
        let Manifest { job, shards, .. } = Manifest::of_finished(&folder, "resume it")?;
        if !job.format.is_flat() {
            let problem = format!(
                "{} shards cannot be mapped; load them with datasets, or write the format bin",
                job.format
            );
            return Err(Error::Unsupported(problem).in_file(&folder));
        }
        let open = |(index, shard)| FlatShard::open(&folder, &job, shard, index < most_mapped);
        let shards = shards.iter().enumerate().map(open).collect::<Result<Vec<_>>>()?;
        let documents_before = running_totals(shards.iter().map(|shard| shard.documents));
        let tokens_before = running_totals(shards.iter().map(|shard| shard.tokens));
        Ok(Self(Arc::new(Inner { folder, shards, documents_before, tokens_before })))
    }

    /// The folder, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.0.folder
    }

    /// The number of documents.
    pub fn len(&self) -> u64 {
        self.0.documents_before[self.0.shards.len()]
    }

    /// Whether there are no documents.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of ids in all documents.
    pub fn tokens(&self) -> u64 {
        self.0.tokens_before[self.0.shards.len()]
    }

    /// The ids of one document.
    pub fn get<T: From<u32>>(&self, index: u64) -> Result<Vec<T>> {
        if index >= self.len() {
            return Err(refused(format!("there is no document {index}; there are {}", self.len())));
        }
        let Inner { shards, documents_before, tokens_before, .. } = &*self.0;
        let at = shard_with(index, documents_before);
        let Range { start, end } = shards[at].document(index - documents_before[at])?;
        self.read(tokens_before[at] + start..tokens_before[at] + end)
    }

    /// A range of all the ids, which must exist.
    pub(super) fn read<T: From<u32>>(&self, mut range: Range<u64>) -> Result<Vec<T>> {
        let Inner { shards, tokens_before, .. } = &*self.0;
        let mut ids = memory::with_capacity((range.end - range.start) as usize)?;
        while !range.is_empty() {
            let at = shard_with(range.start, tokens_before);
            let (before, end) = (tokens_before[at], range.end.min(tokens_before[at + 1]));
            shards[at].read(range.start - before..end - before, &mut ids)?;
            range.start = end;
        }
        Ok(ids)
    }
}

impl fmt::Debug for Shards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shards").field(&self.path()).finish()
    }
}

fn running_totals(counts: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut totals = vec![0u64];
    counts.for_each(|count| totals.push(totals[totals.len() - 1].saturating_add(count)));
    totals
}

fn shard_with(index: u64, counts_before: &[u64]) -> usize {
    counts_before.partition_point(|&before| before <= index) - 1
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_shard_that_does_not_stay_mapped_reads_the_same_and_notices_a_new_file() {
        let (folder, name) = (tempfile::tempdir().unwrap(), "shard-000000-000000.bin");
        for entry in fs::read_dir("tests/data/v1/shards").unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
        let [kept, unkept] = [1, 0].map(|most| Shards::open_with(folder.path(), most).unwrap());
        let second: Vec<u32> = kept.get(1).unwrap();
        assert_eq!(unkept.get::<u32>(1).unwrap(), second);

        fs::remove_file(folder.path().join(name)).unwrap();
        let file = fs::File::create(folder.path().join(name)).unwrap();
        file.set_len(2 * kept.tokens()).and(file.set_modified(std::time::UNIX_EPOCH)).unwrap();
        assert_eq!(kept.get::<u32>(1).unwrap(), second);
        assert!(unkept.get::<u32>(1).unwrap_err().to_string().contains("has changed"));
    }
}
