//! `manifest.json`, which says that a job is finished, and what it made. `docs/formats.md` has it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::checked::{Checked, Stored, hexadecimal, writing};
use super::folder::Folder;
use crate::corpus::{Dtype, Format, Job, Output};
use crate::error::{Error, Result};

pub(crate) const NAME: &str = "manifest.json";
const VERSION: u32 = 1;

/// All that decides a job's output.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    version: u32,
    pub format: Format,
    pub dtype: Dtype,
    pub encoding: Option<String>,
    pub fingerprint: String,
    /// By the names of their flags, with `bos` and `eos` as lists of ids.
    options: Value,
    /// A sum of each input's path and size.
    inputs_sha256: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Shard {
    #[serde(flatten)]
    pub file: Stored,
    pub documents: u64,
    pub tokens: u64,
    /// The file that says where each document starts, if the shard itself does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Stored>,
}

impl Shard {
    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        [&self.file].into_iter().chain(&self.index)
    }
}

pub(crate) struct Manifest {
    pub job: Description,
    pub shards: Vec<Shard>,
}

pub(super) fn sum_of_inputs(job: &Job, with_times: bool) -> String {
    let mut sum = Sha256::new();
    for input in &job.inputs {
        let modified = input.modified.filter(|_| with_times);
        let nanoseconds = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        sum.update(input.path.as_os_str().as_encoded_bytes());
        sum.update([0]);
        sum.update(input.bytes.unwrap_or(0).to_le_bytes());
        sum.update(nanoseconds.unwrap_or_default().as_nanos().to_le_bytes());
    }
    hexadecimal(sum)
}

/// The first input that was changed after the file `record` was written.
fn newer_input<'a>(job: &'a Job, record: &Path) -> Option<&'a Path> {
    let written = fs::metadata(record).and_then(|found| found.modified()).ok()?;
    job.inputs.iter().find(|input| input.modified > Some(written)).map(|input| input.name())
}

pub(super) fn changed_input(job: &Job, record: &Path) -> String {
    match newer_input(job, record) {
        Some(path) => format!("the input {} has changed", path.display()),
        None => "the inputs have changed: their paths, order, sizes or times".into(),
    }
}

pub(super) fn cannot_go_on(change: &str) -> String {
    format!("the job here cannot be resumed, as {change}; run it as before, or pass --overwrite")
}

impl Description {
    pub(super) fn new(job: &Job, output: &Output, dtype: Dtype) -> Self {
        let mut options = serde_json::json!(job.options);
        let [bos, eos] = job.markers.clone();
        options["bos"] = bos.into();
        options["eos"] = eos.into();
        options["shard_tokens"] = output.shard_tokens.into();
        Self {
            version: VERSION,
            format: output.format,
            dtype,
            encoding: output.encoding.clone(),
            fingerprint: job.bpe.fingerprint().to_string(),
            options,
            inputs_sha256: sum_of_inputs(job, false),
        }
    }

    /// Until its first bad record, a job that stops at one has written what one that skips would.
    /// So it may go on as that.
    pub(super) fn let_skip_as(&mut self, now: &Self) {
        if self.options["on_error"] == "stop" {
            self.options["on_error"] = now.options["on_error"].clone();
        }
    }

    /// How `now`, which describes `job`, differs from this, which is in the file `record`.
    pub(super) fn change(&self, now: &Self, job: &Job, record: &Path) -> Option<String> {
        let flags = |job: &Self| {
            let mut flags = job.options.as_object().cloned().unwrap_or_default();
            flags.insert("format".into(), job.format.to_string().into());
            flags.insert("dtype".into(), job.dtype.to_string().into());
            flags
        };
        let (before, after) = (flags(self), flags(now));
        if self.fingerprint != now.fingerprint {
            Some("the tokenizer has changed".into())
        } else if let Some((name, was)) =
            before.iter().find(|(name, was)| after.get(*name) != Some(was))
        {
            Some(format!("--{} has changed from {was}", name.replace('_', "-")))
        } else {
            (self.inputs_sha256 != now.inputs_sha256).then(|| changed_input(job, record))
        }
    }
}

impl Manifest {
    /// The lists of inputs and skips, which may be very long, are passed over.
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            version: u32,
        }
        #[derive(Deserialize)]
        struct Shards {
            shards: Vec<Shard>,
        }
        fn part<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
            serde_json::from_reader(BufReader::new(File::open(path)?)).map_err(|cause| {
                Error::BadRecord(format!(
                    "this is not a whole corebpe manifest: {cause}; copy it again"
                ))
            })
        }
        let path = &folder.join(NAME);
        let read = || match part::<Version>(path)?.version {
            VERSION => Ok(Self { job: part(path)?, shards: part::<Shards>(path)?.shards }),
            version => Err(Error::Unsupported(format!(
                "the manifest has version {version}, and this corebpe reads up to {VERSION}; upgrade it"
            ))),
        };
        read().map_err(|error| error.in_file(path))
    }

    /// Why this is not the finished work of `job`, if it is not.
    pub(super) fn conflict(&self, job: &Job, now: &Description, folder: &Path) -> Option<String> {
        let record = &folder.join(NAME);
        let lost = self.shards.iter().flat_map(Shard::files).find(|file| !file.is_there(folder));
        (self.job.change(now, job, record))
            .or_else(|| newer_input(job, record).map(|_| changed_input(job, record)))
            .map(|change| cannot_go_on(&change))
            .or_else(|| {
                lost.map(|file| {
                    format!(
                        "the job here finished, but {} has since been lost; pass --overwrite",
                        file.path
                    )
                })
            })
    }
}

/// Writes the manifest if all `units` are finished. Any rank writes the same bytes.
pub(super) fn write_if_finished(
    job: &Job,
    description: &Description,
    units: usize,
    folder: &Folder,
) -> Result<()> {
    let receipts = folder.receipts();
    if !(0..units).rev().all(|unit| receipts.is_finished(unit)) {
        return Ok(());
    }
    let all = || (0..units).flat_map(|unit| receipts.of_unit(unit));
    let shards = || all().filter_map(|(_, receipt)| receipt.shard);
    if let Some(lost) =
        shards().find(|shard| !shard.files().all(|file| file.is_there(&folder.path)))
    {
        let problem =
            "this shard has been lost; run its rank again, or the whole job with --resume";
        return Err(Error::Conflict(problem.into()).in_file(&folder.path.join(lost.file.path)));
    }

    let write = || {
        let mut out = Checked::create(&folder.scratch, folder.path.join(NAME), 0)?;
        let head = serde_json::to_string_pretty(description)?;
        writeln!(out, "{},", head.trim_end_matches('}').trim_end())?;
        writeln!(out, "  \"documents\": {},", shards().map(|shard| shard.documents).sum::<u64>())?;
        writeln!(out, "  \"tokens\": {},", shards().map(|shard| shard.tokens).sum::<u64>())?;
        write_list(&mut out, "shards", shards().map(|shard| Ok(serde_json::to_string(&shard)?)))?;
        out.write_all(b",\n")?;
        write_list(&mut out, "inputs", job.inputs.iter().map(|input| {
            Ok(serde_json::json!({"path": input.path.to_string_lossy(), "bytes": input.bytes}).to_string())
        }))?;
        out.write_all(b",\n")?;
        let skips = all().filter(|(_, receipt)| receipt.has_skips).flat_map(|(name, _)| {
            let (lines, failure) = match File::open(receipts.skips_path(name)) {
                Ok(file) => (Some(BufReader::new(file).lines()), None),
                Err(cause) => (None, Some(Err(cause))),
            };
            lines.into_iter().flatten().chain(failure)
        });
        write_list(&mut out, "skipped", skips)?;
        out.write_all(b"\n}\n")?;
        // Without locks, another rank may have finished, and cleared the receipts away meanwhile.
        if folder.has_manifest() { Ok(()) } else { out.commit().map(drop) }
    };
    writing(&folder.path, write())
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
