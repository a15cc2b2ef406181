//! One pass over a job's inputs: blocks are read, parsed and worked on, and each unit's blocks are
//! delivered in order.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::plan::Unit;
use super::read::{Block, Documents, Parser, Pass, Reader, Supply};
use super::relay::{self, Stages};
use super::reports::{Event, Skip, Summary};
use crate::chat::read::columns::NamedSet;
use crate::error::{Error, Result};
use crate::sys::threads::chores::Chores;
use crate::sys::threads::mutex::lock;

/// Below this many bytes of input, the job runs on one thread. Starting more would not pay.
const THREADS_FROM: u64 = 32 << 10;

#[derive(Default)]
pub(crate) struct PassOutcome {
    pub summary: Summary,
    first_skip: Option<Skip>,
    named_fields: NamedSet,
}

/// What the work on a block came to.
#[derive(Default)]
pub(crate) struct Worked {
    pub tokens: usize,
    /// About how much memory the result holds.
    pub bytes: usize,
    /// The documents that were passed over as bad records, each with its index.
    pub failed: Vec<(usize, Error)>,
}

/// The result of the work on a block.
type Finished = Box<dyn Any + Send>;

/// It gets an earlier result, if there is one, so that it can reuse the memory.
type Work<'a> = dyn Fn(&Documents, &mut Option<Finished>) -> Result<Worked> + Sync + 'a;

type Writer<'a> = Box<dyn FnMut(&Documents, &Finished) -> Result<()> + Send + 'a>;

/// The units of a pass, and how their work may be shared among threads.
pub(super) struct Run<'a> {
    pub pass: Pass<'a>,
    pub units: &'a [Unit],
    pub chores: &'a Chores,
    /// While this is true, each part is read only once the one before it is being delivered.
    pub keeps_order: &'a (dyn Fn() -> bool + Sync),
}

impl Run<'_> {
    /// Calls `work` on each block's documents, on any thread. `writer_for` makes a function for the
    /// unit at some index, which gets that unit's results in order. If `work` fails
    /// [on one document](crate::Error::InItem), the error names that document's file and line.
    pub fn map_blocks<T: Default + Send + Any, W: FnMut(&Documents, &T) -> Result<()> + Send>(
        &self,
        work: impl Fn(&Documents, &mut T) -> Result<Worked> + Sync,
        writer_for: impl Fn(usize) -> W + Sync,
    ) -> Result<PassOutcome> {
        // With the types erased, the threads' loop is compiled once, and not for each caller.
        const SAME_TYPE: &str = "a pass makes results of one type";
        let work = |documents: &Documents, made: &mut Option<Finished>| {
            let made = made.get_or_insert_with(|| Box::new(T::default()));
            work(documents, made.downcast_mut().expect(SAME_TYPE))
        };
        self.map_erased(&work, &|index| {
            let mut writer = writer_for(index);
            Box::new(move |documents, made| {
                writer(documents, made.downcast_ref().expect(SAME_TYPE))
            })
        })
    }

    fn map_erased<'a>(
        &'a self,
        work: &'a Work<'a>,
        writer_for: &(dyn Fn(usize) -> Writer<'a> + Sync),
    ) -> Result<PassOutcome> {
        let (pass, setup) = (self.pass, self.pass.setup);
        setup.announce();
        let total = setup.can_read_again().then(|| self.units.iter().map(|unit| unit.bytes).sum());
        (setup.observer)(Event::Started(total));
        let is_small = total.is_some_and(|bytes: u64| bytes < THREADS_FROM);
        let threads = if is_small { 1 } else { setup.bpe.thread_count()? };

        let stopped = Arc::new(AtomicBool::new(false));
        let units = self.units.iter().enumerate();
        let units =
            units.map(|(at, unit)| (Reader::of_parts(pass, unit, &stopped), writer_for(at)));
        let summary = Summary { is_complete: true, left_out: setup.left_out, ..Summary::default() };
        let stages = BlockStages {
            run: self,
            parser: Parser::new(pass),
            // A pipe may have nothing to give until the one before it has been read.
            has_pipes: total.is_none(),
            work,
            outcome: Mutex::new(PassOutcome { summary, ..PassOutcome::default() }),
        };
        relay::run(&stages, units, threads, self.chores, &stopped)?;
        Ok(std::mem::take(&mut lock(&stages.outcome)))
    }
}

/// Runs [`Run::map_blocks`] on all the inputs as one unit, and concludes the pass.
pub(crate) fn map_in_order<T: Default + Send + Any>(
    pass: Pass<'_>,
    work: impl Fn(&Documents, &mut T) -> Result<Worked> + Sync,
    deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
) -> Result<Summary> {
    let (units, deliver) = (&[Unit::whole(&pass.setup.inputs)], &Mutex::new(deliver));
    let run = Run { pass, units, chores: &Chores::default(), keeps_order: &|| false };
    let writer = |_| move |documents: &Documents, made: &T| lock(deliver)(documents, made);
    let PassOutcome { summary, first_skip, named_fields } = run.map_blocks(work, writer)?;
    pass.setup.check_inputs()?;
    match first_skip {
        Some(skip) if summary.documents == 0 && !pass.may_skip_all => Err(skip.as_only_result()),
        _ => pass.setup.check_named_fields(named_fields).map(|()| summary),
    }
}

struct BlockStages<'a> {
    run: &'a Run<'a>,
    parser: Parser<'a>,
    has_pipes: bool,
    work: &'a Work<'a>,
    outcome: Mutex<PassOutcome>,
}

/// What is kept of a block until its turn comes.
#[derive(Default)]
struct Parcel {
    documents: Documents,
    made: Option<Finished>,
    tokens: usize,
    /// How many of the documents could not be worked on.
    failed: usize,
    stored_bytes: u64,
}

impl<'a> Stages for BlockStages<'a> {
    type Reader = Reader<'a>;
    type Writer = Writer<'a>;
    /// A block, and a buffer for the texts of its documents.
    type Block = (Block, String);
    type Parcel = Parcel;

    fn read(&self, reader: &mut Reader<'a>, (block, _): &mut Self::Block) -> bool {
        reader.read(block) == Supply::Finished
    }

    fn work(&self, (block, texts): &mut Self::Block, parcel: &mut Parcel) -> Result<usize> {
        let documents = &mut parcel.documents;
        documents.swap_texts(texts);
        self.parser.parse(block, documents)?;
        let worked = (self.work)(documents, &mut parcel.made);
        let Worked { tokens, bytes, failed } =
            worked.map_err(|error| self.parser.locator.locate(error, block, documents))?;
        documents.swap_texts(texts);
        (parcel.tokens, parcel.failed, parcel.stored_bytes) =
            (tokens, failed.len(), block.stored_bytes);
        self.parser.locator.skip(failed, block, documents)?;
        if block.is_outsized() {
            (*block, *texts) = Default::default();
        }
        Ok(bytes + documents.bytes())
    }

    fn deliver(&self, writer: &mut Writer<'a>, parcel: &mut Parcel) -> Result<()> {
        let (setup, documents) = (self.run.pass.setup, &mut parcel.documents);
        parcel.made.iter().try_for_each(|made| writer(documents, made))?;
        // The lock also keeps two units from calling the observer at once.
        let PassOutcome { summary, first_skip, named_fields } = &mut *lock(&self.outcome);
        for skipped in &documents.skips {
            first_skip.get_or_insert_with(|| skipped.skip.clone());
            (setup.observer)(Event::Skipped(&skipped.skip));
        }
        documents.fatal.take().map_or(Ok(()), |skip| Err(skip.into_error()))?;
        summary.documents +=
            if documents.ends { (documents.len() - parcel.failed) as u64 } else { 0 };
        summary.tokens += parcel.tokens as u64;
        summary.skipped += documents.skips.len() as u64;
        summary.changes += documents.changes();
        *named_fields |= documents.conversations.named_fields;
        summary.bytes += parcel.stored_bytes;
        (setup.observer)(Event::Advanced(parcel.stored_bytes));
        Ok(())
    }

    fn may_overlap(&self) -> bool {
        !self.has_pipes && !(self.run.keeps_order)()
    }
}
