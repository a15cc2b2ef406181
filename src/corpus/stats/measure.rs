//! The passes that gather statistics: over texts, over conversations, and over shards.

use std::sync::Mutex;

use rustc_hash::FxHashSet;

use super::lengths::Lengths;
use crate::CoreBPE;
use crate::corpus::encode::with_call;
use crate::corpus::job::Job;
use crate::corpus::read::{Documents, Pass};
use crate::corpus::reports::Summary;
use crate::corpus::run::{self, Worked};
use crate::corpus::setup::Setup;
use crate::corpus::shards::scan::ShardScan;
use crate::corpus::write::manifest::Shard;
use crate::error::{Error, Result, refused};
use crate::sys::threads::each;
use crate::sys::threads::mutex::lock;

/// What one tokenizer makes of a corpus.
#[derive(Clone)]
pub struct Stats {
    /// The lengths of the documents.
    pub lengths: Lengths,
    /// The size of their text in UTF-8. It is `None` for shards whose tokenizer is not at hand.
    pub bytes: Option<u64>,
    /// The tokens so far of a document that arrives in parts.
    unfinished: u64,
}

/// The lengths of some documents, and the size of their text. The first may continue an earlier one.
#[derive(Default)]
struct Measured {
    lengths: Vec<usize>,
    bytes: usize,
}

impl Stats {
    fn new(max_tokens: Option<u64>) -> Self {
        Self { lengths: Lengths::new(max_tokens), bytes: Some(0), unfinished: 0 }
    }

    /// Unless the documents of `tally` have ended, it must have only one.
    fn add(&mut self, tally: &Measured, have_ended: bool) {
        self.bytes = self.bytes.map(|bytes| bytes + tally.bytes as u64);
        for &length in &tally.lengths {
            self.unfinished += length as u64;
            if have_ended {
                self.lengths.add(std::mem::take(&mut self.unfinished));
            }
        }
    }
}

/// Measures the inputs of `job` with its own tokenizer, and then with each of `others`. Texts are read
/// only once. The summary counts the tokens of the job's own.
pub fn stats_of_inputs(
    job: &Job,
    others: &[CoreBPE],
    max_tokens: Option<u64>,
) -> Result<(Vec<Stats>, Summary)> {
    let others = others.iter().map(|bpe| job.0.with_tokenizer(bpe));
    let setups = [Ok(job.0.clone())].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    if job.0.labeller.is_none() || setups.len() == 1 {
        return in_one_pass(&setups, max_tokens);
    }
    // A conversation is labelled while it is parsed, and each template may refuse other ones.
    if !job.0.can_read_again() {
        return Err(refused(
            "a pipe can be read only once; to compare models on chats, name a file",
        ));
    }
    let passes = setups.chunks(1).map(|setup| in_one_pass(setup, max_tokens));
    let (stats, summaries): (Vec<_>, Vec<_>) = passes.collect::<Result<_>>()?;
    Ok((stats.concat(), summaries[0]))
}

fn in_one_pass(setups: &[Setup], max_tokens: Option<u64>) -> Result<(Vec<Stats>, Summary)> {
    let mut all = vec![Stats::new(max_tokens); setups.len()];
    let cutters = Vec::from_iter(setups.iter().map(|setup| setup.bpe.clone()));
    let summary = run::map_in_order(
        Pass { cutters: &cutters, ..Pass::new(&setups[0]) },
        |documents, tallies: &mut Vec<Measured>| {
            *tallies = setups.iter().map(|setup| tally(setup, documents)).collect::<Result<_>>()?;
            let lengths = &tallies[0].lengths[..];
            let (tokens, bytes) = (lengths.iter().sum(), setups.len() * size_of_val(lengths));
            Ok(Worked { tokens, bytes, failed: Vec::new() })
        },
        |documents, tallies| {
            all.iter_mut().zip(tallies).for_each(|(stats, tally)| stats.add(tally, documents.ends));
            Ok(())
        },
    )?;
    Ok((all, summary))
}

fn tally(setup: &Setup, documents: &Documents) -> Result<Measured> {
    if setup.labeller.is_none() {
        let lengths = with_call(setup, documents, |call, texts| call.count(texts))?;
        return Ok(Measured { lengths, bytes: documents.texts().map(str::len).sum() });
    }
    let (mut tally, size) = (Measured::default(), TextSize::new(&setup.bpe));
    for ids in documents.conversations.id_columns().flat_map(|column| column.rows()) {
        tally.lengths.push(ids.len());
        tally.bytes += size.of(bytemuck::cast_slice(ids), &mut true)?;
    }
    Ok(tally)
}

/// Finds the size of the text that ids decode to, without special tokens.
struct TextSize<'a> {
    bpe: &'a CoreBPE,
    special: FxHashSet<u32>,
}

impl<'a> TextSize<'a> {
    fn new(bpe: &'a CoreBPE) -> Self {
        Self { bpe, special: bpe.special_tokens().map(|(_, id)| id).collect() }
    }

    /// Decoding the runs between special tokens is much faster than having the decoder skip them.
    fn of(&self, ids: &[u32], is_at_start: &mut bool) -> Result<usize> {
        let runs = ids.split(|id| self.special.contains(id));
        runs.map(|run| Ok(self.bpe.decoder().decode_part(run, is_at_start)?.len())).sum()
    }
}

/// Measures `shards`, several at once. `bpe` is the tokenizer that made them, if it is at hand.
pub fn stats_of_shards(
    shards: &ShardScan,
    bpe: Option<&CoreBPE>,
    max_tokens: Option<u64>,
    threads: usize,
) -> Result<Stats> {
    const TALLIED_AT_ONCE: usize = 1 << 12;
    let stats = Mutex::new(Stats { bytes: bpe.map(|_| 0), ..Stats::new(max_tokens) });
    let size = bpe.map(TextSize::new);
    let measure = |shard: &Shard| {
        let (mut tally, mut length, mut is_at_start) = (Measured::default(), 0, true);
        shards.read_shard(shard, |ids, ends| {
            length += ids.len();
            tally.bytes += size.as_ref().map_or(Ok(0), |size| size.of(ids, &mut is_at_start))?;
            is_at_start |= ends;
            tally.lengths.extend(ends.then(|| std::mem::take(&mut length)));
            if tally.lengths.len() == TALLIED_AT_ONCE {
                lock(&stats).add(&std::mem::take(&mut tally), true);
            }
            Ok(())
        })?;
        lock(&stats).add(&tally, true);
        Ok(())
    };
    let measured = each::map(shards.listed(), |shard| shard.file.bytes as usize, threads, measure);
    // The cause names its file, which says more than an index.
    measured
        .map_err(|error| if let Error::InItem { cause, .. } = error { *cause } else { error })?;
    Ok(lock(&stats).clone())
}
