//! A tokenizer, some inputs and their options; and the loop that encodes them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::inputs::{self, Input};
use super::plan::Unit;
use super::read::{Block, Documents, Parser, Reader};
use super::{Marker, Options, pipeline, refused};
use crate::batch::pool;
use crate::error::{Error, Result};
use crate::{CoreBPE, EncodedBatch, SpecialPolicy, Text};

/// A corpus, ready to be encoded. Its memory does not grow with the size of the files.
pub struct Job {
    pub(crate) bpe: CoreBPE,
    pub(crate) inputs: Vec<Input>,
    pub(super) options: Options,
    /// The ids before each document, and after it.
    pub(super) markers: [Vec<u32>; 2],
    observer: Box<dyn Fn(Event<'_>) + Send + Sync>,
}

/// What a job reports as it goes, to [`Job::observe`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Work starts, on this many stored bytes if that is known.
    Started(Option<u64>),
    /// This many more stored bytes are done.
    Advanced(u64),
    /// A record was left out.
    Skipped(&'a Skip),
    /// This input starts as JSON Lines do, but by its name it is read as plain text.
    LooksLikeJson(&'a Path),
}

/// A record that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skip {
    /// The file.
    pub path: PathBuf,
    /// The line, or in Parquet the row, from 1.
    pub line: u64,
    /// What is wrong, and where.
    pub cause: String,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.cause)
    }
}

/// What one run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// How many documents it encoded.
    pub documents: u64,
    /// How many ids they have.
    pub tokens: u64,
    /// How many stored bytes it read.
    pub bytes: u64,
    /// How many records it left out.
    pub skipped: u64,
    /// Whether the whole job is done, and not only this rank's share.
    pub is_complete: bool,
}

/// The ids of a document, or of one part of a large plain-text file.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Document<'a> {
    /// Its file's index in [`Job::paths`].
    pub input: usize,
    /// The ids.
    pub ids: &'a [u32],
    /// Whether the document ends here. If not, the next part follows.
    pub ends: bool,
    /// Whether it is the last that is ready, so that now is a good time to flush.
    pub is_last_ready: bool,
}

/// One block on its way through the pipeline, and what has been made of it.
#[derive(Default)]
struct Slot<T> {
    block: Block,
    documents: Documents,
    made: T,
}

impl Job {
    /// Finds the files of `inputs`, which are files, folders, globs, or `-` for standard input,
    /// and checks the options. The job uses the tokenizer's [threads](CoreBPE::with_threads).
    pub fn new(bpe: &CoreBPE, inputs: &[impl AsRef<Path>], options: Options) -> Result<Self> {
        options.check()?;
        let ids = |marker: &Option<Marker>, flag, own| {
            marker.as_ref().map_or(Ok(Vec::new()), |marker| marker.ids(bpe, flag, own))
        };
        let markers = [
            ids(&options.bos, "--bos", (bpe.bos_id(), bpe.template().0))?,
            ids(&options.eos, "--eos", (bpe.eos_id(), bpe.template().1))?,
        ];
        let inputs = inputs::expand(inputs)?;
        Ok(Self { bpe: bpe.clone(), inputs, options, markers, observer: Box::new(|_| ()) })
    }

    /// Has `observer` told of progress, and of each record that is skipped.
    #[must_use]
    pub fn observe(self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// The files, in the order in which they are read.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.inputs.iter().map(|input| &*input.path)
    }

    /// Passes the ids of each document to `visit`, in order, as its input arrives.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(Document<'_>) -> Result<()> + Send,
    ) -> Result<Summary> {
        if !self.options.keep.is_empty() {
            return Err(refused(
                "--keep needs shards to go in; add -o DIR --format parquet or jsonl",
            ));
        }
        self.encode(vec![Unit::whole(&self.inputs)], Parser::new(self, true), |documents, batch| {
            let (input, ends) = (documents.input, documents.ends);
            batch.iter().enumerate().try_for_each(|(index, ids)| {
                visit(Document { input, ids, ends, is_last_ready: index + 1 == batch.len() })
            })
        })
    }

    pub(crate) fn policy(&self) -> SpecialPolicy {
        if self.options.allow_special { SpecialPolicy::ALLOW } else { SpecialPolicy::AS_TEXT }
    }

    pub(super) fn can_read_again(&self) -> bool {
        self.inputs.iter().all(|input| input.bytes.is_some())
    }

    pub(super) fn encode(
        &self,
        units: Vec<Unit>,
        parser: Parser<'_>,
        mut deliver: impl FnMut(&Documents, &EncodedBatch) -> Result<()> + Send,
    ) -> Result<Summary> {
        let (policy, mut tokens) = (self.policy(), 0);
        let encode = |documents: &Documents, batch: &mut EncodedBatch| {
            let [prefix, suffix] = &self.markers;
            let prefix = if documents.starts { &prefix[..] } else { &[] };
            let suffix = if documents.ends { &suffix[..] } else { &[] };
            let texts: Vec<_> = documents.texts().map(Text::Utf8).collect();
            let call = self.bpe.batch().threads(1).special(&policy).prefix(prefix).suffix(suffix);
            *batch = call.encode_reusing(&texts, std::mem::take(batch).into_parts().0)?;
            Ok(())
        };
        let summary = self.run(units, parser, encode, |documents, batch| {
            tokens += batch.ids().len() as u64;
            deliver(documents, batch)
        })?;
        Ok(Summary { tokens, ..summary })
    }

    /// [`Self::run`] on all the inputs, with each document whole.
    #[cfg(feature = "cli")]
    pub(crate) fn map_whole_documents<T: Default + Send>(
        &self,
        work: impl Fn(&Documents, &mut T) -> Result<()> + Sync,
        deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
    ) -> Result<Summary> {
        self.run(vec![Unit::whole(&self.inputs)], Parser::new(self, false), work, deliver)
    }

    /// Calls `work` on each block's documents, on any thread, and `deliver` on what it made, in
    /// order. If `work` fails [in an item](Error::InItem), the error names that document's place.
    fn run<T: Default + Send>(
        &self,
        units: Vec<Unit>,
        parser: Parser<'_>,
        work: impl Fn(&Documents, &mut T) -> Result<()> + Sync,
        mut deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
    ) -> Result<Summary> {
        let total = self.can_read_again().then(|| units.iter().map(|unit| unit.bytes).sum());
        (self.observer)(Event::Started(total));
        let is_small = total.is_some_and(|bytes: u64| bytes < 32 << 10);
        let threads = if is_small { 1 } else { pool::thread_count(self.bpe.threads)? };

        let stopped = Arc::new(AtomicBool::new(false));
        let mut reader = Reader::new(self, units, parser.divides_files, Arc::clone(&stopped));
        let mut summary = Summary { is_complete: true, ..Summary::default() };
        pipeline::run(
            (threads, &stopped),
            |slot: &mut Slot<T>| reader.read(&mut slot.block),
            |Slot { block, documents, made }| {
                parser.parse(block, documents)?;
                work(documents, made).map_err(|error| parser.locate(error, block, documents))?;
                if block.is_outsized() {
                    block.bytes = Vec::new();
                    documents.free_texts();
                }
                Ok(())
            },
            |slot| {
                let Slot { block, documents, made } = slot;
                if block.looks_like_json {
                    (self.observer)(Event::LooksLikeJson(self.inputs[block.input].name()));
                }
                deliver(documents, made)?;
                documents.skips.iter().for_each(|skip| (self.observer)(Event::Skipped(&skip.skip)));
                if let Some(Skip { path, cause, .. }) = documents.fatal.take() {
                    return Err(Error::BadRecord(cause).in_file(&path));
                }
                summary.documents += if documents.ends { documents.len() as u64 } else { 0 };
                summary.skipped += documents.skips.len() as u64;
                summary.bytes += block.stored_bytes;
                (self.observer)(Event::Advanced(block.stored_bytes));
                if block.is_outsized() {
                    *slot = Slot::default();
                }
                Ok(())
            },
        )?;
        Ok(summary)
    }
}
