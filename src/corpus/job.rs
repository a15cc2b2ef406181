//! The public handle of a job. Each method is a short call into a module that does the work.

use std::path::Path;
use std::sync::Arc;

use super::options::Options;
use super::output::Output;
use super::reports::{Document, Event, Summary};
use super::setup::Setup;
use super::{encode, feed, write};
use crate::error::Result;
use crate::error::naming::Naming;
use crate::{CoreBPE, Trainer};

/// A corpus, ready to be encoded. Its memory does not grow with the size of the files.
pub struct Job(pub(crate) Setup);

impl Job {
    /// Lists the input files and checks the options. Each of `inputs` is a file, a folder, a glob,
    /// or `-` for standard input. The job uses the tokenizer's [threads](CoreBPE::with_threads).
    pub fn new(bpe: &CoreBPE, inputs: &[impl AsRef<Path>], options: Options) -> Result<Self> {
        Setup::new(bpe, inputs, options, Naming::default()).map(Self)
    }

    /// Calls `observer` with the job's progress, its warnings, and each record that it skips.
    /// [`Self::write_shards`] works on several files at once, so their events may be interleaved.
    #[must_use]
    pub fn observe(mut self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.0.observer = Arc::new(observer);
        self
    }

    /// The files, in the order in which they are read.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.0.inputs.iter().map(|input| &*input.path)
    }

    /// Passes the ids of each document to `visit`, in order, as its input arrives.
    ///
    /// It fails if an input changes during the job, or if there are records and all are skipped.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(Document<'_>) -> Result<()> + Send,
    ) -> Result<Summary> {
        encode::for_each_document(&self.0, None, |document, _| visit(document))
    }

    /// Feeds every document to `trainer`. Of the job's own tokenizer, only the number of threads
    /// matters. The job's options decide how special tokens are treated.
    pub fn feed(&self, trainer: &Trainer) -> Result<Summary> {
        feed::feed(&self.0, trainer)
    }

    /// Writes this rank's shards. If all the other ranks have finished, it also writes the
    /// manifest.
    ///
    /// The output is the same for any number of threads and ranks, and however often the job is
    /// stopped and [resumed](super::Existing::Resume). If the output folder is inside an input
    /// folder, the job does not read its own output. The job fails if an input changes while it
    /// runs, or if every record is skipped.
    pub fn write_shards(&self, output: &Output) -> Result<Summary> {
        write::write_shards(&self.0, output)
    }

    /// Runs the same checks as [`Self::write_shards`] and prepares the output folder, but writes no
    /// shard. Returns the largest number of ranks that can all have work to do.
    pub fn prepare_shards(&self, output: &Output) -> Result<usize> {
        write::prepare_shards(&self.0, output)
    }
}
