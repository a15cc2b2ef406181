//! Documents to shards, so that no crash loses finished work and no two runs get in each other's way.

mod checked;
mod committer;
mod folder;
pub(crate) mod manifest;
mod receipts;
#[cfg(feature = "cli")]
pub(crate) mod reread;
mod shard;
mod sharder;

use std::sync::Arc;

use folder::Folder;
pub(crate) use folder::is_output_name;
use manifest::Description;
use shard::Layout;
#[cfg(feature = "cli")]
pub(crate) use shard::write_decimal;
use sharder::Sharder;

use super::plan::{self, Unit};
use super::read::source::Source;
use super::read::{Block, Documents, Parser, Reader};
use super::{Existing, Format, Job, Output, Summary, refused};
use crate::error::{Error, Result};

/// How much of the start of the input shows what the kept fields look like.
const SAMPLE_BYTES: usize = 8 << 20;

/// A job that has passed every check, and holds its folder.
struct Prepared {
    description: Description,
    layout: Layout,
    units: Vec<Unit>,
    folder: Folder,
}

impl Job {
    /// Writes this rank's shards, and the manifest if all the others are there.
    ///
    /// The files are the same for any number of threads and ranks, and however often the job is
    /// stopped and [resumed](Existing::Resume).
    pub fn write_shards(&self, output: &Output) -> Result<Summary> {
        let Prepared { description, layout, units, folder } = self.prepare(output)?;
        let mut summary = Summary::default();
        if !folder.has_manifest() {
            let own = units.iter().skip(output.rank).step_by(output.world_size);
            let left: Vec<_> = own.filter_map(|unit| folder.receipts().resume(unit)).collect();
            summary = self.write_units(left, (&layout, output.shard_tokens), &folder)?;
            let finished = manifest::write_if_finished(self, &description, units.len(), &folder);
            // A rank that has just written the manifest may be clearing the receipts away.
            finished.or_else(|error| if folder.has_manifest() { Ok(()) } else { Err(error) })?;
        }
        Ok(Summary { is_complete: folder.has_manifest(), ..summary })
    }

    /// Makes every check of [`Self::write_shards`], and readies the folder, but writes no shard.
    /// Returns the most ranks that can have work to do.
    pub fn prepare_shards(&self, output: &Output) -> Result<usize> {
        Ok(self.prepare(output)?.units.len())
    }

    fn prepare(&self, output: &Output) -> Result<Prepared> {
        output.check(&self.options)?;
        let dtype = output.choose_dtype(self.bpe.max_token_id())?;
        if !self.can_read_again() && (output.existing == Existing::Resume || output.world_size > 1)
        {
            return Err(refused("a pipe can be read only once; --resume and --rank need files"));
        }
        self.check_that_inputs_are_outside(output)?;
        #[cfg_attr(not(feature = "parquet"), allow(unused_variables))]
        let sample = self.sample_kept_fields(output.format)?;
        let layout = Layout {
            format: output.format,
            dtype,
            #[cfg(feature = "parquet")]
            columns: match (output.format, self.inputs.first()) {
                (Format::Parquet, Some(first)) if !self.options.keep.is_empty() => {
                    super::parquet::Columns::new(&self.options.keep, &first.path, &sample)?
                }
                _ => Default::default(),
            },
        };
        let units = match self.can_read_again() {
            true => plan::divide(&self.inputs, output.shard_tokens, |input| {
                let source = Source::open(input, &self.options, &Arc::default());
                source.is_ok_and(|source| source.is_divisible(&self.options))
            }),
            false => vec![Unit::whole(&self.inputs)],
        };
        let description = Description::new(self, output, dtype);
        let folder = Folder::claim(self, output, &description)?;
        Ok(Prepared { description, layout, units, folder })
    }

    /// Otherwise a second run would take the first one's shards for text.
    fn check_that_inputs_are_outside(&self, output: &Output) -> Result<()> {
        let Ok(folder) = output.folder.canonicalize() else { return Ok(()) };
        let is_output = |path: &&std::path::Path| {
            path.file_name().is_some_and(is_output_name)
                && path.canonicalize().is_ok_and(|path| path.parent() == Some(&folder))
        };
        self.paths().find(is_output).map_or(Ok(()), |path| {
            Err(refused("this input is in the output folder; keep the two apart").in_file(path))
        })
    }

    /// The kept fields of the first documents. A name that none of them has is most likely a slip.
    fn sample_kept_fields(&self, format: Format) -> Result<Vec<String>> {
        match format {
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => return Err(super::without_parquet()),
            _ if self.options.keep.is_empty() => return Ok(Vec::new()),
            _ if self.can_read_again() => {}
            Format::Jsonl => return Ok(Vec::new()),
            _ => Err(refused(
                "Parquet's column types are read from the start of the input beforehand, which a \
                 pipe does not allow; use --format jsonl, or read a file",
            ))?,
        }
        let mut reader = Reader::new(self, vec![Unit::whole(&self.inputs)], false, Arc::default());
        let (parser, mut block, mut documents) =
            (Parser::new(self, false), Block::default(), Documents::default());
        let (mut sample, mut bytes) = (Vec::new(), 0);
        let mut unseen: Vec<&String> = self.options.keep.iter().collect();
        while bytes < SAMPLE_BYTES && documents.fatal.is_none() && reader.read(&mut block) {
            parser.parse(&block, &mut documents)?;
            sample.extend((0..documents.len()).map(|index| documents.kept(index).to_owned()));
            unseen.retain(|name| !block.has_field(name));
            bytes += block.bytes.len();
        }
        match unseen.first().filter(|_| !sample.is_empty()) {
            None => Ok(sample),
            Some(name) => Err(Error::BadRecord(format!(
                "none of the first {} records has the field {name:?}; check --keep",
                sample.len()
            ))),
        }
    }

    fn write_units(
        &self,
        units: Vec<(Unit, usize)>,
        (layout, shard_tokens): (&Layout, u64),
        folder: &Folder,
    ) -> Result<Summary> {
        // A row of Parquet is built in memory, so it counts as a record, and has the same limit.
        #[cfg_attr(not(feature = "parquet"), allow(unused_mut))]
        let mut parser = Parser::new(self, layout.format != Format::Parquet);
        #[cfg(feature = "parquet")]
        if layout.format == Format::Parquet && !self.options.keep.is_empty() {
            parser.check_kept = Some(Box::new(|kept| layout.columns.check(kept)));
        }
        committer::with_committer(folder, |committer| {
            let to_read = units.iter().map(|(unit, _)| unit.clone()).collect();
            let mut sharder = Sharder::new(units, (layout, shard_tokens), folder, committer);
            self.encode(to_read, parser, |documents, batch| sharder.take(documents, batch))
        })
    }
}
