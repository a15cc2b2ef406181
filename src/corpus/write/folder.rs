//! The output folder, and the rules for which process may change it.
//!
//! While a job is unfinished, the hidden folder `.corebpe` holds the job's record, its receipts,
//! and two kinds of lock file. Every process holds the job lock in shared mode. A process needs
//! that lock exclusively to start a job, or to remove `.corebpe`. Each rank also holds an exclusive
//! lock of its own, so the same rank cannot run twice at once.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use super::earlier;
use super::job_record::{JobRecord, cannot_go_on};
use super::locks::Lock;
use super::manifest::{JobDescription, Manifest};
use super::receipts::Receipts;
use crate::corpus::choices::Existing;
use crate::corpus::names::{Name, STATE, VALIDATION, folder_of};
use crate::corpus::output::Output;
use crate::corpus::setup::Setup;
use crate::corpus::split::Split;
use crate::error::naming::Naming;
use crate::error::{Error, Result};
use crate::sys::atomic_file;
use crate::sys::threads::mutex::lock;

const IN_USE: &str = "another run is writing here; wait for it, or choose another folder";

pub(super) struct OutputFolder {
    pub path: PathBuf,
    state: PathBuf,
    /// The folder for this rank's temporary files.
    pub scratch: PathBuf,
    pub started: JobRecord,
    pub receipts: Receipts,
    /// The manifest that was already in the folder, unless it is to be overwritten.
    pub finished: Option<Manifest>,
    /// Whether the folder still holds an earlier job's output that is to be overwritten. It is
    /// removed when this job's first shard is ready.
    has_earlier_work: AtomicBool,
    /// The folders that may hold such output: this one, and perhaps that of a validation split.
    owned: Vec<PathBuf>,
    /// Held while that output is removed, so that no committer adds a shard meanwhile.
    removing: Mutex<()>,
    job_lock: Option<Lock>,
    rank_lock: Option<Lock>,
    naming: Naming,
}

impl OutputFolder {
    /// Locks the output folder. Then starts a new job there, or joins the one that is there
    /// already.
    pub fn claim(setup: &Setup, output: &Output, started: JobRecord) -> Result<Self> {
        let (path, state) = (output.folder.clone(), output.folder.join(STATE));
        let job_lock = Lock::take(&state.join("lock"), output.world_size > 1)
            .map_err(|cause| cannot_write(&path, cause, setup.naming))?;
        let mut folder = Self {
            scratch: state.join(format!("rank-{}-of-{}", output.rank, output.world_size)),
            receipts: Receipts::new(&state, started.id()),
            owned: Vec::new(),
            path,
            state,
            started,
            finished: None,
            has_earlier_work: false.into(),
            removing: Mutex::default(),
            job_lock,
            rank_lock: None,
            naming: setup.naming,
        };
        match folder.enter(setup, output) {
            Err(Error::Io(cause)) => folder.writing(Err(cause)),
            entered => entered.map(|()| folder).map_err(|error| error.in_file(&output.folder)),
        }
    }

    fn enter(&mut self, setup: &Setup, output: &Output) -> Result<()> {
        let conflict = |problem: &str| Error::Conflict(problem.into());
        let is_alone = self.job_lock.as_ref().ok_or_else(|| conflict(IN_USE))?.is_exclusive;
        let (resume, overwrite) = (self.naming.resume(), self.naming.overwrite());
        let is_shared = output.world_size > 1;
        let may_go_on = is_shared || output.existing == Existing::Resume;
        let manifest = self.manifest()?;
        if manifest.is_some() && output.existing != Existing::Overwrite {
            self.finished = manifest;
            self.share_lock();
            let problem =
                format!("this folder has a manifest already; choose another, or pass {overwrite}");
            return if may_go_on { Ok(()) } else { Err(conflict(&problem)) };
        }

        let rank_lock = Lock::take(&self.scratch.with_extension("lock"), false)?;
        self.rank_lock = Some(rank_lock.ok_or_else(|| conflict(IN_USE))?);
        drop(fs::remove_dir_all(&self.scratch));
        fs::create_dir_all(&self.scratch)?;

        let record = JobRecord::read(&self.record())?;
        let unfinished = record.as_ref().map(|record| &record.job);
        self.owned =
            self.folders_of([unfinished, manifest.as_ref().map(|manifest| &manifest.job)])?;
        let has_files = !earlier::files_in(&self.owned)?.is_empty();
        if output.existing == Existing::Overwrite && has_files {
            self.owned.iter().try_for_each(|folder| earlier::check_all_is_listed(folder))?;
            self.has_earlier_work = true.into();
            return Ok(self.receipts.remove_own()?);
        }
        // A folder with no shards may still hold work: a rank whose units gave no shard leaves only
        // receipts.
        if is_alone && !has_files && !(is_shared && self.receipts.has_any()?) {
            self.receipts.remove_own()?;
            self.start()?;
        } else if !may_go_on {
            return Err(conflict(&format!(
                "this folder has the shards of an unfinished job; pass {resume} to finish it, or \
                 {overwrite} to start again"
            )));
        } else if is_alone
            && let Some(mut earlier) = record
            && earlier.job.allow_skipping_as_in(&self.started.job)
        {
            match earlier.change(&self.started, setup) {
                Some(change) => return Err(cannot_go_on(&change, self.naming)),
                None => self.start()?,
            }
        }
        self.share_lock();
        match JobRecord::read(&self.record())? {
            Some(earlier) => earlier.change(&self.started, setup),
            // On a file system without locks, another rank may have just finished the job.
            None if self.is_finished()? => None,
            None => Some("the shards here have no record of their job".into()),
        }
        .map_or(Ok(()), |change| Err(cannot_go_on(&change, self.naming)))
    }

    /// The folders with output of this job, or of the `earlier` ones that it replaces or resumes.
    fn folders_of(&self, earlier: [Option<&JobDescription>; 2]) -> Result<Vec<PathBuf>> {
        let validates = |job: &JobDescription| job.splits().contains(&Split::Validation);
        let (subfolder, is_wanted) = (self.path.join(VALIDATION), validates(&self.started.job));
        let is_owned = match earlier::has_validation_split(&self.path) {
            Some(false) if is_wanted => {
                let problem = "this is the output of another job, and the validation split would go \
                               here; move it away, or choose another folder";
                return Err(Error::Conflict(problem.into()).in_file(&subfolder));
            }
            Some(is_split) => is_split,
            None => is_wanted || earlier.into_iter().flatten().any(validates),
        };
        Ok([self.path.clone()].into_iter().chain(is_owned.then_some(subfolder)).collect())
    }

    /// Adds the folder's path and a remedy to an error from writing here.
    pub fn writing<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| cannot_write(&self.path, cause, self.naming))
    }

    fn record(&self) -> PathBuf {
        self.state.join("job.json")
    }

    /// Records this job as the folder's job, and removes the receipts of any other.
    fn start(&self) -> io::Result<()> {
        self.receipts.remove_others()?;
        atomic_file::write(&self.record(), &serde_json::to_vec(&self.started)?)?;
        // Both `.corebpe` and the output folder may be new, so fsync their directory entries.
        atomic_file::sync_name(&self.state)?;
        atomic_file::sync_name(&self.path)
    }

    fn share_lock(&self) {
        self.job_lock.iter().for_each(Lock::share);
    }

    pub fn has_earlier_work(&self) -> bool {
        self.has_earlier_work.load(Relaxed)
    }

    /// Removes the output that is to be overwritten.
    pub fn remove_earlier_work(&self) -> io::Result<()> {
        let _removing = lock(&self.removing);
        if !self.has_earlier_work() {
            return Ok(());
        }
        earlier::remove(&self.owned)?;
        self.start()?;
        self.has_earlier_work.store(false, Relaxed);
        self.share_lock();
        Ok(())
    }

    fn manifest(&self) -> Result<Option<Manifest>> {
        earlier::manifest_in(&self.path)
    }

    /// Whether some process has written this job's manifest.
    pub fn is_finished(&self) -> Result<bool> {
        Ok(!self.has_earlier_work() && self.manifest()?.is_some())
    }

    /// A shard's path, without an extension.
    pub fn stem(&self, name: Name, split: Split) -> PathBuf {
        folder_of(split, &self.path).join(name.to_string())
    }

    pub fn create_validation_folder(&self) -> io::Result<()> {
        let path = self.path.join(VALIDATION);
        fs::create_dir_all(&path).and_then(|()| atomic_file::sync_name(&path))
    }
}

/// The last process to leave removes `.corebpe`, unless an unfinished job still needs it.
impl Drop for OutputFolder {
    fn drop(&mut self) {
        self.rank_lock = None;
        let is_needless = |folder: &Self| {
            folder.record().try_exists().is_ok_and(|exists| !exists)
                || folder.manifest().is_ok_and(|manifest| manifest.is_some())
        };
        if let Some(mut lock) = self.job_lock.take()
            && lock.try_exclusive()
            && is_needless(self)
        {
            drop(fs::remove_dir_all(&self.state));
            // On NFS, the folder is not empty until the lock file is closed, so close it and try
            // again.
            drop(lock);
            drop(fs::remove_dir(&self.state));
        }
    }
}

/// The error for a failed write into `folder`. It names the folder, and says how to resume.
fn cannot_write(folder: &Path, cause: io::Error, naming: Naming) -> Error {
    let remedy = format!("once that is mended, go on with {}", naming.resume());
    Error::explained("cannot write here", cause, remedy).in_file(folder)
}
