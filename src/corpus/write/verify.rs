//! Whether a manifest that is there already describes this job, and the files as they are now.

use std::fs;
use std::path::Path;

use super::manifest::{Description, ListedInput, Manifest};
use super::names::MANIFEST;
use super::started::{cannot_go_on, changed_input};
use crate::corpus::inputs::Input;
use crate::corpus::{Job, Output, Warning};
use crate::error::{Error, Result};

/// Compares options, names and sizes, which takes no time.
pub(super) fn outline(
    manifest: &Manifest,
    job: &Job,
    now: &Description,
    folder: &Path,
) -> Result<()> {
    let differs = |(input, listed): &(&Input, &ListedInput)| {
        input.bytes != listed.bytes || input.path.to_string_lossy() != listed.path
    };
    let change = manifest.job.change(now).or_else(|| {
        match job.inputs.iter().zip(&manifest.inputs).find(differs) {
            Some((input, _)) => Some(changed_input(input)),
            None => (manifest.job.inputs_sha256 != now.inputs_sha256).then(|| {
                format!("it had {} inputs, and now has {}", manifest.inputs.len(), job.inputs.len())
            }),
        }
    });
    change.map_or(Ok(()), |change| Err(Error::Conflict(cannot_go_on(&change)).in_file(folder)))?;
    for file in manifest.files() {
        if !file.is_there(folder)? {
            return Err(spoilt(&folder.join(&file.path)));
        }
    }
    Ok(())
}

/// Reads this rank's share of the inputs and of the shards, and compares their sums.
pub(super) fn contents(manifest: &Manifest, job: &Job, output: &Output) -> Result<()> {
    let Output { folder, rank, world_size, .. } = output;
    let path = folder.join(MANIFEST);
    let written = fs::metadata(&path).and_then(|found| found.modified()).ok();
    let mut has_unsummed = false;
    for (input, listed) in job.inputs.iter().zip(&manifest.inputs).skip(*rank).step_by(*world_size)
    {
        has_unsummed |= listed.crc32.is_none();
        let has_changed = match listed.crc32 {
            Some(crc32) => input.checksum()? != crc32,
            None => input.modified > written,
        };
        if has_changed {
            return Err(Error::Conflict(cannot_go_on(&changed_input(input))).in_file(folder));
        }
    }
    if has_unsummed {
        let message =
            "some inputs have no checksum here, so only their sizes and times were compared";
        job.warn(&Warning { path, message: message.into() });
    }
    for file in manifest.files().skip(*rank).step_by(*world_size) {
        if !file.is_intact(folder)? {
            return Err(spoilt(&folder.join(&file.path)));
        }
    }
    Ok(())
}

fn spoilt(path: &Path) -> Error {
    let problem =
        "the job finished, but this file has since been lost or changed; pass --overwrite";
    Error::Conflict(problem.into()).in_file(path)
}
