//! The documents of a finished shard.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use super::manifest::{Description, Shard};
use super::shard::MEGATRON_HEADER;
use crate::corpus::{Dtype, Format};
use crate::error::{Error, Result};

/// A long document is passed on this many ids at a time.
const PART: u64 = 1 << 16;

/// Checks the shard's sums, and passes each document to `visit`: in parts, and `true` with the last.
pub(crate) fn for_each_document(
    (folder, job, shard): (&Path, &Description, &Shard),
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
        (Format::Parquet, _) => crate::corpus::parquet::read_ids(&path, |ids| visit(ids, true)),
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
            read_flat(open(&path)?, open(&folder.join(&index.path))?, (job, shard), &mut visit)
        }
        (_, None) => Err(Error::BadRecord("the manifest names no index for it".into())),
    };
    read().map_err(|error| error.in_file(&path))
}

fn read_flat(
    mut data: BufReader<File>,
    mut index: BufReader<File>,
    (job, shard): (&Description, &Shard),
    visit: &mut impl FnMut(&[u32], bool) -> Result<()>,
) -> Result<()> {
    // Megatron's index starts with each document's length; ours has where each ends.
    let has_lengths = job.format == Format::Megatron;
    data.seek_relative(job.format.header_len() as i64)?;
    index.seek_relative(if has_lengths { MEGATRON_HEADER as i64 } else { 8 })?;
    let (mut done, mut bytes, mut ids) = (0u64, Vec::new(), Vec::new());
    for _ in 0..shard.documents {
        let mut number = [0; 8];
        index.read_exact(&mut number[..if has_lengths { 4 } else { 8 }])?;
        let end = u64::from_le_bytes(number).saturating_add(if has_lengths { done } else { 0 });
        loop {
            let len = end.saturating_sub(done).min(PART);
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
