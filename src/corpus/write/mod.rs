//! Documents to shards, so that no crash loses finished work and no two runs get in each other's way.

mod checked;
mod committer;
mod finish;
mod folder;
mod locks;
pub(crate) mod manifest;
pub(crate) mod names;
mod receipts;
#[cfg(feature = "cli")]
pub(crate) mod reread;
mod shard;
mod sharder;
mod started;
mod trial;
mod verify;

use std::path::Path;

use folder::Folder;
use manifest::Description;
use shard::Layout;
#[cfg(feature = "cli")]
pub(crate) use shard::write_decimal;
use sharder::Sharder;
use started::Started;

use super::inputs::{Identity, Input};
#[cfg(feature = "parquet")]
use super::parquet::Columns;
use super::plan::{self, Unit};
use super::read::Pass;
use super::{Existing, Format, Job, Output, Summary, refused};
use crate::error::{Error, Result};

/// A job that has passed every check, and holds its folder.
struct Prepared {
    layout: Layout,
    units: Vec<Unit>,
    folder: Folder,
}

impl Job {
    /// Writes this rank's shards, and the manifest if all the others are there.
    ///
    /// The files are the same for any number of threads and ranks, and however often the job is
    /// stopped and [resumed](Existing::Resume). If the output lies inside a folder of inputs, it is
    /// not read. The job fails if an input changes meanwhile, or if every record is skipped.
    pub fn write_shards(&self, output: &Output) -> Result<Summary> {
        let without_output = self.without_shards_in(&output.folder)?;
        let job = without_output.as_ref().unwrap_or(self);
        let prepared = job.prepare(output)?;
        let Prepared { units, folder, .. } = &prepared;
        if let Some(manifest) = &folder.finished {
            verify::contents(manifest, job, output)?;
            return Ok(Summary { is_complete: true, ..Summary::default() });
        }
        let summary = job.write_units(&prepared, output)?;
        let finished = finish::write_if_finished(job, units.len(), folder);
        // Without locks, a rank that has just written the manifest may be clearing the receipts away.
        let is_complete = folder.is_finished()?;
        finished.or_else(|error| if is_complete { Ok(()) } else { Err(error) })?;
        Ok(Summary { is_complete, ..summary })
    }

    /// Makes every check of [`Self::write_shards`], and readies the folder, but writes no shard.
    /// Returns the most ranks that can have work to do.
    pub fn prepare_shards(&self, output: &Output) -> Result<usize> {
        let without_output = self.without_shards_in(&output.folder)?;
        let job = without_output.as_ref().unwrap_or(self);
        let Prepared { layout, units, folder } = job.prepare(output)?;
        job.announce();
        // A pipe cannot be tried, so then the job itself replaces the earlier work.
        if folder.has_earlier_work() && job.can_read_again() {
            trial::check_that_it_reads(job.pass_for(&layout))?;
            checked::writing(&folder.path, folder.remove_earlier_work())?;
        }
        Ok(units.len())
    }

    fn without_shards_in(&self, folder: &Path) -> Result<Option<Self>> {
        let paths = names::shards_in(folder).unwrap_or_default();
        let paths = paths.into_iter().chain([folder.join(names::MANIFEST)]);
        // A link may lead to a shard under any name.
        let own: std::collections::HashSet<_> =
            paths.filter_map(|path| Identity::of_path(&path)).collect();
        let folder = Identity::of_path(folder);
        let is_named_as_own = |path: &Path| {
            path.file_name().is_some_and(names::is_output_name)
                && folder.is_some()
                && Identity::of_path(&Path::new(".").join(path).with_file_name("")) == folder
        };
        self.without_own_output(|input: &Input| {
            input.identity.as_ref().is_some_and(|identity| own.contains(identity))
                || is_named_as_own(&input.path)
        })
    }

    fn prepare(&self, output: &Output) -> Result<Prepared> {
        output.check(&self.options)?;
        let dtype = output.choose_dtype(self.bpe.max_token_id())?;
        if !self.can_read_again() && (output.existing == Existing::Resume || output.world_size > 1)
        {
            return Err(refused("a pipe can be read only once; --resume and --rank need files"));
        }
        let layout = self.with_kept_fields(Layout::new(output.format, dtype))?;
        let units = match self.can_read_again() {
            true => plan::divide(&self.inputs, output.shard_tokens, |input| {
                trial::is_divisible(self, input)
            })?,
            false => vec![Unit::whole(&self.inputs)],
        };
        let started = Started::new(self, Description::new(self, output, dtype), &units, &layout);
        let folder = Folder::claim(self, output, started)?;
        if let Some(manifest) = &folder.finished {
            verify::outline(manifest, self, &folder.started.job, &folder.path)?;
        }
        Ok(Prepared { layout, units, folder })
    }

    /// Checks the names of the kept fields, and for Parquet, settles their types.
    fn with_kept_fields(&self, layout: Layout) -> Result<Layout> {
        match layout.format {
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => Err(super::without_parquet()),
            _ if self.options.keep.is_empty() => Ok(layout),
            #[cfg(feature = "parquet")]
            Format::Parquet if !self.can_read_again() => Err(refused(
                "Parquet's column types are read from the start of the input beforehand, which a \
                 pipe does not allow; use --format jsonl, or read a file",
            )),
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                let columns = match Columns::of_parquet_inputs(self)? {
                    Some(columns) => columns,
                    None => {
                        Columns::of_sample(&self.options.keep, &trial::sample_kept_fields(self)?)?
                    }
                };
                Ok(Layout { columns, ..layout })
            }
            _ if self.can_read_again() => trial::sample_kept_fields(self).map(|_| layout),
            _ => Ok(layout),
        }
    }

    fn pass_for<'a>(&'a self, layout: &'a Layout) -> Pass<'a> {
        let is_parquet = layout.format == Format::Parquet;
        Pass {
            // A row of Parquet is built in memory, so it counts as a record, and has the same limit.
            divides_files: !is_parquet,
            #[cfg(feature = "parquet")]
            columns: (is_parquet && !self.options.keep.is_empty()).then_some(&layout.columns),
            ..Pass::new(self)
        }
    }

    /// Does what is left of this rank's units.
    fn write_units(&self, prepared: &Prepared, output: &Output) -> Result<Summary> {
        let Prepared { layout, units, folder } = prepared;
        let listed = checked::writing(&folder.path, folder.receipts.list())?;
        let own = units.iter().skip(output.rank).step_by(output.world_size);
        let left =
            own.filter_map(|unit| folder.receipts.resume(unit, &listed, &folder.path).transpose());
        let left =
            left.collect::<Result<Vec<_>>>().map_err(|error: Error| error.in_file(&folder.path))?;
        let pass = Pass { sums_inputs: true, ..self.pass_for(layout) };
        committer::with_committer(folder, |committer| {
            let to_read = left.iter().map(|left| left.unit.clone()).collect();
            let mut sharder = Sharder::new(left, layout, output.shard_tokens, folder, committer);
            Ok(self
                .encode(to_read, pass, |documents, batch| sharder.take(documents, batch))?
                .summary)
        })
    }
}
