//! Reads the documents back from the shards of a finished job. Each shard's checksums are verified
//! before it is read.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::choices::{Dtype, Format};
use super::read::table::id_column::read_ids;
use super::write::layouts::MEGATRON_HEADER;
use super::write::manifest::{Description, Manifest, Shard};
use super::write::names::MANIFEST;
use crate::CoreBPE;
use crate::error::naming::Naming;
use crate::error::{Error, Result};

/// A long document in a flat shard is passed on this many ids at a time.
const PART_IDS: u64 = 1 << 16;

/// The shards that a folder's manifest lists.
pub struct Shards {
    folder: PathBuf,
    manifest: Manifest,
}

impl Shards {
    /// Reads the manifest.
    pub fn open(folder: &Path, naming: Naming) -> Result<Self> {
        if folder.join(MANIFEST).try_exists().is_ok_and(|exists| !exists) {
            let resume = naming.resume();
            let problem = format!(
                "there is no {MANIFEST} here; if the job was stopped, finish it with {resume}"
            );
            return Err(Error::BadRecord(problem).in_file(&Path::new(".").join(folder)));
        }
        Ok(Self { folder: folder.into(), manifest: Manifest::read(folder)? })
    }

    /// Keeps only the shard whose data file or index file has this name.
    pub fn keep_only(&mut self, name: &OsStr) -> Result<()> {
        self.manifest.shards.retain(|shard| shard.files().any(|file| name == &*file.path));
        if self.manifest.shards.is_empty() {
            let problem = "the manifest beside this file does not list it";
            return Err(Error::BadRecord(problem.into()).in_file(&self.folder.join(name)));
        }
        Ok(())
    }

    /// The name or path of the tokenizer, as it was given to the job.
    pub fn encoding(&self) -> Option<&str> {
        self.manifest.job.encoding.as_deref()
    }

    /// Whether `bpe` is the tokenizer that made these shards.
    pub fn are_made_by(&self, bpe: &CoreBPE) -> bool {
        let recorded = &self.manifest.job.fingerprint;
        // Chat templates change no id, and the first release did not read them.
        bpe.fingerprint().to_string() == *recorded
            || bpe.fingerprint_without_chat().to_string() == *recorded
    }

    /// Passes each document's ids to `visit`. A long document may come in several parts. The second
    /// argument is `true` for the last part.
    pub fn for_each_document(
        &self,
        mut visit: impl FnMut(&[u32], bool) -> Result<()>,
    ) -> Result<()> {
        let Manifest { job, shards, .. } = &self.manifest;
        shards.iter().try_for_each(|shard| read_shard(&self.folder, job, shard, &mut visit))
    }
}

/// Verifies the shard's checksums, and then reads it.
fn read_shard(
    folder: &Path,
    job: &Description,
    shard: &Shard,
    mut visit: impl FnMut(&[u32], bool) -> Result<()>,
) -> Result<()> {
    for file in shard.files() {
        if !file.is_intact(folder)? {
            let problem =
                "this file is missing, or is not what the manifest describes; copy it again";
            return Err(Error::BadRecord(problem.into()).in_file(&folder.join(&file.path)));
        }
    }
    let path = folder.join(&shard.file.path);
    let open = |path: &Path| File::open(path).map(BufReader::new);
    let mut read = || match (job.format, &shard.index) {
        (Format::Parquet, _) => read_ids(&path, |ids| visit(ids, true)),
        (Format::Jsonl, _) => open(&path)?.lines().try_for_each(|line| {
            #[derive(Deserialize)]
            struct Row {
                input_ids: Vec<u32>,
            }
            visit(
                &serde_json::from_str::<Row>(&line?).map_err(std::io::Error::from)?.input_ids,
                true,
            )
        }),
        (_, Some(index)) => {
            read_flat(open(&path)?, open(&folder.join(&index.path))?, job, shard, &mut visit)
        }
        (_, None) => Err(Error::BadRecord("the manifest names no index for it".into())),
    };
    read().map_err(|error| error.in_file(&path))
}

fn read_flat(
    mut data: BufReader<File>,
    mut index: BufReader<File>,
    job: &Description,
    shard: &Shard,
    visit: &mut impl FnMut(&[u32], bool) -> Result<()>,
) -> Result<()> {
    // After its header, Megatron's index lists each document's length. Our `.offsets` file has a
    // zero, and then the offset at which each document ends.
    let has_lengths = job.format == Format::Megatron;
    data.seek_relative(job.format.header_len() as i64)?;
    index.seek_relative(if has_lengths {
        MEGATRON_HEADER as i64
    } else {
        size_of::<u64>() as i64
    })?;
    let (mut done, mut bytes, mut ids) = (0u64, Vec::new(), Vec::new());
    for _ in 0..shard.documents {
        let mut number = [0; 8];
        index.read_exact(
            &mut number[..if has_lengths { size_of::<i32>() } else { size_of::<u64>() }],
        )?;
        let end = u64::from_le_bytes(number).saturating_add(if has_lengths { done } else { 0 });
        loop {
            let len = end.saturating_sub(done).min(PART_IDS);
            bytes.resize((len * job.dtype.bytes()) as usize, 0);
            data.read_exact(&mut bytes)?;
            ids.clear();
            match job.dtype {
                Dtype::Uint16 => ids.extend(
                    bytes.as_chunks().0.iter().map(|&id| u32::from(u16::from_le_bytes(id))),
                ),
                _ => ids.extend(bytes.as_chunks().0.iter().map(|&id| u32::from_le_bytes(id))),
            }
            done += len;
            visit(&ids, done >= end)?;
            if done >= end {
                break;
            }
        }
    }
    Ok(())
}
