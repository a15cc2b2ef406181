//! One pass over a job's inputs: blocks are read, parsed and worked on, and delivered in order.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::plan::Unit;
use super::read::{Block, Documents, Doubt, Parser, Pass, Reader};
use super::relay;
use super::reports::{Document, Event, Skip, Summary, Warning};
use super::setup::Setup;
use crate::error::{Result, refused};
use crate::{EncodedBatch, Text};

/// Below this many bytes of input, the job runs on one thread. Starting more would not pay.
const THREADS_FROM: u64 = 32 << 10;

pub(crate) struct Outcome {
    pub summary: Summary,
    first_skip: Option<Skip>,
}

/// The reusable buffers for one block: its records, the documents parsed from them, and the result
/// of the work on those.
#[derive(Default)]
struct Parcel<T> {
    block: Block,
    documents: Documents,
    made: T,
}

/// Passes the ids of each document, or of each part of a large one, to `visit`.
pub(super) fn for_each_document(
    setup: &Setup,
    mut visit: impl FnMut(Document<'_>) -> Result<()> + Send,
) -> Result<Summary> {
    if !setup.options.keep.is_empty() {
        let (keep, parquet) =
            (setup.naming.option("keep"), setup.naming.value("format", "parquet"));
        return Err(refused(format!(
            "{keep} needs shards to go in; write them with {parquet} or jsonl"
        )));
    }
    let pass = Pass { divides_files: true, ..Pass::new(setup) };
    let outcome = encode(vec![Unit::whole(&setup.inputs)], pass, |documents, batch| {
        let (input, ends) = (documents.input, documents.ends);
        batch.iter().enumerate().try_for_each(|(index, ids)| {
            visit(Document { input, ids, ends, is_last_ready: index + 1 == batch.len() })
        })
    })?;
    outcome.conclude(setup)
}

/// Passes the ids of each block's documents to `deliver`.
pub(super) fn encode(
    units: Vec<Unit>,
    pass: Pass<'_>,
    mut deliver: impl FnMut(&Documents, &EncodedBatch) -> Result<()> + Send,
) -> Result<Outcome> {
    let (setup, mut tokens) = (pass.setup, 0);
    let policy = setup.policy();
    let encode = |documents: &Documents, batch: &mut EncodedBatch| {
        let prefix = if documents.starts { &setup.prefix[..] } else { &[] };
        let suffix = if documents.ends { &setup.suffix[..] } else { &[] };
        let texts: Vec<_> = documents.texts().map(Text::Utf8).collect();
        let call = setup.bpe.batch().threads(1).special(&policy).prefix(prefix).suffix(suffix);
        let call = call.continuing(!documents.starts);
        *batch = call.encode_reusing(&texts, std::mem::take(batch).into_parts().0)?;
        Ok(())
    };
    let mut outcome = map_blocks(units, pass, encode, |documents, batch| {
        tokens += batch.ids().len() as u64;
        deliver(documents, batch)
    })?;
    outcome.summary.tokens = tokens;
    Ok(outcome)
}

/// Runs [`map_blocks`] on all the inputs, and never splits a document into parts.
#[cfg(feature = "cli")]
pub(crate) fn map_whole_documents<T: Default + Send>(
    setup: &Setup,
    work: impl Fn(&Documents, &mut T) -> Result<()> + Sync,
    deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
) -> Result<Summary> {
    map_blocks(vec![Unit::whole(&setup.inputs)], Pass::new(setup), work, deliver)?.conclude(setup)
}

/// Calls `work` on each block's documents, on any thread. Then calls `deliver` on the results, in
/// input order. If `work` fails [on one document](crate::Error::InItem), the error names that
/// document's file and line.
fn map_blocks<T: Default + Send>(
    units: Vec<Unit>,
    pass: Pass<'_>,
    work: impl Fn(&Documents, &mut T) -> Result<()> + Sync,
    mut deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
) -> Result<Outcome> {
    let setup = pass.setup;
    setup.announce();
    let total = setup.can_read_again().then(|| units.iter().map(|unit| unit.bytes).sum());
    (setup.observer)(Event::Started(total));
    let is_small = total.is_some_and(|bytes: u64| bytes < THREADS_FROM);
    let threads = if is_small { 1 } else { setup.bpe.thread_count()? };

    let stopped = Arc::new(AtomicBool::new(false));
    let (mut reader, parser) = (Reader::new(pass, units, Arc::clone(&stopped)), Parser::new(pass));
    let mut first_skip = None;
    let mut summary = Summary { is_complete: true, ..Summary::default() };
    relay::run(
        threads,
        &stopped,
        |parcel: &mut Parcel<T>| reader.read(&mut parcel.block),
        |Parcel { block, documents, made }| {
            parser.parse(block, documents)?;
            work(documents, made).map_err(|error| parser.locate(error, block, documents))?;
            if block.is_outsized() {
                block.bytes = Vec::new();
                documents.free_texts();
            }
            Ok(())
        },
        |parcel| {
            let Parcel { block, documents, made } = parcel;
            if let Some(doubt) = block.doubt {
                warn_about(setup, doubt, setup.inputs[block.input].name());
            }
            deliver(documents, made)?;
            for skipped in &documents.skips {
                first_skip.get_or_insert_with(|| skipped.skip.clone());
                (setup.observer)(Event::Skipped(&skipped.skip));
            }
            documents.fatal.take().map_or(Ok(()), |skip| Err(skip.into_error()))?;
            summary.documents += if documents.ends { documents.len() as u64 } else { 0 };
            summary.skipped += documents.skips.len() as u64;
            summary.bytes += block.stored_bytes;
            (setup.observer)(Event::Advanced(block.stored_bytes));
            if block.is_outsized() {
                *parcel = Parcel::default();
            }
            Ok(())
        },
    )?;
    Ok(Outcome { summary, first_skip })
}

/// Warns that a file is being read as plain text, but may be something else.
fn warn_about(setup: &Setup, doubt: Doubt, path: &Path) {
    let message = "this does not look like text, but is read as plain text; leave it out, or \
                       convert it first";
    match doubt {
        Doubt::LooksLikeJson => (setup.observer)(Event::LooksLikeJson(path)),
        Doubt::IsNotText => setup.warn(&Warning { path: path.into(), message: message.into() }),
    }
}

impl Outcome {
    /// Returns the summary of a pass over all the inputs. Fails if an input has changed, or if
    /// every record was skipped.
    pub fn conclude(self, setup: &Setup) -> Result<Summary> {
        setup.check_inputs()?;
        match self.first_skip {
            Some(skip) if self.summary.documents == 0 => Err(skip.as_only_result()),
            _ => Ok(self.summary),
        }
    }
}
