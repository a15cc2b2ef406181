//! Turns the receipts of a job whose units are all done into its manifest.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use super::checked::{Checked, writing};
use super::folder::Folder;
use super::manifest::{ListedInput, Shard};
use super::names::{self, MANIFEST, Name};
use super::receipts::Receipt;
use crate::corpus::{Job, Skip};
use crate::error::{Error, Result};

/// Writes the manifest if all `units` are finished. Any rank writes the same bytes.
pub(super) fn write_if_finished(job: &Job, units: usize, folder: &Folder) -> Result<()> {
    let Some(receipts) = writing(&folder.path, folder.receipts.of_finished(units))? else {
        return Ok(());
    };
    job.check_inputs()?;
    check_that_there_are_documents(&receipts, folder)?;
    // Listing the folder makes an NFS client see the shards of other machines.
    writing(&folder.path, names::shards_in(&folder.path))?;
    let shards = receipts.iter().filter_map(|(_, receipt)| receipt.shard.as_ref());
    for file in shards.flat_map(Shard::files) {
        if !file.is_there(&folder.path)? {
            let problem =
                "this shard has been lost; run its rank again, or the whole job with --resume";
            return Err(Error::Conflict(problem.into()).in_file(&folder.path.join(&file.path)));
        }
    }
    let manifest = writing(&folder.path, write(job, &receipts, folder))?;
    // Without locks, another rank may have finished meanwhile.
    if folder.is_finished()? { Ok(()) } else { writing(&folder.path, manifest.commit().map(drop)) }
}

fn check_that_there_are_documents(receipts: &[(Name, Receipt)], folder: &Folder) -> Result<()> {
    if !receipts.iter().any(|(_, receipt)| receipt.has_documents)
        && let Some(first) = skips(receipts, folder).next()
    {
        #[derive(Deserialize)]
        struct Entry {
            path: std::path::PathBuf,
            line: u64,
            cause: String,
        }
        let Entry { path, line, cause } = serde_json::from_str(&first?).map_err(io::Error::from)?;
        // Nothing is worth resuming, so the next job may start afresh.
        writing(&folder.path, folder.receipts.remove_own())?;
        return Err(Skip { path, line, cause }.as_only_result());
    }
    if folder.has_earlier_work() {
        Err(nothing_to_replace_it().in_file(&folder.path))
    } else {
        Ok(())
    }
}

pub(super) fn nothing_to_replace_it() -> Error {
    let problem = "the inputs give no shard, so the earlier job's output is kept; check the inputs";
    Error::BadRecord(problem.into())
}

fn write(job: &Job, receipts: &[(Name, Receipt)], folder: &Folder) -> io::Result<Checked> {
    let shards = || receipts.iter().filter_map(|(_, receipt)| receipt.shard.as_ref());
    let mut out = Checked::create(&folder.scratch, folder.path.join(MANIFEST), 0)?;
    let head = serde_json::to_string_pretty(&folder.started.job)?;
    writeln!(out, "{},", head.trim_end_matches('}').trim_end())?;
    writeln!(out, "  \"documents\": {},", shards().map(|shard| shard.documents).sum::<u64>())?;
    writeln!(out, "  \"tokens\": {},", shards().map(|shard| shard.tokens).sum::<u64>())?;
    write_list(&mut out, "shards", shards().map(as_json))?;
    out.write_all(b",\n")?;
    write_list(&mut out, "inputs", inputs(job, receipts).map(as_json))?;
    out.write_all(b",\n")?;
    write_list(&mut out, "skipped", skips(receipts, folder))?;
    out.write_all(b"\n}\n")?;
    Ok(out)
}

fn as_json(item: impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(&item)?)
}

/// Each input, with the sum of the whole file put together from those of its parts.
fn inputs(job: &Job, receipts: &[(Name, Receipt)]) -> impl Iterator<Item = ListedInput> {
    let mut parts = receipts.iter().flat_map(|(_, receipt)| &receipt.sums).peekable();
    job.inputs.iter().enumerate().map(move |(index, input)| {
        let (mut sum, mut summed) = (Hasher::new(), 0);
        while let Some(part) = parts.next_if(|part| part.input == index) {
            sum.combine(&Hasher::new_with_initial_len(part.crc32, part.bytes));
            summed += part.bytes;
        }
        let crc32 = (Some(summed) == input.bytes).then(|| sum.finalize());
        ListedInput { bytes: input.bytes, crc32, path: input.path.to_string_lossy().into() }
    })
}

/// Each skipped record, as JSON.
fn skips(
    receipts: &[(Name, Receipt)],
    folder: &Folder,
) -> impl Iterator<Item = io::Result<String>> {
    receipts.iter().filter(|(_, receipt)| receipt.has_skips).flat_map(|&(name, _)| {
        let (lines, failure) = match File::open(folder.receipts.skips_path(name)) {
            Ok(file) => (Some(BufReader::new(file).lines()), None),
            Err(cause) => (None, Some(Err(cause))),
        };
        lines.into_iter().flatten().chain(failure)
    })
}

/// Writes a list as its items come, one a line, since it may be too long to hold.
fn write_list(
    out: &mut impl Write,
    key: &str,
    items: impl Iterator<Item = io::Result<String>>,
) -> io::Result<()> {
    write!(out, "  \"{key}\": [")?;
    let mut separator = "";
    for item in items {
        write!(out, "{}\n    {}", std::mem::replace(&mut separator, ","), item?)?;
    }
    out.write_all(if separator.is_empty() { b"]" } else { b"\n  ]" })
}
