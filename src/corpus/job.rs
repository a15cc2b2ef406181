//! A tokenizer, some inputs and their options; and the loop that encodes them.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::inputs::{self, Input, Listing};
use super::plan::Unit;
use super::read::{Block, Documents, Doubt, Parser, Pass, Reader};
use super::{Document, Event, Marker, Options, Skip, Summary, Warning, pipeline, refused};
use crate::batch::pool;
use crate::error::Result;
use crate::{CoreBPE, EncodedBatch, SpecialPolicy, Text};

/// A corpus, ready to be encoded. Its memory does not grow with the size of the files.
pub struct Job {
    pub(crate) bpe: CoreBPE,
    pub(crate) inputs: Vec<Input>,
    pub(super) options: Options,
    /// The ids before each document, and after it.
    pub(super) markers: [Vec<u32>; 2],
    /// What was odd about the list of inputs.
    warnings: Vec<Warning>,
    observer: Arc<dyn Fn(Event<'_>) + Send + Sync>,
}

pub(super) struct Outcome {
    pub summary: Summary,
    first_skip: Option<Skip>,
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
        let Listing { inputs, warnings } = inputs::list(inputs)?;
        let observer = Arc::new(|_: Event<'_>| ());
        Ok(Self { bpe: bpe.clone(), inputs, options, markers, warnings, observer })
    }

    /// Has `observer` told of progress, of warnings, and of each record that is skipped.
    #[must_use]
    pub fn observe(self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// The files, in the order in which they are read.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.inputs.iter().map(|input| &*input.path)
    }

    /// Passes the ids of each document to `visit`, in order, as its input arrives.
    ///
    /// It fails if an input changes meanwhile, or if there are records and all are skipped.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(Document<'_>) -> Result<()> + Send,
    ) -> Result<Summary> {
        if !self.options.keep.is_empty() {
            return Err(refused(
                "--keep needs shards to go in; add -o DIR --format parquet or jsonl",
            ));
        }
        let pass = Pass { divides_files: true, ..Pass::new(self) };
        let outcome = self.encode(vec![Unit::whole(&self.inputs)], pass, |documents, batch| {
            let (input, ends) = (documents.input, documents.ends);
            batch.iter().enumerate().try_for_each(|(index, ids)| {
                visit(Document { input, ids, ends, is_last_ready: index + 1 == batch.len() })
            })
        })?;
        self.conclude(outcome)
    }

    /// The same job without the inputs that it writes itself, if it has any. A folder or a glob may
    /// well lead to those, but to name one is a mistake.
    pub(crate) fn without_own_output(
        &self,
        is_output: impl Fn(&Input) -> bool,
    ) -> Result<Option<Self>> {
        let Some(first) = self.inputs.iter().find(|input| is_output(input)) else {
            return Ok(None);
        };
        let (own, inputs): (Vec<_>, Vec<_>) = self.inputs.iter().cloned().partition(is_output);
        if let Some(input) = own.iter().find(|input| input.is_named || inputs.is_empty()) {
            let problem = "this input is also the job's output; keep the two apart";
            return Err(refused(problem).in_file(input.name()));
        }
        let mut warnings = self.warnings.clone();
        let message = "the job's own output is among its inputs, and is passed over".into();
        warnings.push(Warning { path: first.path.clone(), message });
        let (bpe, options, markers) =
            (self.bpe.clone(), self.options.clone(), self.markers.clone());
        let observer = Arc::clone(&self.observer);
        Ok(Some(Self { bpe, inputs, options, markers, warnings, observer }))
    }

    pub(super) fn warn(&self, warning: &Warning) {
        (self.observer)(Event::Warned(warning));
    }

    /// Gives the warnings about the list of inputs.
    pub(super) fn announce(&self) {
        self.warnings.iter().for_each(|warning| self.warn(warning));
    }

    /// Fails if any input is no longer the one that was listed.
    pub(super) fn check_inputs(&self) -> Result<()> {
        self.inputs.iter().try_for_each(Input::check_unchanged)
    }

    /// The summary of a pass over all the inputs, if that was a success.
    fn conclude(&self, Outcome { summary, first_skip }: Outcome) -> Result<Summary> {
        self.check_inputs()?;
        match first_skip {
            Some(skip) if summary.documents == 0 => Err(skip.as_only_result()),
            _ => Ok(summary),
        }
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
        pass: Pass<'_>,
        mut deliver: impl FnMut(&Documents, &EncodedBatch) -> Result<()> + Send,
    ) -> Result<Outcome> {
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
        let mut outcome = self.run(units, pass, encode, |documents, batch| {
            tokens += batch.ids().len() as u64;
            deliver(documents, batch)
        })?;
        outcome.summary.tokens = tokens;
        Ok(outcome)
    }

    /// [`Self::run`] on all the inputs, with each document whole.
    #[cfg(feature = "cli")]
    pub(crate) fn map_whole_documents<T: Default + Send>(
        &self,
        work: impl Fn(&Documents, &mut T) -> Result<()> + Sync,
        deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
    ) -> Result<Summary> {
        self.conclude(self.run(vec![Unit::whole(&self.inputs)], Pass::new(self), work, deliver)?)
    }

    /// Calls `work` on each block's documents, on any thread, and `deliver` on what it made, in
    /// order. If `work` fails [in an item](crate::Error::InItem), the error names that document's place.
    fn run<T: Default + Send>(
        &self,
        units: Vec<Unit>,
        pass: Pass<'_>,
        work: impl Fn(&Documents, &mut T) -> Result<()> + Sync,
        mut deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
    ) -> Result<Outcome> {
        self.announce();
        let total = self.can_read_again().then(|| units.iter().map(|unit| unit.bytes).sum());
        (self.observer)(Event::Started(total));
        let is_small = total.is_some_and(|bytes: u64| bytes < 32 << 10);
        let threads = if is_small { 1 } else { pool::thread_count(self.bpe.threads)? };

        let stopped = Arc::new(AtomicBool::new(false));
        let (mut reader, parser) =
            (Reader::new(pass, units, Arc::clone(&stopped)), Parser::new(pass));
        let mut first_skip = None;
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
                if let Some(doubt) = block.doubt {
                    self.voice(doubt, self.inputs[block.input].name());
                }
                deliver(documents, made)?;
                for skipped in &documents.skips {
                    first_skip.get_or_insert_with(|| skipped.skip.clone());
                    (self.observer)(Event::Skipped(&skipped.skip));
                }
                documents.fatal.take().map_or(Ok(()), |skip| Err(skip.into_error()))?;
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
        Ok(Outcome { summary, first_skip })
    }

    fn voice(&self, doubt: Doubt, path: &Path) {
        let message = "this does not look like text, but is read as plain text; leave it out, or \
                       convert it first";
        match doubt {
            Doubt::LooksLikeJson => (self.observer)(Event::LooksLikeJson(path)),
            Doubt::IsNotText => self.warn(&Warning { path: path.into(), message: message.into() }),
        }
    }
}
