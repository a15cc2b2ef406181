//! The output folder, and who may do what in it.
//!
//! While a job is unfinished, a hidden folder holds its description, its receipts, and two kinds of
//! lock, which the system lets go of if a process dies. Every process shares the job's lock, and
//! needs it to itself to start the job or to clear it away. Each rank also has a lock of its own.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checked::writing;
use super::manifest::{self, Description, Manifest};
use super::receipts::{Name, Receipts};
use crate::atomic_file;
use crate::corpus::{Existing, Job, Output};
use crate::error::{Error, Result};

const STATE: &str = ".corebpe";

/// What the shards of an unfinished job were made from, and by.
#[derive(Serialize, Deserialize)]
struct Started {
    job: Description,
    /// As [`Description::inputs_sha256`], but with the time at which each input was changed.
    inputs_sha256: String,
    /// Another version might divide the work otherwise.
    corebpe: String,
}

pub(super) struct Folder {
    pub path: PathBuf,
    pub state: PathBuf,
    /// This rank's temporary files.
    pub scratch: PathBuf,
    job_lock: File,
    rank_lock: Option<File>,
}

/// Whether a job would give a file this name.
pub(crate) fn is_output_name(name: &OsStr) -> bool {
    let numbers = name.to_str().and_then(|name| name.strip_prefix(Name::PREFIX)?.split('.').next());
    let is_number = |digits: &str| digits.len() >= 6 && digits.bytes().all(|b| b.is_ascii_digit());
    name == manifest::NAME
        || numbers
            .and_then(|both| both.split_once('-'))
            .is_some_and(|(a, b)| is_number(a) && is_number(b))
}

/// Whether the lock could be had. Where the file system has no locks, it always can.
fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

fn open_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// The files in `folder` that a job wrote.
fn outputs(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| path.file_name().is_some_and(is_output_name)).collect())
}

impl Folder {
    /// Starts the job in its folder, or joins it there.
    pub fn claim(job: &Job, output: &Output, description: &Description) -> Result<Self> {
        let started = Started {
            job: description.clone(),
            inputs_sha256: manifest::sum_of_inputs(job, true),
            corebpe: env!("CARGO_PKG_VERSION").into(),
        };
        let (mut folder, is_alone) = writing(&output.folder, Self::lock(output))?;
        match folder.enter(job, output, &started, is_alone) {
            Ok(None) => Ok(folder),
            Ok(Some(conflict)) => Err(Error::Conflict(conflict).in_file(&output.folder)),
            Err(cause) => writing(&output.folder, Err(cause)),
        }
    }

    /// Takes the job's lock: for this process alone if it can be, and otherwise shared.
    fn lock(output: &Output) -> io::Result<(Self, bool)> {
        let (path, state) = (output.folder.clone(), output.folder.join(STATE));
        let scratch = state.join(format!("rank-{}-of-{}", output.rank, output.world_size));
        let mut failure = io::ErrorKind::NotFound.into();
        // The last process of a finished job may be removing all this just now.
        for _ in 0..100 {
            match fs::create_dir_all(&state).and_then(|()| open_lock(&state.join("lock"))) {
                Ok(job_lock) => {
                    let is_alone = try_lock(&job_lock);
                    if (is_alone || job_lock.lock_shared().is_ok()) && state.join("lock").exists() {
                        return Ok((
                            Self { path, state, scratch, job_lock, rank_lock: None },
                            is_alone,
                        ));
                    }
                }
                Err(cause) => failure = cause,
            }
        }
        Err(failure)
    }

    /// Returns what stands in the way, if anything does.
    fn enter(
        &mut self,
        job: &Job,
        output: &Output,
        started: &Started,
        is_alone: bool,
    ) -> io::Result<Option<String>> {
        const IN_USE: &str = "another run is writing here; wait for it, or choose another folder";
        let is_shared = output.world_size > 1;
        let may_go_on = is_shared || output.existing == Existing::Resume;
        if !is_alone && !is_shared {
            return Ok(Some(IN_USE.into()));
        }
        if output.existing == Existing::Overwrite {
            self.remove_outputs()?;
        }
        if self.has_manifest() {
            return Ok(match Manifest::read(&self.path) {
                Ok(manifest) if may_go_on => manifest.conflict(job, &started.job, &self.path),
                _ => Some(
                    "this folder has a manifest already; choose another, or pass --overwrite"
                        .into(),
                ),
            });
        }

        let record = self.state.join("job.json");
        let is_fresh =
            is_alone && outputs(&self.path)?.is_empty() && !(is_shared && self.has_receipts()?);
        if is_fresh {
            if !is_shared {
                self.remove_outputs()?;
            }
            atomic_file::write(&record, &serde_json::to_vec(started)?)?;
        } else if !may_go_on {
            return Ok(Some(
                "this folder has the shards of an unfinished job; pass --resume to \
                            finish it, or --overwrite to start again"
                    .into(),
            ));
        }
        if is_alone {
            // Where there are no locks, there is none to share.
            drop(self.job_lock.unlock().and_then(|()| self.job_lock.lock_shared()));
        }
        let mut earlier =
            fs::read(&record).ok().and_then(|json| serde_json::from_slice::<Started>(&json).ok());
        if let Some(earlier) = earlier.as_mut().filter(|_| is_alone) {
            earlier.job.let_skip_as(&started.job);
        }
        let change = match earlier {
            None if self.has_manifest() => return Ok(None),
            None => Some("the shards here have no record of their job".into()),
            Some(earlier) if earlier.corebpe != started.corebpe => {
                Some(format!("corebpe {} started the job here", earlier.corebpe))
            }
            Some(earlier) => earlier.job.change(&started.job, job, &record).or_else(|| {
                (earlier.inputs_sha256 != started.inputs_sha256)
                    .then(|| manifest::changed_input(job, &record))
            }),
        };
        if let Some(change) = change {
            return Ok(Some(manifest::cannot_go_on(&change)));
        }

        if is_alone && !is_fresh {
            atomic_file::write(&record, &serde_json::to_vec(started)?)?;
        }

        let rank_lock = open_lock(&self.scratch.with_extension("lock"))?;
        if !try_lock(&rank_lock) {
            return Ok(Some(IN_USE.into()));
        }
        self.rank_lock = Some(rank_lock);
        drop(fs::remove_dir_all(&self.scratch));
        fs::create_dir_all(&self.scratch).map(|()| None)
    }

    /// The files that receipts and their skips are in.
    fn receipt_files(&self) -> io::Result<Vec<PathBuf>> {
        outputs(&self.state)
    }

    fn has_receipts(&self) -> io::Result<bool> {
        Ok(!self.receipt_files()?.is_empty())
    }

    /// The manifest goes first, so that a crash meanwhile leaves nothing that looks finished.
    fn remove_outputs(&self) -> io::Result<()> {
        if self.has_manifest() {
            fs::remove_file(self.path.join(manifest::NAME))?;
        }
        self.receipt_files()?.iter().chain(&outputs(&self.path)?).try_for_each(fs::remove_file)
    }

    pub fn has_manifest(&self) -> bool {
        self.path.join(manifest::NAME).exists()
    }

    pub fn receipts(&self) -> Receipts<'_> {
        Receipts(self)
    }

    /// A shard's path, without an ending.
    pub fn stem(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }
}

/// The last process to leave a finished job clears its state away.
impl Drop for Folder {
    fn drop(&mut self) {
        self.rank_lock = None;
        drop(self.job_lock.unlock());
        if self.has_manifest() && try_lock(&self.job_lock) && self.has_manifest() {
            drop(fs::remove_dir_all(&self.state));
        }
    }
}
